# SPDX-License-Identifier: MIT
"""The installed Python package beside ONNX Runtime. check_python_package() runs these."""

import dataclasses
import json
import multiprocessing
import os
import pickle
import queue
import subprocess
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from PIL import Image

import libaccel

MODEL = Path(os.environ["MODEL"])
IMAGES = np.random.default_rng(0).random((8, 1, 1, 28, 28), np.float32)


def script(runtime, model):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ports = [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]
    feeds = [IMAGES[0], IMAGES[:3, 0, :, ::-1], IMAGES[1].tolist()]
    return ports, np.vstack([session.run(["logits"], {"image": x})[0] for x in feeds])


@pytest.mark.parametrize("model", [MODEL, str(MODEL), MODEL.read_bytes()], ids=type)
def test_only_the_import_changes(model):
    (ports, logits), (their_ports, theirs) = script(libaccel, model), script(onnxruntime, model)
    assert ports == their_ports
    np.testing.assert_allclose(logits, theirs, atol=1e-4)


def test_compile_and_run_on_many_threads(tmp_path):
    libaccel.compile(MODEL, tmp_path / "m.accel", iter(IMAGES), std=255, target="odpu-256")
    session = libaccel.InferenceSession(tmp_path / "m.accel", device="sim")
    assert (session.device, session.inspect()["target"]) == ("sim", "odpu-256")
    with ThreadPoolExecutor(4) as pool:
        logits = np.vstack(list(pool.map(lambda x: session.run(None, {"image": x})[0], IMAGES)))
    (expected,) = onnxruntime.InferenceSession(MODEL).run(None, {"image": IMAGES[:, 0]})
    assert np.linalg.norm(logits - expected) < 0.05 * np.linalg.norm(expected)


def test_compile_takes_a_budget_and_pins(tmp_path):
    path = tmp_path / "m.accel"
    fastest = libaccel.compile(MODEL, path, iter(IMAGES), sweep=True)["sweep"][0]["cycles"]
    with warnings.catch_warnings(action="ignore"):
        assert libaccel.compile(MODEL, path, iter(IMAGES), max_cycles=fastest)["cycles"] <= fastest
    pinned = libaccel.compile(MODEL, path, iter(IMAGES), pins={"logits": "float"})
    assert "it is pinned to float" in [node["reason"] for node in pinned["cpu_nodes"]]


def test_compile_returns_its_summary_and_issues_its_warnings(tmp_path):
    samples = [*IMAGES, np.full_like(IMAGES[0], np.nan)]
    with pytest.warns(RuntimeWarning, match=rf"calibration\[{len(IMAGES)}\].*NaN"):
        summary = libaccel.compile(MODEL, tmp_path / "m.accel", samples)
    assert summary["outputs"][0]["snr_db"] >= summary["aim_db"]
    assert summary["cycles"] == libaccel.InferenceSession(tmp_path / "m.accel").inspect()["cycles"]


def test_a_checked_run_gives_its_warning(tmp_path):
    libaccel.compile(MODEL, tmp_path / "m.accel", IMAGES)
    session = libaccel.InferenceSession(tmp_path / "m.accel", device="sim")
    (logits,), warning = session.run_checked(None, {"image": IMAGES[0]})
    assert warning is None
    np.testing.assert_array_equal(logits, session.run(None, {"image": IMAGES[0]})[0])
    for factor, kind in [(255, "input_range"), (np.nan, "input_not_finite")]:
        _, warning = session.run_checked(None, {"image": IMAGES[0] * np.float32(factor)})
        assert isinstance(warning, libaccel.RunWarning)
        assert (warning.kind, warning.tensor) == (kind, "image")
    assert session.run_checked(None, {"image": IMAGES[0]})[1] is None


def test_forms_of_calibration_data(tmp_path):
    def compiled(calibration):
        libaccel.compile(MODEL, tmp_path / "m.accel", calibration)
        return (tmp_path / "m.accel").read_bytes()

    assert compiled(IMAGES[:2, 0]) == compiled([{"image": x} for x in IMAGES[:2]])
    assert compiled({"image": IMAGES[0]}) == compiled(IMAGES[:1])


