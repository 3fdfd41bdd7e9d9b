# SPDX-License-Identifier: MIT
"""Compiled models give the reference's bits on the RTL, under stalls."""

import numpy as np
import onnx
import pytest

from tests.codegen.test_random_graphs import RandomNetwork
from tests.support.shared import shared_parameters
from tools.models import fashion


def assert_same_bits(accel, compiled, feed, target):
    log = accel.new_path()
    settings = {"ODPU_RTL_STALLS": "1", "ODPU_RTL_LOG": str(log)}
    expected = accel.run(compiled, feed, f"--device=reference:{target}")
    actual = accel.run(compiled, feed, f"--device=rtl:{target}", env=settings)
    assert log.exists(), "no job reached the RTL"
    for wanted, got in zip(expected, actual, strict=True):
        np.testing.assert_array_equal(got, wanted)
    return actual


def test_trained_fixture(accel, target):
    images, classes = fashion.load("t10k", 32)
    compiled = accel.compile(fashion.MODEL, {"image": fashion.as_input(images)}, target=target)
    [scores] = assert_same_bits(accel, compiled, {"image": fashion.as_input(images[:3])}, target)
    assert list(scores.argmax(axis=1)) == list(classes[:3])


@pytest.mark.parametrize("folder", shared_parameters("cases/*"))
def test_awkward_graph(accel, target, folder):
    model = folder / "model.onnx"
    feed = {onnx.load(model).graph.input[0].name: np.load(folder / "input_0.npy")}
    assert_same_bits(accel, accel.compile(model, feed, target=target), feed, target)


@pytest.mark.parametrize("seed", range(6))
def test_random_network(accel, target, seed):
    model, feed = RandomNetwork(seed).build()
    assert_same_bits(accel, accel.compile(model, feed, target=target), feed, target)
