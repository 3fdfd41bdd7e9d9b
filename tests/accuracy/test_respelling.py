# SPDX-License-Identifier: MIT
"""Operators that the device lacks, and that the compiler spells in ones that it has."""

import numpy as np
import pytest

from tests.accuracy.nets import CHANNELS, SHAPE, Net, f32, ints, samples
from tests.support.reference import assert_snr, run_onnxruntime


def reduced(op, *axes, keepdims=1):
    return lambda n: n(op, n.conv(outputs=24), ints(*axes), keepdims=keepdims)


def spatial_attention(n):
    x = n.conv()
    maps = n("Concat", n("ReduceMean", x, ints(1)), n("ReduceMax", x, ints(1)), axis=1)
    return n("Mul", x, n("Sigmoid", n.conv(maps, 1, 2)))


def unit_length(spell):
    def build(n):
        x = n.conv()
        return n.conv(spell(n, x, ints(1)))

    return build


def as_pytorch(n, x, axes):
    length = n("Clip", n("ReduceL2", x, axes), f32(1e-12))
    return n("Div", x, n("Expand", length, n("Shape", x)))


def as_tensorflow(n, x, axes):
    squares = n("Max", n("ReduceSum", n("Mul", x, x), axes), f32(1e-12))
    return n("Mul", x, n("Reciprocal", n("Sqrt", squares)))


def with_epsilon(n, x, axes):
    return n("Div", x, n("Sqrt", n("Add", n("ReduceSumSquare", x, axes), f32(3))))


def volume(n):
    return n("Reshape", n.conv(outputs=24), ints(0, 4, 6, 10, 12))