def test_errors(tmp_path):
    session = libaccel.InferenceSession(MODEL)
    session.run(None, {"image": IMAGES[0]})
    with pytest.raises(ValueError, match="image"):
        session.run(None, {})
    with pytest.raises(ValueError, match="logits"):
        session.run(["scores"], {"image": IMAGES[0]})
    with pytest.raises(libaccel.Error, match="float64"):
        session.run(None, {"image": IMAGES[0].astype(float)})
    with pytest.raises(libaccel.Error, match="absent"):
        libaccel.InferenceSession("absent")
    with pytest.raises(ValueError, match="letterbox"):
        libaccel.compile(MODEL, tmp_path / "m.accel", resize="squash")
    with pytest.raises(libaccel.Error, match="28"):
        libaccel.compile(MODEL, tmp_path / "m.accel", [IMAGES[0, ..., :9]])


def command(*words):
    words = [os.environ["ACCEL"], *map(str, words)]
    return subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')


def bindings_script(runtime):
    runtime.set_default_logger_severity(3)
    runtime.set_default_logger_verbosity(0)
    runtime.preload_dlls()
    session = runtime.InferenceSession(MODEL, disabled_optimizers=[], enable_fallback=0)
    options = runtime.RunOptions()
    options.add_run_config_entry("a", "b")
    x = runtime.OrtValue.ortvalue_from_numpy(IMAGES[0].copy())
    y = runtime.OrtValue.ortvalue_from_shape_and_type([1, 10], np.float32)
    facts = [x.shape(), x.data_type(), x.element_type(), x.device_name(), x.tensor_size_in_bytes()]
    results = session.run(None, {"image": x}, options)
    results += [each.numpy() for each in session.run_with_ort_values(["logits"], {"image": x})]

    binding = session.io_binding()
    binding.bind_ortvalue_input("image", x)
    binding.bind_ortvalue_output("logits", y)
    x.update_inplace(IMAGES[1])
    session.run_with_iobinding(binding)
    results.append(y.numpy().copy())
    binding.bind_cpu_input("image", IMAGES[2])
    binding.bind_output("logits")
    session.run_with_iobinding(binding, options)
    results += [*binding.copy_outputs_to_cpu(), binding.get_outputs()[0].numpy().copy()]
    results.append(np.zeros((1, 10), np.float32))
    binding.bind_input("image", "cpu", 0, np.float32, IMAGES[3].shape, IMAGES[3].ctypes.data)
    binding.bind_output("logits", "cpu", 0, np.float32, (1, 10), results[-1].ctypes.data)
    session.run_with_iobinding(binding)
    facts.append(session.end_profiling())
    return [*facts, options.get_run_config_entry("a"), runtime.get_device()], np.vstack(results)


def test_values_and_bindings_are_those_of_onnx_runtime():
    (facts, results), (their_facts, theirs) = map(bindings_script, [libaccel, onnxruntime])
    assert facts == their_facts
    np.testing.assert_allclose(results, theirs, atol=1e-4)


def test_a_binding_of_the_wrong_shape_or_place_is_refused():
    session = libaccel.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("image", IMAGES[0])
    binding.bind_ortvalue_output("logits", libaccel.OrtValue(np.zeros((2, 10), np.float32)))
    with pytest.raises(ValueError, match=r"logits.*\(1, 10\).*\(2, 10\)"):
        session.run_with_iobinding(binding)
    with pytest.raises(ValueError, match="cuda"):
        binding.bind_output("logits", "cuda")


def test_metadata_is_that_of_onnx_runtime_and_outlasts_compiling(tmp_path):
    model = onnx.load(MODEL)
    model.producer_name, model.domain, model.doc_string = "maker", "org.example", 'a "b"'
    model.model_version, model.graph.doc_string = 2**60 + 1, "inner"
    onnx.helper.set_model_props(model, {"character": "é\n字\n\\", "names": "{0: 'a'}"})
    data = model.SerializeToString()
    libaccel.compile(data, tmp_path / "m.accel", IMAGES)
    theirs = onnxruntime.InferenceSession(data).get_modelmeta()
    for source in data, tmp_path / "m.accel":
        ours = dataclasses.asdict(libaccel.InferenceSession(source).get_modelmeta())
        assert ours == {key: getattr(theirs, key) for key in ours}


