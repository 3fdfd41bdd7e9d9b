# SPDX-License-Identifier: MIT
"""A run says when it has left its calibration, and says nothing when it has not."""

import numpy as np
import pytest
from PIL import Image

from tests.support.shared import photos, shared_model
from tools.models.builder import GraphBuilder

SHAPE = (1, 3, 16, 16)
PIXELS, UNIT, CENTRED, IMAGENET, CAFFE = (0, 1), (0, 255), (127.5, 127.5), (116, 58), (116, 1)
NOTE = "pixels go in as 0 to 255"


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("accel: warning:")]


def warning_for(accel, model, x, *options):
    found = warnings(accel("run", model, *accel.input_options({"x": x}), *options))
    assert len(found) <= 1
    return "".join(found)


def picture(rng, normalisation, shape=SHAPE):
    mean, std = normalisation
    return ((rng.uniform(-5, 260, shape).clip(0, 255) - mean) / std).astype(np.float32)


def network(rng, *tail, shape=SHAPE, gain=1):
    graph = GraphBuilder()
    weights = gain * rng.normal(size=(8, 3, 5, 5)).astype(np.float32)
    y = graph.node("Conv", graph.input("x", shape), weights)
    for op, *constants in tail:
        y = graph.node(op, y, *map(np.float32, constants))
    return graph.model(y)


def calibrated(accel, rng, model, normalisation, *options):
    return accel.compile(model, [{"x": picture(rng, normalisation)} for _ in range(4)], *options)


def save_pictures(accel, rng, count):
    folder = accel.new_path()
    folder.mkdir()
    for index in range(count):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(folder / f"{index}.png")
    return folder


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("right", "mistakes"),
    [
        (PIXELS, [UNIT, IMAGENET]),
        (UNIT, [PIXELS, IMAGENET]),
        (CENTRED, [PIXELS, UNIT, IMAGENET]),
        (IMAGENET, [PIXELS, UNIT]),
        (CAFFE, [PIXELS, UNIT]),
    ],
)
def test_input_that_is_not_normalised(accel, rng, right, mistakes, bits, is_stated):
    options = [f"--mean={right[0]}", f"--std={right[1]}"] if is_stated else []
    options.append(f"--snr={10 if bits == 8 else 60}")
    model = calibrated(accel, rng, network(rng), right, *options)
    assert accel.inspect(model)["layers"][0]["dtype"] == {8: "uint8", 16: "int16"}[bits]
    assert not warning_for(accel, model, picture(rng, right))
    for wrong in mistakes:
        assert "input 'x' has values from" in warning_for(accel, model, picture(rng, wrong))


def test_a_blank_picture_is_no_mistake(accel, rng):
    model = calibrated(accel, rng, network(rng), PIXELS)
    assert not warning_for(accel, model, np.zeros(SHAPE, np.float32))


def test_images_without_the_samples_normalisation_warn_once(accel, rng):
    model = calibrated(accel, rng, network(rng), IMAGENET)
    pictures = save_pictures(accel, rng, 3)
    [warning] = warnings(accel("run", model, pictures))
    assert "0.png: input 'x' gets its pixels as values from 0 to 255" in warning
    assert "--mean" in warning
    assert warnings(accel("bench", model, f"--input=x={pictures}/0.png", "--runs=1"))
    assert not warnings(accel("bench", model, "--runs=1"))
    assert not warnings(accel("run", model, pictures, "--mean=116", "--std=58"))


