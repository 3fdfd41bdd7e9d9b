# SPDX-License-Identifier: MIT
"""The execution provider, inside ONNX Runtime's own wheel and beside its CPU provider."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from tests.support.command import BUILD
from tests.support.shared import shared_models
from tools.models import fashion
from tools.models.builder import GraphBuilder

NAME = "AccelExecutionProvider"
LIBRARY = BUILD / "lib/libaccel_ort.so"
IMAGES = np.random.default_rng(0).random((8, 1, 28, 28), np.float32)

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="`make provider` has not built it")


@pytest.fixture(scope="module")
def devices():
    onnxruntime.register_execution_provider_library(NAME, str(LIBRARY))
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]


def source_of(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def on_host(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(source_of(model), options, providers).run(None, feed)


@pytest.fixture
def open_session(devices, tmp_path):
    def open_with(model, entries=(), **chosen):
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices(devices, {"threads": "1"} | chosen)
        options.intra_op_num_threads = 1
        options.log_severity_level = 1
        options.enable_profiling = True
        options.profile_file_prefix = str(tmp_path / "profile")
        for entry in entries:
            options.add_session_config_entry(*entry)
        return onnxruntime.InferenceSession(source_of(model), options, enable_fallback=0)

    return open_with


def placement(session):
    """What has run, by the host's own profile: "accel" for each part of ours, else the operator."""
    with open(session.end_profiling()) as file:
        ran = {e["name"]: e["args"] for e in json.load(file) if e["name"].endswith("_kernel_time")}
    return sorted("accel" if e["provider"] == NAME else e["op_name"] for e in ran.values())


def assert_close(ours, theirs, tolerance=1e-4):
    for a, b in zip(ours, theirs, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * max(1, np.abs(b).max(initial=0)))


def quantised_model(rng, between=None):
    """Two convolutions with a skip. `between` adds nodes that work on the first one's result."""
    graph = GraphBuilder()

    def requantise(x, scale):
        steps = np.float32(scale), np.int8(0)
        return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *steps), *steps)

    def convolve(x):
        stored = rng.integers(-127, 128, (8, 8, 3, 3), np.int8)
        weights = graph.node("DequantizeLinear", stored, np.float32(2**-9), np.int8(0))
        return requantise(graph.node("Conv", x, weights, pads=[1] * 4), 2**-4)

    x = requantise(graph.input("x", ["n", 8, 6, 6]), 2**-5)
    y = convolve(x)
    if between:
        y = requantise(between(graph, y), 2**-4)
    return graph.model(requantise(graph.node("Add", convolve(y), x), 2**-4))


def through_strings(graph, x):
    return graph.node("Cast", graph.node("Cast", x, to=onnx.TensorProto.STRING), to=1)


def test_a_quantised_model_runs_on_the_device_as_it_is(open_session, accel, rng, capfd):
    model = quantised_model(rng)
    session = open_session(model, device="sim:odpu-256")
    assert "run on sim (odpu-256)" in capfd.readouterr().err
    for batch in 1, 3:
        feed = {"x": rng.standard_normal((batch, 8, 6, 6), np.float32)}
        outputs = session.run(None, feed)
        np.testing.assert_array_equal(outputs, accel.run(model, feed))
        np.testing.assert_allclose(outputs, on_host(model, feed), atol=2**-4)
    assert session.get_providers()[0] == NAME and placement(session) == ["accel"]


def test_the_host_keeps_what_libaccel_lacks(open_session, rng, capfd):
    model = quantised_model(rng, through_strings)
    feed = {"x": rng.standard_normal((1, 8, 6, 6), np.float32)}
    session = open_session(model)
    log = capfd.readouterr().err
    assert log.count("run on sim") == 2 and "(Cast) is left to the host" in log
    np.testing.assert_allclose(session.run(None, feed), on_host(model, feed), atol=2**-4)
    assert placement(session) == ["Cast", "Cast", "accel", "accel"]


@pytest.mark.parametrize("rows", [2, "n"])
def test_the_host_keeps_a_type_that_a_kernel_lacks(open_session, rng, rows):
    graph = GraphBuilder()
    x = graph.node("Neg", graph.input("x", [rows, 3], np.int32))
    model = graph.model(graph.node("MatMul", x, rng.integers(9, size=(3, 4), dtype=np.int32)))
    session, feed = open_session(model), {"x": rng.integers(9, size=(2, 3), dtype=np.int32)}
    assert_close(session.run(None, feed), on_host(model, feed))
    assert placement(session) == ["MatMul", "accel"]


@pytest.mark.parametrize("seed", range(8))
def test_random_mixtures_of_the_two(open_session, seed):
    rng, graph = np.random.default_rng(seed), GraphBuilder()
    values = [graph.input("x", [2, 3])]
    for _ in range(25):
        a, b = (str(name) for name in rng.choice(values[-6:], 2))
        foreign = rng.random() < 0.25
        values.append(
            through_strings(graph, a) if foreign else graph.node("Sub", graph.node("Sin", a), b)
        )
    model, feed = graph.model(*values[5::5]), {"x": rng.standard_normal((2, 3), np.float32)}
    session = open_session(model)
    assert_close(session.run(None, feed), on_host(model, feed))
    assert set(placement(session)) == {"Cast", "accel"}


