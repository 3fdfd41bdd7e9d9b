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
    g = Draw(dy.dtype.type)
    y = CASES[name](g)
    weighted = g.Mul(y, dy)
    model = g.model(y)
    return set_outputs(model, [y, *add_gradient(model, weighted, list(g.feed))]), g.feed


def check(accel, rng, name, dtype, tolerance):
    point, function = reference(name)
    expected = function(point)
    dy = np.asarray(rng.standard_normal(expected.shape), dtype)
    y, *gradients = accel.run(*with_gradients(name, dy), threads=2)
    assert_snr([expected.astype(dtype)], [y], 90)
    for (x, value), gradient in zip(point.items(), gradients, strict=True):
        assert (gradient.dtype, gradient.shape) == (dtype, value.shape)
        length = np.linalg.norm(gradient.ravel())
        for direction in rng.standard_normal((DIRECTIONS, *value.shape)):
            ahead, behind = (function({**point, x: value + s * direction}) for s in (STEP, -STEP))
            slope = np.sum((ahead - behind) * dy) / (2 * STEP)
            error = abs(np.sum(gradient * direction) - slope)
            assert error <= tolerance * length, x


@pytest.mark.parametrize("name", CASES)
def test_matches_finite_differences(accel, rng, name):
    check(accel, rng, name, np.float32, TOLERANCE)