@pytest.mark.parametrize("device", ["cpu", "sim", "sim,sim"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_value_that_is_not_finite(accel, rng, device, value):
    model = network(rng, ["Relu"], shape=["n", *SHAPE[1:]])
    if device != "cpu":
        model = calibrated(accel, rng, model, UNIT)
    x = picture(rng, UNIT, (2, *SHAPE[1:]))
    x[1, 2, 15, 15] = value
    assert "input 'x' holds NaN or Inf" in warning_for(accel, model, x, f"--device={device}")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_float_type_is_searched_to_its_end(accel, dtype):
    graph = GraphBuilder()
    model = graph.model(graph.node("IsNaN", graph.input("x", [67], dtype)))
    x = np.full(67, -np.finfo(dtype).max, dtype)
    assert not warning_for(accel, model, x)
    for at in [0, 66]:
        assert "NaN or Inf" in warning_for(accel, model, np.where(np.arange(67) == at, np.nan, x))


def test_a_mask_may_be_minus_infinity(accel):
    graph = GraphBuilder()
    model = graph.model(graph.node("Softmax", graph.input("x", [1, 3])))
    assert not warning_for(accel, model, np.float32([[0, 1, -np.inf]]))
    assert "input 'x' holds" in warning_for(accel, model, np.float32([[-np.inf] * 3]))


def test_nan_that_the_device_would_swallow(accel, rng):
    graph = GraphBuilder()
    sums = graph.node("CumSum", graph.input("x", SHAPE), np.int64(3))
    root = graph.node("Sqrt", sums, name="root")
    root = graph.node("CumSum", root, np.int64(2))
    model = graph.model(graph.node("Conv", root, np.ones((4, 3, 3, 3), np.float32)))
    x = picture(rng, UNIT)
    x[0, 0, 0, 0] = -1
    assert "output 'Conv_3' holds NaN or Inf" in warning_for(accel, model, x)
    compiled = calibrated(accel, rng, model, UNIT)
    assert "which the device cannot take" in warning_for(accel, compiled, x)


def test_scores_that_are_not_finite_are_not_shown(accel):
    graph = GraphBuilder()
    model = graph.model(graph.node("Log", graph.input("x", [1, 10])))
    result = accel("run", model, *accel.input_options({"x": -np.ones((1, 10), np.float32)}))
    assert "%" not in result.stdout
    assert "holds NaN or Inf" in warnings(result)[0]


@pytest.mark.parametrize("tail", [[], [["Relu"]]])
def test_outputs_stuck_at_the_end_of_their_range(accel, rng, tail):
    """Noise averages out under this filter, and a picture of the same range does not."""
    graph = GraphBuilder()
    y = graph.node("Conv", graph.input("x", SHAPE), np.ones((4, 3, 7, 7), np.float32))
    y = graph.node("Relu", y) if tail else y
    model = calibrated(accel, rng, graph.model(graph.node("Identity", y, name="y")), CENTRED)
    assert not warning_for(accel, model, picture(rng, CENTRED))
    assert "100% of 'y' is stuck" in warning_for(accel, model, np.ones(SHAPE, np.float32))
    assert bool(warning_for(accel, model, -np.ones(SHAPE, np.float32))) == (not tail)


@pytest.mark.parametrize(
    "tail",
    [
        [["Sigmoid"]],
        [["Tanh"], ["Mul", 100]],
        [["Clip", -3, 3]],
        [["Softmax"]],
        [["Clip", 0, 6], ["GlobalMaxPool"]],
    ],
    ids=str,
)
def test_a_function_may_rest_at_its_own_ends(accel, rng, tail):
    model = calibrated(accel, rng, network(rng, *tail, gain=10), CENTRED)
    assert not warning_for(accel, model, picture(rng, CENTRED))


def test_note_of_raw_pixels(accel, rng):
    model, pictures = accel.save(network(rng)), save_pictures(accel, rng, 2)
    raw, scaled = accel.new_path(), accel.compile(model, None, "--std=255", target="cpu")
    assert accel("run", model, pictures).stderr.count(NOTE) == 1
    assert accel("compile", model, "-o", raw, "--calibrate", pictures).stderr.count(NOTE) == 1
    for arguments in [[model, "--std=1"], [model, "--mean=100"], [scaled], [raw]]:
        assert NOTE not in accel("run", *arguments, pictures).stderr
    assert NOTE not in accel("run", model, *accel.input_options({"x": picture(rng, UNIT)})).stderr


@pytest.mark.slow
def test_quiet_on_photos_that_it_has_not_seen(accel):
    model = shared_model("ultraface-rfb-320")
    compiled = accel.compile(model.path, [model.feed(photo) for photo in photos("scenes")[:2]])
    unseen = [*photos("scenes")[2:], *photos("documents"), *photos("imagenet")[:20]]
    assert not warnings(accel("run", compiled, *unseen, "--mean=127", "--std=128", "--threads=1"))
    assert warnings(accel("run", compiled, unseen[0], "--threads=1"))