TEXTS = {
    "branches": """(float[n, 3] x) => (float[n, 3] y) <float[3] w = {1, 2, 3}, float zero = {0}> {
        s = ReduceSum <keepdims = 0> (x)
        c = Greater(s, zero)
        y = If <then_branch = a () => (float[n, 3] p) { p = Mul(x, w) },
                else_branch = b () => (float[n, 3] q) <float k = {5}> { q = Sub(x, k) }> (c) }""",
    "loop": """(float[n, 3] x) => (float[n, 3] y, float[4, n, 3] all) <int64 trips = {4}> {
        y, all = Loop <body = b (int64 i, bool c, float[n, 3] a)
                       => (bool d, float[n, 3] z, float[n, 3] e) {
            d = Identity(c)
            z = Mul(a, x)
            e = Neg(z) }> (trips, , x) }""",
    "shapes_from_data": """(float[n, 3] x) => (int64[2, m] y, float[n, 3] z) {
        r = Relu(x)
        y = NonZero(r)
        s = Shape(x)
        z = ConstantOfShape <value = float[1] {7}> (s) }""",
    "absent_and_repeated": """(float[n, 3] x) => (float[n, 3] y, float16[n, 3] z)
        <float top = {0.5}> {
        s = Mul(x, x)
        y = Clip(s, , top)
        z = Cast <to = 10> (y) }""",
    "list_of_strings": """(float[n, 3] x) => (float[2, 1, 1] h)
        <int64[1] axis = {1}, float[2, 1, 3] w = {1, 2, 3, 3, 2, 1}, float[2, 1, 1] r = {0.5, 2}> {
        s = Unsqueeze(x, axis)
        y, h = RNN <hidden_size = 1, direction = "bidirectional",
                    activations = ["Relu", "Tanh"]> (s, w, r) }""",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_every_kind_of_node_is_handed_over(open_session, rng, kind):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {TEXTS[kind]}')
    session = open_session(model)
    x = rng.standard_normal((5, 3), np.float32)
    for feed in {"x": x}, {"x": -x}, {"x": -np.abs(x[:2])}:
        assert_close(session.run(None, feed), on_host(model, feed))
    assert placement(session) == ["accel"]


def test_a_float_model_warns_or_refuses_a_named_device(open_session, capfd):
    session = open_session(fashion.MODEL)
    assert "runs on the CPU" in capfd.readouterr().err
    assert_close(session.run(None, {"image": IMAGES}), on_host(fashion.MODEL, {"image": IMAGES}))
    with pytest.raises(Exception, match="float model cannot run on the device 'sim'"):
        open_session(fashion.MODEL, device="sim")


@pytest.mark.parametrize(("option", "cause"), [("device", "nonsense"), ("threads", "whole number")])
def test_bad_options(open_session, rng, option, cause):
    with pytest.raises(Exception, match=cause):
        open_session(quantised_model(rng), **{option: "nonsense"})


def test_a_float_model_reaches_the_device_through_a_context(open_session, accel, capfd):
    model = onnx.load(fashion.MODEL)
    onnx.helper.set_model_props(model, {"names": "é\n字"})
    samples = accel.samples([{"image": x[None]} for x in IMAGES])
    plain, context = accel.compile(model, samples), accel.compile(model, samples, "--ep-context")
    onnx.checker.check_model(onnx.load(context))
    session, original = open_session(context), onnxruntime.InferenceSession(fashion.MODEL)
    assert "run on sim (odpu-2048)" in capfd.readouterr().err
    assert session.get_modelmeta().custom_metadata_map == {"names": "é\n字"}
    for ports in "get_inputs", "get_outputs":
        assert list(map(str, getattr(session, ports)())) == list(
            map(str, getattr(original, ports)())
        )
    with ThreadPoolExecutor(4) as pool:
        logits = list(pool.map(lambda x: session.run(None, {"image": x[None]})[0][0], IMAGES))
    np.testing.assert_array_equal([logits], accel.run(plain, {"image": IMAGES}))
    assert "[W:" not in capfd.readouterr().err
    for _ in range(2):
        session.run(None, {"image": IMAGES * 255})
    assert capfd.readouterr().err.count("input 'image'") == 1


def test_a_context_that_is_damaged_or_altered_is_refused(open_session, accel):
    model = onnx.load(accel.compile(fashion.MODEL, None, "--ep-context", target="cpu"))
    (node,) = model.graph.node
    node.input.append("image")
    with pytest.raises(Exception, match="not those of its compiled model"):
        open_session(model)
    node.attribute[1].s = node.attribute[1].s[:-99]
    with pytest.raises(Exception, match="truncated"):
        open_session(model)


def test_the_host_writes_a_context_model(open_session, rng, tmp_path):
    model, path = quantised_model(rng, through_strings), tmp_path / "context.onnx"
    first = open_session(model, [("ep.context_enable", "1"), ("ep.context_file_path", str(path))])
    kinds = sorted(node.op_type for node in onnx.load(path).graph.node)
    assert kinds == ["Cast", "Cast", "EPContext", "EPContext"]
    feed = {"x": rng.standard_normal((2, 8, 6, 6), np.float32)}
    np.testing.assert_array_equal(open_session(path).run(None, feed), first.run(None, feed))


@pytest.mark.slow
@pytest.mark.parametrize("model", shared_models())
def test_trained_models_are_taken_whole(open_session, accel, model):
    feed = model.feed(model.photos()[0])
    session = open_session(model.path)
    outputs = session.run(None, feed)
    assert placement(session) == ["accel"]
    assert_close(outputs, accel.run(model.path, feed), 0 if model.quantised else 1e-3)
