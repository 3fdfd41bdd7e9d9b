# SPDX-License-Identifier: MIT
"""Tangled graphs, in float and compiled, against ONNX Runtime."""

import os

import pytest

from tests.accuracy import measure
from tests.accuracy.tangle import Tangle
from tests.support.command import TARGETS
from tests.support.reference import assert_snr, run_onnxruntime, snr

GRAPHS = int(os.environ.get("ACCEL_TEST_GRAPHS", "40"))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_matches_onnxruntime_in_float_and_compiled(accel, seed):
    model, feed = Tangle(seed).build()
    expected = run_onnxruntime(model, feed)
    assert_snr(expected, accel.run(model, feed, "--device", "cpu"), 80)
    compiled = accel.compile(model, feed, target=TARGETS[seed % 2])
    actual = accel.run(compiled, feed, "--device", "sim")
    assert_snr(expected, actual, 25)
    checked = accel.run(compiled, feed, "--device", "reference")
    assert [a.tobytes() for a in actual] == [c.tobytes() for c in checked]


@pytest.mark.parametrize("seed", range(GRAPHS, GRAPHS + GRAPHS // 2))
def test_matches_onnxruntime_on_its_own_quantisation(accel, seed):
    model, feed = Tangle(seed).build()
    path, _ = measure.quantise_with_peer(accel, accel.save(model), [feed])
    expected = run_onnxruntime(path, feed)
    # A step's difference in one layer grows in the next, as the rounding itself does.
    least = min(25, *map(snr, run_onnxruntime(model, feed), expected)) - 3
    compiled = accel.compile(path, feed if seed % 2 else None)
    assert_snr(expected, accel.run(compiled, feed), least)
