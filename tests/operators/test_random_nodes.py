# SPDX-License-Identifier: MIT
"""CPU operators against ONNX Runtime."""

import numpy as np
import pytest

from tests.operators.cases import CASES, Draw
from tests.support.reference import run_onnxruntime, snr

NODES = 20


@pytest.mark.parametrize("constant_parameters", [True, False], ids=["planned", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_matches_onnxruntime(accel, name, constant_parameters):
    draw = Draw(np.random.default_rng(int(constant_parameters)), constant_parameters)
    for _ in range(NODES):
        CASES[name](draw)
    model = draw.graph.model(*draw.outputs)
    actual = accel.run(model, draw.feed, "--device", "cpu", threads=2)
    expected = run_onnxruntime(model, draw.feed)
    for output, ours, theirs in zip(draw.outputs, actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), output
        if np.issubdtype(ours.dtype, np.floating):
            assert snr(theirs, ours) > 85, output
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=output)
