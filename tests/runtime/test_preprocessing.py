# SPDX-License-Identifier: MIT
"""Image preprocessing against Pillow's bilinear filter."""

import numpy as np
import pytest
from PIL import Image

from tools.models.builder import GraphBuilder

BILINEAR = Image.Resampling.BILINEAR


@pytest.fixture
def noise(rng):
    return Image.fromarray(rng.integers(0, 256, (90, 150, 3), np.uint8))


def preprocess(accel, image, shape, *options, dtype=np.float32):
    graph = GraphBuilder()
    model = graph.model(graph.node("Identity", graph.input("x", shape, dtype)))
    path = accel.new_path(".png")
    image.save(path)
    return accel.run(model, {}, path, *options)[0][0]


def assert_close(actual, expected):
    """Pillow rounds after each of its two passes, so single levels differ."""
    difference = actual - np.asarray(expected, np.float32)
    assert np.abs(difference).max() <= 1.01
    assert abs(difference.mean()) < 0.15


@pytest.mark.parametrize("size", [(150, 90), (149, 91), (64, 64), (9, 7), (400, 50), (2, 300)])
def test_stretch(accel, noise, size):
    actual = preprocess(accel, noise, [1, size[1], size[0], 3])
    assert_close(actual, noise.resize(size, BILINEAR))


def test_crop(accel, noise):
    actual = preprocess(accel, noise, [1, 36, 36, 3], "--resize", "crop")
    assert_close(actual, noise.resize((60, 36), BILINEAR).crop((12, 0, 48, 36)))


def test_letterbox(accel, noise):
    expected = Image.new("RGB", (50, 50), (114, 114, 114))
    expected.paste(noise.resize((50, 30), BILINEAR), (0, 10))
    options = ["--resize", "letterbox", "--fill", "114,114,114"]
    assert_close(preprocess(accel, noise, [1, 50, 50, 3], *options), expected)


def test_grey(accel, noise):
    assert_close(preprocess(accel, noise, [1, 1, 90, 150])[0], noise.convert("L"))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int8])
def test_normalisation_is_in_the_models_order_and_type(accel, noise, dtype):
    options = ["--bgr", "--mean", "10,120,250", "--std", "1,2,0.5"]
    actual = preprocess(accel, noise, [1, 3, "h", "w"], *options, dtype=dtype)
    expected = (np.asarray(noise)[..., ::-1] - [10, 120, 250]) / [1, 2, 0.5]
    if dtype == np.int8:
        expected = np.rint(expected).clip(-128, 127)
    np.testing.assert_array_equal(actual, expected.astype(dtype).transpose(2, 0, 1), strict=True)


@pytest.mark.parametrize(("stride", "size"), [(1, (90, 150)), (4, (92, 152)), (32, (96, 160))])
def test_an_open_size_becomes_a_multiple_of_the_models_stride(accel, noise, stride, size):
    graph = GraphBuilder()
    x = graph.input("x", [1, 3, "h", "w"])
    small = graph.node("MaxPool", x, kernel_shape=[stride] * 2, strides=[stride] * 2)
    large = graph.node("Resize", small, "", np.float32([1, 1, stride, stride]))
    noise.save(path := accel.new_path(".png"))
    assert accel.run(graph.model(graph.node("Add", x, large)), {}, path)[0].shape[2:] == size