def conv3d(kernel, group=1, **window):
    def build(n):
        weights = n.normal(6, 4 // group, *kernel)
        return n("Conv", volume(n), weights, n.normal(6), group=group, **window)

    return build


def computed_kernel(outputs, depth, **window):
    def build(n):
        pooled = n("AveragePool", n.conv(outputs=outputs * depth), kernel_shape=[8, 11])
        kernel = n("Reshape", n("Slice", pooled, *ints(0, 1, 0)[:, None]), ints(-1, depth, 3, 2))
        kernel = n("Reshape", kernel, ints(outputs, depth, 3, 2))
        return n("Conv", n.conv(), kernel, n.normal(outputs), group=CHANNELS // depth, **window)

    return build


def scattered(indices):
    def build(n):
        shape = indices.shape[:-1] + SHAPE[indices.shape[-1] :]
        values = n("Reshape", n.conv(), ints(-1))
        updates = n("Reshape", n("Slice", values, ints(0), ints(np.prod(shape))), ints(*shape))
        return n.conv(n("ScatterND", n.conv(), indices, updates))

    return build


def grid(*places):
    return np.stack(np.meshgrid(*places, indexing="ij"), -1).astype(np.int64)


def recurrent(op, gates, direction, first_state=False, **options):
    def build(n):
        ways = 1 + (direction == "bidirectional")
        steps = n("Transpose", n("ReduceMean", n.conv(), ints(2), keepdims=0), perm=[2, 0, 1])
        weights = [n.normal(ways, gates * 16, size) / f32(size**0.5) for size in (CHANNELS, 16)]
        states = [n.normal(ways, 2, 16)] * (1 + (op == "LSTM")) if first_state else []
        return n.node_with_outputs(
            op, 2 + (op == "LSTM"), steps, *weights, n.normal(ways, gates * 32) / 4, "", *states,
            hidden_size=16, direction=direction, **options,
        )  # fmt: skip

    return build


GRAPHS = {
    "divided-by-tensor": lambda n: n("Div", n.conv(), n("Add", n("Abs", n.conv()), f32(0.5))),
    "divided-by-negative-mean": lambda n: n(
        "Div", n.conv(), n("Sub", f32(-1), n("GlobalAveragePool", n("Relu", n.conv())))
    ),
    "unit-length-pytorch": unit_length(as_pytorch),
    "unit-length-tensorflow": unit_length(as_tensorflow),
    "unit-length-with-epsilon": unit_length(with_epsilon),
    "unit-length-operator": lambda n: n.conv(n("LpNormalization", n.conv(), axis=1)),
    "spatial-attention": spatial_attention,
    "sum-of-channels": reduced("ReduceSum", 1, keepdims=0),
    "least-of-channels": reduced("ReduceMin", 1),
    "least-of-columns": reduced("ReduceMin", 3, keepdims=0),
    "length-of-all": reduced("ReduceL2", 1, 2, 3),
    "magnitudes": reduced("ReduceL1", 1, -1),
    "squares": reduced("ReduceSumSquare", 2),
    "mean-of-features": lambda n: n("ReduceMean", n.dense(n.tokens(), 20), ints(-1), keepdims=0),
    "best-feature": lambda n: n("ReduceMax", n.dense(n.tokens(), 20), ints(-1), keepdims=0),
    "conv3d": conv3d([3, 3, 3], pads=[1] * 6),
    "conv3d-strided": conv3d(
        [2, 1, 3], 2, strides=[2, 1, 2], dilations=[2, 1, 1], pads=[2, 0, 1] * 2
    ),
    "conv3d-same": conv3d([4, 2, 1], auto_pad="SAME_LOWER"),
    "max-pool3d": lambda n: n(
        "MaxPool", volume(n), kernel_shape=[3, 2, 3], strides=[2] * 3, ceil_mode=1
    ),
    "mean-pool3d": lambda n: n(
        "AveragePool", volume(n), kernel_shape=[3, 3, 1], pads=[1, 1, 0] * 2
    ),
    "computed-kernel": computed_kernel(5, 8, pads=[1, 0, 2, 1], strides=[2, 1]),
    "computed-groups": computed_kernel(6, 4, dilations=[1, 3]),
    "correlation": computed_kernel(8, 1),
    "computed-bias": lambda n: n(
        "Conv",
        n.x,
        n.normal(8, 8, 1, 1),
        n("Reshape", n("Slice", n("GlobalMaxPool", n.conv()), ints(0), ints(1)), ints(8)),
    ),
    "assigned-channels": scattered(grid(range(2), range(2, 5))),
    "assigned-box": scattered(grid(range(2), range(8), [2, 3, 4], [-1, 0, 5])),
    "assigned-points": scattered(np.array([[0, 3, 1], [1, 0, 9], [0, 7, 2]])),
    "lstm": recurrent("LSTM", 4, "bidirectional"),
    "lstm-from-state": recurrent("LSTM", 4, "reverse", True),
    "gru": recurrent("GRU", 3, "bidirectional", linear_before_reset=1),
    "gru-from-state": recurrent("GRU", 3, "forward", True),
    "rnn": recurrent("RNN", 1, "forward"),
}
OPEN_BATCH = ["unit-length-pytorch", "spatial-attention", "conv3d-strided", "max-pool3d", "lstm"]


@pytest.mark.parametrize("name", ["lstm", "lstm-from-state", "gru", "gru-from-state", "rnn"])
def test_an_open_number_of_steps_leaves_only_the_state_to_the_cpu(accel, rng, name):
    net = Net((*SHAPE[:3], "width"))
    model = net.model(*GRAPHS[name](net))
    compiled = accel.compile(model, samples(rng, 12))
    (unseen,) = samples(rng, 1, (*SHAPE[:3], 31))
    assert_snr(run_onnxruntime(model, unseen), accel.run(compiled, unseen), 25)
    report = accel.inspect(compiled)
    state_weights = next(t for t in model.graph.initializer if t.dims[2:] == [16] and t.dims[1] > 2)
    assert report["macs"] - report["device_macs"] == 2 * SHAPE[3] * np.prod(state_weights.dims)


@pytest.mark.parametrize(
    ("name", "batch"), [(name, 2) for name in GRAPHS] + [(name, "N") for name in OPEN_BATCH]
)
def test_graph_runs_in_one_partition(accel, rng, name, batch):
    net = Net((batch, *SHAPE[1:]))
    outputs = GRAPHS[name](net)
    model = net.model(*([outputs] if isinstance(outputs, str) else outputs))
    compiled = accel.compile(model, samples(rng, 12))
    (unseen,) = samples(rng, 1, (3 if batch == "N" else 2, *SHAPE[1:]))
    assert_snr(run_onnxruntime(model, unseen), accel.run(compiled, unseen), 25)
    report = accel.inspect(compiled)
    assert (report["cpu_nodes"], report["device_partitions"]) == ([], 1)
