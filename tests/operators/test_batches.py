# SPDX-License-Identifier: MIT
"""A batch whose entries are not apart gives the same results on two devices as on one."""

import numpy as np
import pytest

from tests.support.graphs import Graph


def over_time(g, x):
    return g.RNN(x, g.random(1, 5, 4), g.random(1, 5, 5), hidden_size=5)


def as_columns(g, x):
    y = g.AveragePool(g.Transpose(x, perm=[1, 2, 0]), kernel_shape=[3], pads=[1, 1])
    return g.Transpose(y, perm=[2, 0, 1])


MIXTURES = {
    "running-total": lambda g, x: g.CumSum(x, 0),
    "reversed": lambda g, x: g.Slice(x, [-1], [-99], [0], [-1]),
    "divided-by-count": lambda g, x: g.Div(x, g.Cast(g.Shape(x, end=1), to=1)),
    "softmax": lambda g, x: g.Softmax(x, axis=0),
    "over-time": over_time,
    "as-columns": as_columns,
}


@pytest.mark.parametrize("name", MIXTURES)
def test_entries_that_mix_are_not_spread(accel, name):
    g = Graph()
    x = g.MatMul(g.data(4, 3, 4, unknown=(0,)), g.random(4, 4))
    compiled = accel.compile(g.model(MIXTURES[name](g, x)), g.feed)
    one, two = (accel.run(compiled, g.feed, "--device", each) for each in ("sim", "sim,sim"))
    np.testing.assert_array_equal(two, one)
