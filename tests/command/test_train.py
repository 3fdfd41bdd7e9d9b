# SPDX-License-Identifier: MIT
"""`accel train`. ONNX Runtime runs what it writes, and judges the figures that it prints."""

import ast
import json
import subprocess
import textwrap

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from tests.runtime.test_devices import quantised_model
from tests.support.command import BUILD
from tests.support.installed import run_python
from tests.support.reference import onnxruntime_session
from tests.support.shared import shared_path
from tools.models import fashion
from tools.models.builder import GraphBuilder

CLASSES = {"bag": 8, "sandal é": 5, "trousers": 1}
COUNTS = {"train": 14, "val": 6}


class Wardrobe:
    """Three classes of Fashion-MNIST, in data/train and data/val."""

    def __init__(self, accel):
        self.accel, self.folder = accel, accel.folder
        self.output = self.folder / "out.onnx"
        self.checkpoint = self.folder / "out.onnx.checkpoint"
        images, classes = fashion.load("t10k", 400)
        self.images = {}
        for split, count in COUNTS.items():
            first = 0 if split == "train" else COUNTS["train"]
            chosen = [images[classes == number][first:][:count] for number in CLASSES.values()]
            self.images[split] = np.concatenate(chosen)
            for name, pictures in zip(CLASSES, chosen, strict=True):
                (folder := self.folder / "data" / split / name).mkdir(parents=True)
                for index, picture in enumerate(pictures):
                    Image.fromarray(picture).save(folder / f"{index:02}.png")

    def words(self, *options, model=fashion.MODEL):
        common = ["--data=data", "-o", "out.onnx", "--threads=1", "--epochs=3", "--batch=8"]
        return ["train", model, *common, "--json", *options]

    def train(self, *options, **model):
        """The figures of each epoch. `messages` gets the rest."""
        result = self.accel(*self.words("--std=255", *options, **model))
        self.messages = result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def fails(self, *options, **model):
        message = self.accel.fails(*self.words("--std=255", *options, **model))
        assert not self.output.exists()
        return message.splitlines()[-1]

    def judge(self, split="val"):
        """ONNX Runtime's loss and accuracy for the output."""
        onnx.checker.check_model(self.output, full_check=True)
        session = onnxruntime_session(self.output)
        (port,) = session.get_inputs()
        dtype = np.float16 if "16" in port.type else np.float32
        inputs = fashion.as_input(self.images[split]).astype(dtype)
        scores = np.array([session.run(None, {port.name: x[None]})[0].ravel() for x in inputs], "d")
        if scores.min() < 0 or not np.allclose(scores.sum(1), 1, atol=0.01):
            scores = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        classes = np.repeat(range(len(CLASSES)), COUNTS[split])
        loss = -np.log(scores[range(len(classes)), classes]).mean()
        return loss, np.mean(scores.argmax(1) == classes)

    def assert_figures_are_true(self, epochs, tolerance=1e-3):
        loss, accuracy = self.judge()
        assert epochs[-1]["validation_loss"] == pytest.approx(loss, rel=tolerance)
        assert epochs[-1]["validation_accuracy"] == pytest.approx(accuracy)
        assert epochs[-1]["loss"] < epochs[0]["loss"]


@pytest.fixture
def wardrobe(accel):
    return Wardrobe(accel)


def weights_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def changed_layers(before, path):
    """The nodes that have a constant which is not as it was."""
    after = onnx.load(path)
    old, new = weights_of(before), weights_of(after)
    changed = {name for name in new if not np.array_equal(old.get(name), new[name])}
    return [node.name for node in after.graph.node if changed & set(node.input)]


@pytest.mark.parametrize(
    ("options", "layers"),
    [
        ([], ["logits"]),
        (["--from=conv1"], ["conv2", "logits"]),
        (["--all"], ["conv1", "conv2", "logits"]),
    ],
)
def test_only_the_chosen_layers_change(wardrobe, options, layers):
    epochs = wardrobe.train(*options)
    wardrobe.assert_figures_are_true(epochs)
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3]
    assert epochs[0]["batch_losses"][0] == pytest.approx(np.log(3))
    assert epochs[-1]["validation_accuracy"] > 0.9
    original = onnx.load(fashion.MODEL)
    assert changed_layers(original, wardrobe.output) == layers
    assert onnx.load(wardrobe.output).graph.node == original.graph.node
    assert "warning" not in wardrobe.messages
    assert not wardrobe.checkpoint.exists()