def test_run_async_gives_each_result_or_error():
    session, done = libaccel.InferenceSession(MODEL), queue.SimpleQueue()
    for index, x in enumerate([*IMAGES, IMAGES[0, ..., :9]]):
        session.run_async(None, {"image": x}, lambda *given: done.put(given), index)
    *good, bad = sorted((done.get(timeout=60) for _ in range(9)), key=lambda given: given[1])
    assert bad[0] == [] and "28" in bad[2]
    for outputs, index, error in good:
        assert not error
        np.testing.assert_array_equal(outputs, session.run(None, {"image": IMAGES[index]}))


def test_terminate_ends_a_run_and_the_session_goes_on():
    model = parse("""g (int64 n, float[256, 256] x) => (float[256, 256] y) {
        y = Loop <body = b (int64 i, bool c, float[256, 256] a) => (bool d, float[256, 256] z) {
            d = Identity(c)
            z = MatMul(a, a) }> (n, , x) }""")
    session, options = libaccel.InferenceSession(model.SerializeToString()), libaccel.RunOptions()
    x = np.eye(256, dtype=np.float32)
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(libaccel.Error, match="terminate"):
        session.run(None, {"n": np.array(999_999), "x": x}, options)
    options.terminate = False
    np.testing.assert_array_equal(session.run(None, {"n": np.array(2), "x": x}, options)[0], x)


def test_asking_for_the_device_and_getting_the_cpu_warns(tmp_path):
    for name in "ODPUExecutionProvider", "AccelExecutionProvider", "CUDAExecutionProvider":
        with pytest.warns(RuntimeWarning, match=f"{name}.*CPU.*accel compile") as caught:
            libaccel.InferenceSession(MODEL, providers=[(name, {}), "CPUExecutionProvider"])
        assert caught[0].filename == __file__
    libaccel.compile(MODEL, tmp_path / "m.accel", IMAGES)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        libaccel.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
        asked = ["AccelExecutionProvider"], [{"device": "reference"}]
        assert libaccel.InferenceSession(tmp_path / "m.accel", None, *asked).device == "reference"


def test_errors_have_the_names_of_onnx_runtime():
    with pytest.raises(libaccel.capi.onnxruntime_pybind11_state.InvalidProtobuf):
        libaccel.InferenceSession(MODEL.read_bytes()[:999])
    with pytest.raises(libaccel.capi.onnxruntime_pybind11_state.NoSuchFile):
        libaccel.InferenceSession("absent")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "m.accel"
    libaccel.compile(MODEL, path, IMAGES, std=255, labels=list("abcdefghié"))
    return path


@pytest.fixture
def photo():
    pixels = np.random.default_rng(1).integers(0, 256, (6, 9, 3), np.uint8)
    return Image.fromarray(pixels).resize((90, 60))


def assert_same(found, printed):
    assert len(found) == len(printed) > 0
    for ours, theirs in zip(found, printed, strict=True):
        for key, value in theirs.items():
            if key == "label":
                assert ours.label == value
            elif key == "mask":
                runs = np.repeat(np.arange(len(value["counts"])) % 2, value["counts"])
                np.testing.assert_array_equal(ours.mask, runs.reshape(value["size"], order="F"))
                assert 0 < ours.mask.mean() < 1
            else:
                np.testing.assert_allclose(getattr(ours, key), value, rtol=1e-6)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", "jpg"), ("CMYK", "jpg"), ("RGBA", "png"), ("P", "png"), ("1", "png"), ("I;16", "png")],
)
def test_predict_agrees_with_the_command(classifier, photo, mode, suffix, tmp_path):
    path, exif = tmp_path / f"photo.{suffix}", Image.Exif()
    exif[0x112] = 6
    if mode == "I;16":
        photo = Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 250)
    photo.convert(mode).save(path, exif=exif)
    printed = json.loads(command("run", classifier, path, "--json", "--top", 3))["classes"]
    model = libaccel.Model(classifier)
    for form in path, str(path), path.read_bytes(), Image.open(path):
        assert_same(model.predict(form, top=3).classes, printed)


