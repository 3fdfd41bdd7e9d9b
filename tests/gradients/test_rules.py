# SPDX-License-Identifier: MIT
"""Each gradient rule against central differences in float64."""

import numpy as np
import pytest

from tests.gradients.cases import CASES, Draw
from tests.gradients.reference import in_float64
from tests.support.reference import assert_snr
from tests.support.training import add_gradient, set_outputs

STEP = 1e-6
DIRECTIONS = 3
# Of a gradient's length, which is what its product with a random direction comes to.
TOLERANCE = 1e-4


def reference(name):
    g = Draw(np.float64)
    function = in_float64(g.model(CASES[name](g)))
    return g.feed, function


def with_gradients(name, dy):
    """A model that gives the case's result, and then the gradients of its product with dy."""
    g = Draw(np.float32)
    y = CASES[name](g)
    weighted = g.Mul(y, dy)
    model = g.model(y)
    return set_outputs(model, [y, *add_gradient(model, weighted, list(g.feed))]), g.feed


@pytest.mark.parametrize("name", CASES)
def test_matches_finite_differences(accel, rng, name):
    point, function = reference(name)
    expected = function(point)
    dy = np.asarray(rng.standard_normal(expected.shape), np.float32)
    y, *gradients = accel.run(*with_gradients(name, dy), threads=2)
    assert_snr([expected.astype(np.float32)], [y], 90)
    for (x, value), gradient in zip(point.items(), gradients, strict=True):
        assert (gradient.dtype, gradient.shape) == (np.float32, value.shape)
        length = np.linalg.norm(gradient.ravel())
        for direction in rng.standard_normal((DIRECTIONS, *value.shape)):
            ahead, behind = (function({**point, x: value + s * direction}) for s in (STEP, -STEP))
            slope = np.sum((ahead - behind) * dy) / (2 * STEP)
            error = abs(np.sum(gradient * direction) - slope)
            assert error <= TOLERANCE * length, x


@pytest.mark.parametrize("word", ["Conv", "MaxPool", "Normalization", "batch norm", "3x37", "x70"])
def test_agrees_at_every_simd_level_and_thread_count(accel, word):
    """All the cases that have the word in their names go into one model."""
    g = Draw(np.float32)
    sums = [
        g.ReduceSum(g.Sin(build(g)), keepdims=0) for name, build in CASES.items() if word in name
    ]
    model = g.model(y := g.Sum(*sums))
    path = accel.save(set_outputs(model, add_gradient(model, y, list(g.feed))))
    expected = accel.run(path, g.feed)
    np.testing.assert_equal(accel.run(path, g.feed, threads=3), expected)
    for level in "scalar", "avx2":
        assert_snr(expected, accel.run(path, g.feed, env={"ACCEL_SIMD": level}), 60)