class Net:
    """Classifiers as exporters write them, of 7 classes, with a batch of 1."""

    def __init__(self, rng, dtype=np.float32, opset=17):
        self.rng, self.dtype = rng, dtype
        self.graph = GraphBuilder(opset)
        self.node = self.graph.node
        x = self.graph.input("x", [1, 1, 28, 28], dtype)
        self.maps = self.node("Relu", self.conv(x, 1, 8, 7, strides=[7, 7], name="stem"))

    def weights(self, *shape):
        return (self.rng.standard_normal(shape) / np.prod(shape[1:]) ** 0.5).astype(self.dtype)

    def conv(self, x, inputs, outputs, side, **attributes):
        return self.node("Conv", x, self.weights(outputs, inputs, side, side), **attributes)

    def flat(self, x=None):
        return self.node("Reshape", x or self.maps, np.array([1, 128]))

    def dense(self, x, inputs=128):
        return self.node("Gemm", x, self.weights(7, inputs), self.weights(7), transB=1, alpha=2.0)


def matmul_and_softmax(rng):
    net = Net(rng)
    product = net.node("MatMul", net.flat(), net.node("Transpose", net.weights(7, 128)))
    return net.graph.model(net.node("Softmax", net.node("Add", product, net.weights(1, 7))))


def convolution_in_float16(rng):
    net = Net(rng, np.float16, opset=11)
    pooled = net.node("GlobalAveragePool", net.node("Relu", net.conv(net.maps, 8, 7, 3)))
    return net.graph.model(net.node("Softmax", net.node("Reshape", pooled, np.array([1, 7]))))


def residual_with_batch_norm(rng):
    net = Net(rng)
    ones = np.ones(8, np.float32)
    x = net.node("BatchNormalization", net.conv(net.maps, 8, 8, 1), ones, 0 * ones, 0 * ones, ones)
    return net.graph.model(net.dense(net.flat(net.node("Add", x, net.maps))))


def tokens_first(rng):
    """The batch is the second axis for a while, and is merged with the first."""
    net = Net(rng)
    x = net.node("Transpose", net.node("Reshape", net.maps, np.array([1, 8, 16])), perm=[2, 0, 1])
    x = net.node("MatMul", net.node("Reshape", x, np.array([16, 8])), net.weights(8, 8))
    return net.graph.model(net.dense(net.flat(net.node("Softmax", x, axis=0))))


def constant_nodes(rng):
    net = Net(rng)
    model = net.graph.model(net.dense(net.flat()))
    for tensor in model.graph.initializer:
        model.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
    del model.graph.initializer[:]
    return model


@pytest.mark.parametrize("options", [[], ["--from=stem"], ["--all"]], ids=str)
@pytest.mark.parametrize(
    "make",
    [
        matmul_and_softmax,
        convolution_in_float16,
        residual_with_batch_norm,
        tokens_first,
        constant_nodes,
    ],
)
def test_the_forms_of_classifiers(wardrobe, rng, make, options):
    epochs = wardrobe.train(*options, "--rate=0.01", model=make(rng))
    wardrobe.assert_figures_are_true(epochs, 0.02 if make is convolution_in_float16 else 1e-3)


@pytest.mark.parametrize("make", [residual_with_batch_norm, tokens_first])
def test_a_batch_has_the_mean_loss_of_its_samples(wardrobe, rng, make):
    wardrobe.train("--rate=0.02", model=make(rng))
    loss, _ = wardrobe.judge("train")
    start = wardrobe.output.rename(wardrobe.folder / "start.onnx")
    epochs = wardrobe.train("--all", "--keep-last-layer", "--rate=1e-12", model=start)
    assert epochs[0]["loss"] == pytest.approx(loss, rel=1e-4)