def test_pictures_calibrate_as_for_the_command(photo, tmp_path):
    photo.save(tmp_path / "0.png")
    photo.rotate(90).save(tmp_path / "1.png")
    command("compile", MODEL, "-o", tmp_path / "theirs", "--calibrate", tmp_path, "--std=255")
    libaccel.compile(MODEL, tmp_path / "ours", [photo, tmp_path / "1.png"], std=255)
    ours, theirs = (libaccel.Model(tmp_path / name).predict(photo) for name in ("ours", "theirs"))
    assert ours == theirs
    with pytest.raises(TypeError, match="glob"):
        libaccel.compile(MODEL, tmp_path / "ours", tmp_path)


def test_labels_by_number_and_an_output_by_name():
    for key in int, str:
        labels = {key(number): "abcdefghij"[number] for number in reversed(range(10))}
        model = libaccel.Model(MODEL, std=255, labels=labels, outputs="logits")
        assert model.labels == list("abcdefghij")
    with pytest.raises(ValueError, match="class 0"):
        libaccel.Model(MODEL, std=255, labels={"cat": 0})


def test_predict_takes_arrays(classifier, photo):
    model, pixels = libaccel.Model(classifier), np.asarray(photo)
    answer = model.predict(photo)
    assert answer.kind == "classes" and len(answer.classes) == 5
    assert model.predict(pixels) == model.predict(pixels[..., ::-1], bgr=True) == answer
    assert model.predict(np.asarray(photo.convert("RGBA"))) == answer
    assert model.predict(pixels[..., ::-1]) != answer
    assert model.predict(pixels[..., 0]) == model.predict(pixels[..., [0, 0, 0]])
    for wrong in pixels / 255, pixels[None], pixels.transpose(2, 0, 1):
        with pytest.raises(TypeError, match="uint8"):
            model.predict(wrong)


def test_predict_warns_of_the_wrong_preprocessing(classifier, photo, tmp_path):
    with pytest.warns(libaccel.RunWarning):
        libaccel.Model(classifier, std=1).predict(photo)
    with pytest.warns(RuntimeWarning, match="0 to 255"):
        libaccel.Model(MODEL)
    with pytest.raises(TypeError, match="means"):
        libaccel.Model(classifier, means=1)
    (tmp_path / "inference.yml").touch()
    with pytest.raises(ValueError, match=r"inference\.yml.*accel compile"):
        libaccel.Model(tmp_path)


def constant_model(path, **outputs):
    """It takes a picture of 64 x 64, and gives these arrays."""
    model = parse("g (float[1, 3, 64, 64] x) => () {}")
    for name, array in outputs.items():
        tensor = onnx.numpy_helper.from_array(np.float32(array))
        model.graph.node.append(onnx.helper.make_node("Constant", [], [name], value=tensor))
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, 1, np.shape(array)))
    onnx.save(model, path)
    return path


def test_predict_gives_boxes_text_or_the_outputs(photo, tmp_path):
    photo.save(tmp_path / "photo.png")
    rows = np.zeros((1, 6, 84))
    rows[0, :, :2] = np.transpose([[16, 16, 8, 8, 0.9, 0], [40, 40, 20, 10, 0, 0.6]])
    path = constant_model(tmp_path / "m.onnx", y=rows)
    model = libaccel.Model(path, boxes="yolov8", resize="letterbox", std=255)
    options = "--boxes=yolov8", "--resize=letterbox", "--json"
    printed = json.loads(command("run", path, tmp_path / "photo.png", *options))["boxes"]
    assert_same(model.predict(photo).boxes, printed)
    assert [len(model.predict(photo, threshold=t).boxes) for t in (0.5, 0.7, 1)] == [2, 1, 0]

    path = constant_model(tmp_path / "m.onnx", y=np.eye(4)[None, [1, 1, 0, 1, 2, 3]])
    assert libaccel.Model(path, labels=["a", "é", "字"], std=255).predict(photo).text == "aaé字"

    path = constant_model(tmp_path / "m.onnx", a=np.ones((2, 3)), b=[7])
    answer = libaccel.Model(path, std=255).predict(photo)
    assert answer.kind == "outputs" and answer.outputs["b"].tolist() == [7]


