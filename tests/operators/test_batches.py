# SPDX-License-Identifier: MIT
"""Several devices give the bits and shapes of one, and share the batch where that is safe."""

import os
import re

import numpy as np
import pytest

from tests.accuracy.nets import ints
from tests.accuracy.tangle import Tangle
from tests.support.graphs import Graph
from tests.support.shared import shared_parameters

GRAPHS = int(os.environ.get("ACCEL_TEST_GRAPHS", "40"))
END = 2**62


def was_spread(accel, compiled, feed, devices="sim,sim"):
    """Asserts that the results are those of one device."""
    dumps = accel.new_path()
    dumps.mkdir()
    one = accel.run(compiled, feed, "--device", "sim")
    many = accel.run(compiled, feed, "--device", devices, env={"ACCEL_DUMP_IR": str(dumps)})
    for expected, actual in zip(one, many, strict=True):
        assert (actual.shape, actual.tobytes()) == (expected.shape, expected.tobytes())
    planned = re.search(r"\[(\d+)", (dumps / "cpu-fuse.txt").read_text())
    return int(planned[1]) < len(next(iter(feed.values())))


def count_of(g, x):
    return g.Shape(x, end=1)


def over_time(g, x):
    return g.RNN(x, g.random(1, 5, 4), g.random(1, 5, 5), hidden_size=5)


def as_columns(g, x):
    y = g.AveragePool(g.Transpose(x, perm=[1, 2, 0]), kernel_shape=[3], pads=[1, 1])
    return g.Transpose(y, perm=[2, 0, 1])


def attend(g, x):
    return g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), x)


def numbered(g, x):
    places = g.Cast(g.Range(0, g.Squeeze(count_of(g, x)), 1), to=1)
    return g.Add(x, g.Reshape(places, [-1, 1, 1]))


def indices_of_maxima(g, x):
    return g.node_with_outputs("MaxPool", 2, x, kernel_shape=[2])[1]


def wide_convolution(g, x):
    image = g.Tile(g.Reshape(x, [0, 1, 3, 4]), [1, 64, 3, 2])
    return g.Conv(image, g.random(64, 64, 3, 3), pads=[1] * 4, name="winograd")


def with_class_token(g, x):
    sizes = g.Concat(count_of(g, x), [1, 4], axis=0)
    return g.Concat(g.Expand(g.random(1, 1, 4), sizes), x, axis=1)


def heads_in_the_batch(g, x):
    heads = g.Transpose(g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [3, -1, 2]), perm=[1, 0, 2])
    return g.Reshape(attend(g, heads), [-1, 2, 3, 2])


def along_sequences(g, x):
    y = over_time(g, g.Transpose(x, perm=[1, 0, 2]))
    return g.Transpose(y, perm=[2, 0, 1, 3])


MIXTURES = {
    "running-total": lambda g, x: g.CumSum(x, 0),
    "reversed": lambda g, x: g.Slice(x, [-1], [-99], [0], [-1]),
    "first-two": lambda g, x: g.Slice(x, [0], [2], [0]),
    "shifted": lambda g, x: g.Pad(x, [1, 0, 0, -1, 0, 0]),
    "divided-by-count": lambda g, x: g.Div(x, g.Cast(count_of(g, x), to=1)),
    "sliced-by-count": lambda g, x: g.Slice(
        x, g.Div(count_of(g, x), [2]), g.Add(g.Div(count_of(g, x), [2]), [1]), [2]
    ),
    "softmax": lambda g, x: g.Softmax(x, axis=0),
    "less-the-mean": lambda g, x: g.Sub(x, g.ReduceMean(x, [0])),
    "transposed-then-reshaped": lambda g, x: g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, 3, 4]),
    "attention-over-frames": lambda g, x: g.Transpose(
        attend(g, g.Transpose(x, perm=[1, 0, 2])), perm=[1, 0, 2]
    ),
    "rounded-together": lambda g, x: g.node_with_outputs("DynamicQuantizeLinear", 3, x)[0],
    "over-time": over_time,
    "as-columns": as_columns,
    "numbered": numbered,
    "indices-of-maxima": indices_of_maxima,
    "sampled": lambda g, x: g.Multinomial(g.Flatten(x), sample_size=9),
    # The items are apart, but the CPU's kernel rounds differently for a larger batch.
    "winograd": wide_convolution,
}

APART = {
    "all-of-it": lambda g, x: g.Slice(x, [0, 1], [END, END], [0, 1]),
    "padded": lambda g, x: g.Pad(x, [0, 1, 0, 0, 1, 2]),
    "running-total": lambda g, x: g.CumSum(x, 1),
    "as-rows": lambda g, x: g.Reshape(g.MatMul(g.Reshape(x, [-1, 4]), g.random(4, 5)), [-1, 3, 5]),
    "best-two": lambda g, x: g.GatherElements(
        x, g.node_with_outputs("TopK", 2, x, ints(2))[1], axis=2
    ),
    "attention": attend,
    "class-token": with_class_token,
    "heads-in-the-batch": heads_in_the_batch,
    "along-sequences": along_sequences,
}


@pytest.mark.parametrize(
    ("name", "spreads"), [(n, t is APART) for t in (MIXTURES, APART) for n in t]
)
def test_a_batch_is_spread_only_if_its_items_stay_apart(accel, name, spreads):
    g = Graph()
    x = g.MatMul(g.data(4, 3, 4, unknown=(0,)), g.random(4, 4))
    model = g.model((APART if spreads else MIXTURES)[name](g, x))
    compiled = accel.compile(model, g.feed, *["--pin=winograd=float"] * (name == "winograd"))
    assert was_spread(accel, compiled, g.feed) == spreads


@pytest.mark.parametrize("case", shared_parameters("field/cases/split-*"))
def test_batches_from_the_field(accel, case):
    compiled = accel.compile(case / "model.onnx", case / "samples.npy")
    (port,) = accel.inspect(compiled)["inputs"]
    assert not was_spread(accel, compiled, {port["name"]: np.load(case / "input_0.npy")})


class BatchedTangle(Tangle):
    """Its steps treat the open batch like any other axis, so some mix it and some do not."""

    def __init__(self, seed):
        super().__init__(seed)
        shape = [self.pick(2, 6), *self.shapes["x"][1:]]
        self.graph.inputs.clear()
        self.feed = {"x": self.normal(*shape)}
        self.shapes = {self.graph.input("x", ["batch", *shape[1:]]): shape}

    def broadcastable(self, shape):
        """A constant as long as the batch would allow no other size."""
        return [1 if n == len(self.feed["x"]) else n for n in super().broadcastable(shape)]


@pytest.mark.parametrize("first", range(0, GRAPHS, 20))
def test_random_graphs(accel, first):
    spread = []
    for seed in range(first, first + 20):
        model, feed = BatchedTangle(seed).build(steps=1 + seed % 5)
        shape = "--shape=x=" + "x".join(map(str, feed["x"].shape))
        compiled = accel.compile(model, feed, shape)
        spread.append(was_spread(accel, compiled, feed, ",".join(["sim"] * (2 + seed % 2))))
    assert any(spread) and not all(spread)