def test_the_steps_are_adams(wardrobe, rng):
    """One batch an epoch, so that the order does not matter."""
    graph = GraphBuilder()
    flat = graph.node("Flatten", graph.input("x", ["n", 1, 28, 28]))
    model = graph.model(graph.node("MatMul", flat, graph.constant(np.ones((784, 5), "f"), "w")))
    wardrobe.train("--batch=64", "--epochs=4", "--rate=0.001", model=model)

    x = wardrobe.images["train"].reshape(-1, 784) / 255
    truth = np.repeat(np.eye(3), COUNTS["train"], 0)
    w, moment, square = np.zeros((3, 784, 3))
    for step in range(1, 5):
        scores = np.exp(x @ w)
        gradient = x.T @ (scores / scores.sum(1, keepdims=True) - truth) / len(x)
        moment += 0.1 * (gradient - moment)
        square += 0.001 * (gradient**2 - square)
        rate = 0.001 * (5 - step) / 4 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        w -= rate * moment / (np.sqrt(square) + 1e-8)
    errors = np.abs(weights_of(onnx.load(wardrobe.output))["w"] - w)
    # Adam magnifies the rounding of a gradient that happens to cancel.
    assert np.quantile(errors, 0.99) < 1e-6


def test_external_data_and_metadata_are_kept(wardrobe):
    model = onnx.load(fashion.MODEL)
    helper.set_model_props(model, {"owner": "me"})
    (wardrobe.folder / "in").mkdir()
    onnx.save(model, wardrobe.folder / "in/m.onnx", save_as_external_data=True, size_threshold=0)
    wardrobe.assert_figures_are_true(wardrobe.train(model="in/m.onnx"))
    assert onnxruntime_session(wardrobe.output).get_modelmeta().custom_metadata_map["owner"] == "me"


def test_an_exporters_class_names_are_replaced(wardrobe):
    model = onnx.load(fashion.MODEL)
    helper.set_model_props(model, {"names": str(dict(enumerate("abcdefghij")))})
    for split in COUNTS:
        folder = wardrobe.folder / "data" / split
        (folder / "bag").rename(folder / 'boy\'s \\ "bag"\n')
    wardrobe.train("--epochs=1", model=model)
    names = onnxruntime_session(wardrobe.output).get_modelmeta().custom_metadata_map["names"]
    assert ast.literal_eval(names) == {0: 'boy\'s \\ "bag"\n', 1: "sandal é", 2: "trousers"}


def test_the_output_needs_no_options(wardrobe, accel):
    given = ["--mean=10", "--resize=crop", "--crop-fraction=0.9"]
    accuracy = wardrobe.train(*given)[-1]["validation_accuracy"]
    picture = "data/val/sandal é/00.png"

    def answer(*words):
        result = accel("run", *words, picture, "--json")
        assert "--std" not in result.stderr
        return json.loads(result.stdout)["classes"]

    assert answer("out.onnx")[0]["label"] == "sandal é"
    assert answer("out.onnx") == answer("out.onnx", "--std=255", *given)
    assert answer("out.onnx") == answer("out.onnx", "--std=255")
    assert answer("out.onnx") != answer("out.onnx", "--resize=stretch")
    compiled = accel.compile(wardrobe.output, wardrobe.folder / "data/train")
    assert (
        "--mean 10 --std 255 --resize crop --crop-fraction 0.9" in accel("inspect", compiled).stdout
    )
    assert json.loads(accel("eval", compiled, "--data=data/val", "--json").stdout)[
        "top1"
    ] == pytest.approx(accuracy, abs=0.06)


def test_open_sizes_are_settled_and_stored(wardrobe, accel, rng):
    graph = GraphBuilder()
    x = graph.node("Conv", graph.input("x", ["n", 1, "h", "w"]), rng.random((4, 1, 3, 3), "f"))
    x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
    model = graph.model(graph.node("Gemm", x, rng.random((4, 9), "f")))
    wardrobe.train("--epochs=1", model=model)
    assert "its input will be 1x1x224x224" in wardrobe.messages
    wardrobe.train("--epochs=1", "--shape=1x1x12x16", model=model)
    assert accel.inspect(wardrobe.output)["inputs"][0]["shape"] == [1, 1, 12, 16]