def task_outputs(task):
    rng = np.random.default_rng(0)
    if task == "text-boxes":
        scores = np.zeros((1, 1, 64, 64))
        scores[..., 8:16, 6:50] = scores[..., 40:46, 10:30] = 0.9
        return {"y": scores}
    rows = rng.standard_normal((1, 5 + (51 if task == "yolov8-pose" else 32), 84))
    rows[0, :5] = 0
    rows[0, :5, :2] = np.transpose([[16, 16, 18, 18, 0.9], [40, 40, 20, 10, 0.6]])
    masks = {"prototypes": rng.standard_normal((1, 32, 16, 16))} if task == "yolov8" else {}
    return {"y": rows} | masks


@pytest.mark.parametrize(
    ("task", "kind", "key"),
    [
        ("yolov8", "boxes", "mask"),
        ("yolov8-pose", "boxes", "keypoints"),
        ("text-boxes", "text_boxes", "corners"),
    ],
)
def test_predict_gives_masks_and_points(photo, task, kind, key, tmp_path):
    photo.save(tmp_path / "photo.png")
    path = constant_model(tmp_path / "m.onnx", **task_outputs(task))
    libaccel.compile(path, tmp_path / "m.accel", target="cpu", task=task)
    printed = json.loads(command("run", tmp_path / "m.accel", tmp_path / "photo.png", "--json"))
    answer = libaccel.Model(tmp_path / "m.accel").predict(photo)
    assert answer.kind == kind and key in printed[kind][1]
    assert_same(getattr(answer, kind), printed[kind])


def test_predict_gives_an_embedding(photo, tmp_path):
    path = constant_model(tmp_path / "m.onnx", embedding=[[3, -4, 5]])
    answer = libaccel.Model(path, std=255).predict(photo)
    assert answer.embedding.tolist() == [3, -4, 5]
    with pytest.raises(libaccel.Error, match="nonsense"):
        libaccel.Model(path, std=255, settings={"nonsense": 1})


@pytest.mark.parametrize("compiled", [False, True])
def test_models_and_sessions_pickle_without_their_files(classifier, photo, compiled, tmp_path):
    if compiled:
        (tmp_path / "m").write_bytes(classifier.read_bytes())
    else:
        onnx.save(onnx.load(MODEL), tmp_path / "m", save_as_external_data=True)
    model = libaccel.Model(tmp_path / "m", std=250, resize="crop", labels=list("0123456789"))
    session = libaccel.InferenceSession(tmp_path / "m", device="reference" if compiled else "auto")
    session.run_async(None, {"image": IMAGES[0]}, lambda *_: None, None)
    for path in tmp_path.iterdir():
        path.unlink()
    again = pickle.loads(pickle.dumps(session))
    assert (again.device, again.get_inputs()) == (session.device, session.get_inputs())
    feed = {"image": IMAGES[0]}
    np.testing.assert_array_equal(again.run(None, feed), session.run(None, feed))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model.predict, [photo]) == model.predict(photo)
        with pytest.raises(libaccel.Error) as caught:
            pool.apply(session.run, [None, {"image": IMAGES[0, ..., :9]}])
        assert caught.value.status == 1


def test_a_model_moves_to_another_device(classifier, photo):
    model = libaccel.Model(classifier, device="sim")
    moved = model.to("reference")
    assert (model.device, moved.device) == ("sim", "reference")
    assert moved.predict(photo) == model.predict(photo)