def test_the_frozen_part_on_devices(wardrobe):
    on_cpu = wardrobe.train()
    on_one = wardrobe.train("--device=sim")
    assert on_one == wardrobe.train("--device=sim,sim:odpu-256,sim")
    assert "the frozen part runs on sim,sim" in wardrobe.messages
    assert on_one != on_cpu
    assert wardrobe.judge()[0] == pytest.approx(on_cpu[-1]["validation_loss"], rel=0.1)
    wardrobe.train("--device=sim", "--all", "--epochs=1")
    assert "warning: no layer is frozen" in wardrobe.messages


def test_the_seed_decides_order_and_augmentation(wardrobe):
    def losses(*options):
        return tuple(wardrobe.train("--epochs=1", *options)[0]["batch_losses"])

    kinds = [[], ["--seed=1"], *([f"--augment={kind}"] for kind in ("flip", "crop", "light"))]
    assert len({losses(*options) for options in kinds}) == len(kinds)
    assert losses("--augment=flip,crop,light") == losses("--augment=light", "--augment=crop,flip")
    wardrobe.assert_figures_are_true(wardrobe.train("--augment=flip,crop,light"))


def test_a_killed_run_resumes_to_the_same_file(wardrobe):
    options = ["--std=255", "--epochs=12", "--from=pool1", "--augment=crop"]
    whole = wardrobe.train(*options)
    expected = wardrobe.output.read_bytes()
    wardrobe.output.write_bytes(b"older")

    # Nobody reads the rest of its small pipe, so it cannot get to the end.
    words = [BUILD / "bin/accel", *wardrobe.words(*options)]
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "pipesize": 4096, "bufsize": 0}
    with subprocess.Popen(words, cwd=wardrobe.folder, **pipe) as process:
        assert any(line.startswith(b"{") for line in iter(process.stdout.readline, b""))
        process.kill()
    assert wardrobe.output.read_bytes() == b"older"

    assert "other options" in wardrobe.accel.fails(
        *wardrobe.words(*options, "--resume", "--seed=1")
    )
    saved = wardrobe.checkpoint.read_bytes()
    wardrobe.checkpoint.write_bytes(saved[:-1])
    assert "damaged" in wardrobe.accel.fails(*wardrobe.words(*options, "--resume"))
    wardrobe.checkpoint.write_bytes(saved)

    rest = wardrobe.train(*options, "--resume")
    assert 0 < len(rest) < len(whole)
    assert rest == whole[-len(rest) :]
    assert wardrobe.output.read_bytes() == expected
    assert sorted(path.name for path in wardrobe.folder.iterdir()) == ["data", "out.onnx"]


def test_labels_give_the_order(wardrobe, accel):
    (wardrobe.folder / "labels.txt").write_text("Trousers\nBag\nsandal é\n")
    wardrobe.train("--labels=labels.txt")
    best = json.loads(accel("run", "out.onnx", "data/val/bag/00.png", "--json").stdout)["classes"][
        0
    ]
    assert (best["index"], best["label"]) == (1, "Bag")


def test_bad_files_are_named_and_left_out(wardrobe):
    clean = wardrobe.train()
    folder = wardrobe.folder / "data/train/bag"
    (folder / "notes.txt").write_text("bought in May")
    (folder / ".DS_Store").write_text("hidden")
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:80])
    np.save(folder / "nan.npy", np.full((1, 1, 28, 28), np.nan, np.float32))
    (folder.parent / "loose.png").write_bytes((folder / "00.png").read_bytes())
    assert wardrobe.train() == clean
    for words in ("skipping data/train/bag/notes.txt", "cut.png", "nan.npy", "have no class"):
        assert words in wardrobe.messages
    assert ".DS_Store" not in wardrobe.messages


def test_classes_that_cannot_be_taught(wardrobe):
    data = wardrobe.folder / "data"
    (data / "train/hat").mkdir()
    assert "the class 'hat' has nothing to train on" in wardrobe.fails()
    (data / "train/hat").rename(data / "val/hat")
    assert '"hat"' in wardrobe.fails()
    (data / "one").mkdir()
    (data / "train/bag").rename(data / "one/bag")
    assert "there is only the class 'bag'" in wardrobe.fails("--data=data/one")
    assert "has no folders" in wardrobe.fails("--data=data/one/bag")


@pytest.mark.parametrize(
    "options",
    [["--rate=1e30"], ["--all", "--rate=50"], ["--all", "--rate=3e38", "--batch=64", "--epochs=1"]],
)
def test_a_loss_that_diverges(wardrobe, options):
    assert "the loss has diverged in epoch 1" in wardrobe.fails(*options)


def test_learning_nothing_draws_a_warning(wardrobe):
    wardrobe.train("--rate=1e-9")
    assert "accel: warning: the model has learnt next to nothing" in wardrobe.messages


def test_models_that_cannot_be_trained(wardrobe, accel, rng):
    net = Net(rng)
    assert "not a classifier" in wardrobe.fails(model=net.graph.model(net.maps))
    assert "it is quantised" in wardrobe.fails(model=quantised_model(rng))
    assert "it is compiled" in wardrobe.fails(model=accel.compile(fashion.MODEL, target="cpu"))
    assert "no tensor or node 'nowhere'" in wardrobe.fails("--from=nowhere")
    assert "has 10 classes, so cannot be kept for 3" in wardrobe.fails("--keep-last-layer")
    assert "/dev/accel99" in wardrobe.fails("--device=/dev/accel99")
    assert "cannot write" in wardrobe.fails("-o", "missing/out.onnx")
    for wrong in (["--all", "--from=conv1"], ["--augment=blur"], ["--rate=0"], ["--epochs=0"]):
        accel(*wardrobe.words(*wrong), status=2)


@pytest.mark.slow
def test_python_writes_what_the_command_does(wardrobe):
    wardrobe.train("--from=pool1", "--augment=flip", "--resize=crop", "--crop-fraction=0.9")
    script = f"""
        import pathlib, warnings, numpy as np, libaccel
        from PIL import Image
        warnings.simplefilter("error")

        def train(output, data, **more):
            fixed = dict(start="pool1", epochs=3, batch=8, threads=1, augment=["flip"], std=255)
            return libaccel.train(
                "{fashion.MODEL}", output, data, resize="crop", crop_fraction=0.9, **fixed, **more
            )

        def interrupt(event):
            if event.get("epoch") == 1:
                raise KeyboardInterrupt

        try:
            train("folder.onnx", "data", report=interrupt)
        except KeyboardInterrupt:
            print(*(epoch["epoch"] for epoch in train("folder.onnx", "data", resume=True)))
        train("arrays.onnx", {{
            folder.name: [np.asarray(Image.open(path)) for path in sorted(folder.iterdir())]
            for folder in sorted(pathlib.Path("data/train").iterdir())
        }})
        stored, changed = (
            libaccel.Model("arrays.onnx", **options).predict("data/val/bag/00.png").classes
            for options in (dict(), dict(std=255))
        )
        print(stored[0].label, stored == changed)
    """
    printed = run_python("-c", textwrap.dedent(script), cwd=wardrobe.folder)
    assert printed.split() == ["2", "3", "bag", "True"]
    for name in ("folder.onnx", "arrays.onnx"):
        assert (wardrobe.folder / name).read_bytes() == wardrobe.output.read_bytes()


@pytest.mark.slow
def test_squeezenet_learns_ants_and_bees_with_no_options(accel):
    model, data = shared_path("models/squeezenet-fp16.onnx"), shared_path("images/ants-and-bees")
    result = accel("train", model, "--data", data, "-o", "out.onnx", "--epochs=5", "--threads=1")
    assert "--mean 103.939,116.779,123.68 --std 1,1,1 --bgr" in result.stderr
    figures = accel("eval", "out.onnx", "--data", data / "val", "--json", "--threads=1").stdout
    assert json.loads(figures)["top1"] > 0.85
