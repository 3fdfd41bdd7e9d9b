# SPDX-License-Identifier: MIT
"""Folding, layout and control flow: the results stay, and the work goes."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.graphs import Graph
from tests.support.reference import assert_snr, run_onnxruntime

any_size = pytest.mark.parametrize("unknown", [(), (0, 2, 3)], ids=["fixed", "open"])


def batch_norm(g, x, channels):
    parts = [g.random(channels) for _ in range(4)]
    return g.BatchNormalization(x, *parts[:3], np.abs(parts[3]) + np.float32(0.1), epsilon=1e-3)


@pytest.mark.parametrize(
    ("op", "layer"),
    [
        ("Conv", lambda g, x: g.conv(x, 4, 6)),
        ("Conv", lambda g, x: g.Conv(x, g.random(6, 2, 1, 1), group=2)),
        ("ConvTranspose", lambda g, x: g.ConvTranspose(x, g.random(4, 3, 2, 2), group=2)),
    ],
)
def test_affine_steps_fold_into_convolutions(accel, op, layer):
    g = Graph()
    x = batch_norm(g, layer(g, g.data(2, 4, 5, 5)), 6)
    x = g.Div(g.Sub(g.random(6, 1, 1), g.Mul(g.random(1, 6, 1, 1), x)), 3.0)
    assert g.check(accel, x) == {"Transpose": 2, op: 1}


@pytest.mark.parametrize(
    "layer",
    [
        lambda g, x: g.Add(g.random(6), g.MatMul(x, g.random(4, 6))),
        lambda g, x: g.Gemm(x, g.random(6, 4), g.random(1), transB=1, alpha=0.5, beta=2.0),
    ],
)
def test_affine_steps_fold_into_products(accel, layer):
    g = Graph()
    assert g.check(accel, batch_norm(g, layer(g, g.data(3, 4)), 6)) == {"Gemm": 1}


def test_folding_leaves_shared_weights_and_results_alone(accel):
    g = Graph()
    x, weights = g.data(1, 4, 5, 5), g.constant(g.random(4, 4, 1, 1))
    first = g.Conv(batch_norm(g, g.Conv(x, weights), 4), weights)
    assert g.check(accel, first, batch_norm(g, first, 4), weights)["BatchNormalization"] == 1


def test_redundant_nodes_go(accel):
    g = Graph()
    x = g.data(2, 6, unknown=(0,))
    same = g.Cast(g.Mul(g.Dropout(g.Identity(x)), g.Sub(3.0, 2.0)), to=TensorProto.FLOAT)
    same = g.Squeeze(g.Unsqueeze(g.Reshape(same, g.Shape(x)), [0]), [0])
    assert g.check(accel, g.Add(g.Sin(same), g.Sin(x))) == {"Sin": 1, "Add": 1}


def test_outputs_may_be_inputs_constants_and_each_other(accel):
    g = Graph()
    x = g.data(2, 3)
    g.check(accel, g.Identity(x), g.Relu(x), g.Relu(x), g.Shape(x), g.Neg(g.random(2)))


@pytest.mark.parametrize(
    ("value", "layer", "folds"),
    [
        (0.0, lambda g, x: g.conv(x, 4, 4, strides=[2, 2]), True),
        (1.0, lambda g, x: g.conv(x, 4, 4), False),
        (0.0, lambda g, x: g.AveragePool(x, kernel_shape=[3, 3]), True),
        (0.0, lambda g, x: g.AveragePool(x, kernel_shape=[4, 4], pads=[1] * 4), False),
        (-math.inf, lambda g, x: g.MaxPool(x, kernel_shape=[3, 3]), True),
        (0.0, lambda g, x: g.MaxPool(x, kernel_shape=[3, 3]), False),
    ],
)
def test_padding_folds_where_it_means_the_same(accel, value, layer, folds):
    g = Graph()
    padded = g.Pad(g.data(1, 4, 6, 7), [0, 0, 1, 0, 0, 0, 2, 1], value)
    assert ("Pad" not in g.check(accel, layer(g, padded))) == folds


def test_computed_padding_of_maxima_stays_on_the_device(accel):
    g = Graph()
    x = g.Relu(g.conv(g.data(1, 3, 7, 9, unknown=(2, 3)), 3, 8))
    pads = g.Concat([0] * 6, g.Mod(g.Shape(x, start=2), 2), axis=0)
    y = g.conv(g.MaxPool(g.Pad(x, pads, -math.inf), kernel_shape=[2, 2], strides=[2, 2]), 8, 4)
    g.check(accel, y)
    assert accel.inspect(accel.compile(g.model(y), g.feed))["cpu_nodes"] == []


def shuffle(g, x):
    size = g.Shape(x, start=2)
    grouped = g.Reshape(x, g.Concat([0, 2, 4], size, axis=0))
    return g.Reshape(g.Transpose(grouped, perm=[0, 2, 1, 3, 4]), g.Shape(x))


def squeeze_excite(g, x):
    gate = g.Sigmoid(g.Gemm(g.ReduceMean(x, [2, 3], keepdims=0), g.random(8, 8)))
    return g.Mul(x, g.Unsqueeze(gate, [2, 3]))


def through_tokens(g, x):
    tokens = g.Transpose(g.Reshape(x, [0, 8, -1]), perm=[0, 2, 1])
    return g.Reshape(g.Transpose(g.MatMul(tokens, g.random(8, 8)), perm=[0, 2, 1]), g.Shape(x))


def per_channel_rounding(g, x):
    scales, zeros = np.linspace(0.5, 1, 8, dtype="f4"), np.arange(8, dtype="i1")
    return g.DequantizeLinear(g.QuantizeLinear(x, scales, zeros), scales, zeros)


def doubled_size(g, x):
    return g.Concat(g.Shape(x, end=2), g.Mul(g.Shape(x, start=2), 2), axis=0)


BETWEEN_CONVOLUTIONS = {
    "prelu": lambda g, x: g.PRelu(x, g.random(8, 1, 1)),
    "row-constant": lambda g, x: g.Mul(g.Relu(x), g.random(6)),
    "split": lambda g, x: g.Concat(
        *g.node_with_outputs("Split", 2, x, axis=1, num_outputs=2)[::-1], axis=-3
    ),
    "slice": lambda g, x: g.Slice(x, [1, -1], [4, 0], [2, 3], [1, -2]),
    "pad": lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    "resize": lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0, 1.5], mode="linear"),
    "resize-to-size": lambda g, x: g.Resize(x, "", "", doubled_size(g, x)),
    "reduce": lambda g, x: g.Sub(x, g.ReduceMax(x, [1])),
    "softmax": lambda g, x: g.Softmax(x, axis=1),
    "tile": lambda g, x: g.Tile(x, [1, 1, 2, 1]),
    "gather": lambda g, x: g.Gather(x, [7, 6, 5, 4, 0, 1, 2, 3], axis=1),
    "quantise": per_channel_rounding,
    "squeeze-excite": squeeze_excite,
    "tokens": through_tokens,
    "shuffle": shuffle,
}


@any_size
@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_transposes_cancel(accel, name, unknown):
    g = Graph()
    x = BETWEEN_CONVOLUTIONS[name](g, g.conv(g.data(2, 3, 5, 6, unknown=unknown), 3, 8))
    assert g.check(accel, g.conv(x, 8, 4))["Transpose"] == 2 + (name == "shuffle")


@any_size
def test_first_transpose_moves_up_to_the_input(accel, unknown):
    g = Graph()
    x = g.Sub(g.data(1, 3, 6, 8, unknown=unknown), g.random(3, 1, 1))
    rows = [g.Slice(x, [start], [99], [2], [2]) for start in (0, 1)]
    parts = [g.Slice(row, [start], [99], [3], [2]) for row in rows for start in (0, 1)]
    y = g.conv(g.Concat(*parts, axis=1), 12, 4)
    assert g.check(accel, y) == {"Transpose": 2, "Sub": 1, "Slice": 6, "Concat": 1, "Conv": 1}
    assert accel.inspect(g.model(y), "--shape=x0=1x3x6x8")["layers"][0]["op"] == "Transpose"


def test_channels_last_model_needs_no_transposes(accel):
    g = Graph()
    x = g.data(2, 5, 6, 4)
    for _ in range(2):
        y = g.Transpose(g.conv(g.Transpose(x, perm=[0, 3, 1, 2]), 4, 4), perm=[0, 2, 3, 1])
        x = g.Add(x, g.Relu(y))
    assert "Transpose" not in g.check(accel, x)


@pytest.mark.parametrize("flipped", [0, 1])
def test_classifier_takes_features_as_they_are(accel, flipped):
    g = Graph()
    features = g.Flatten(g.conv(g.data(2, 3, 4, 5, unknown=(0,)), 3, 6))
    weights = g.random(7, 120) if flipped else g.random(120, 7)
    assert g.check(accel, g.Gemm(features, weights, transB=flipped))["Transpose"] == 1


def random_move(g, x, shape):
    """One random rearrangement or reduction; returns its output and that one's shape."""
    rng, rank = g.rng, len(shape)
    axis = int(rng.integers(rank))
    before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
    measured = [g.Shape(x, end=axis), g.Shape(x, start=axis + 1), g.Shape(x, start=axis + 2)]
    match int(rng.integers(12)):
        case 0 if after:
            target = g.Concat(measured[0], [-1], measured[2], axis=0)
            return g.Reshape(x, target), [*before, size * after[0], *after[1:]]
        case 1 if size % 2 == 0 and rank < 6:
            target = g.Concat(measured[0], [2, -1], measured[1], axis=0)
            return g.Reshape(x, target), [*before, 2, size // 2, *after]
        case 2 if rank < 6:
            return g.Unsqueeze(x, [axis - rank - 1]), [*before, 1, size, *after]
        case 3 if rank > 2:
            return g.ReduceSum(x, [axis], keepdims=0), before + after
        case 4 if rank > 2:
            return g.Gather(x, -1, axis=axis), before + after
        case 5 if math.prod(shape) < 2000:
            return g.Concat(x, g.Neg(x), axis=axis), [*before, 2 * size, *after]
        case 6:
            return g.Add(
                x, g.random(*[n if rng.random() < 0.6 else 1 for n in shape[axis:]])
            ), shape
        case 7:
            return g.Sub(x, g.ReduceMean(g.Abs(x), [axis])), shape
        case 8 if rank == 4:
            return g.conv(x, shape[1], 4), [shape[0], 4, *shape[2:]]
        case 9:
            return g.Slice(x, [0], [99999], [axis], [2]), [*before, (size + 1) // 2, *after]
    perm = rng.permutation(rank).tolist()
    return g.Transpose(x, perm=perm), [shape[i] for i in perm]


@pytest.mark.parametrize("seed", range(12))
def test_random_rearrangements(accel, seed):
    g, outputs = Graph(seed=seed), []
    for _ in range(10):
        shape = g.rng.choice([1, 2, 3, 4], 4).tolist()
        x = g.data(*shape, unknown=tuple(np.flatnonzero(g.rng.random(4) < 0.4)))
        for _ in range(8):
            x, shape = random_move(g, x, shape)
        outputs.append(g.Add(x, 1.0))
    g.check(accel, *outputs, decibels=80)


def subgraph(g, build, inputs=()):
    """What `build` adds to the graph, as a subgraph whose outputs are those that it returns."""
    start = len(g.nodes)
    outputs = [helper.make_empty_tensor_value_info(name) for name in build()]
    nodes, g.nodes[start:] = g.nodes[start:], []
    # The builder numbers its names, so stand-ins keep those of the moved nodes taken.
    g.nodes.extend(helper.make_node("Identity", [g.inputs[0].name], [f"{n.name}_"]) for n in nodes)
    return helper.make_graph(nodes, "body", list(inputs), outputs)


@pytest.mark.parametrize("width", [4, 6])
def test_if_on_shapes_folds(accel, width):
    g = Graph()
    x = g.data(2, width, unknown=(1,))
    # Each branch is valid only for the shape with which it is taken.
    wide = subgraph(g, lambda: [g.MatMul(x, g.random(6, 3))])
    narrow = subgraph(g, lambda: [g.MatMul(g.Sin(x), g.random(4, 3))])
    y = g.If(g.Greater(g.Gather(g.Shape(x), 1), 5), then_branch=wide, else_branch=narrow)
    counts = g.check(accel, y)
    assert "If" not in counts and counts["Sin"] == (width == 4)


def test_branch_that_fixed_sizes_rule_out(accel):
    """PyTorch's squeeze(), in a model whose input size was fixed afterwards."""
    g = Graph()
    x = g.data(2, 3, unknown=(1,))
    branches = {
        "then_branch": subgraph(g, lambda: [g.Squeeze(x, [1])]),
        "else_branch": subgraph(g, lambda: [g.Identity(x)]),
    }
    model = g.model(g.Neg(g.If(g.Equal(g.Gather(g.Shape(x), 1), 1), **branches)))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    assert_snr([-g.feed[x]], accel.run(model, g.feed), math.inf)


@pytest.mark.parametrize("size", [6, 7])
def test_conditional_padding_keeps_the_layout(accel, size):
    g = Graph()
    x = g.conv(g.data(1, 3, size, 5, unknown=(2, 3)), 3, 4)
    odd = g.Mod(g.Shape(x, start=2, end=3), 2)
    padded = subgraph(g, lambda: [g.Pad(x, g.Concat([0] * 6, odd, [1], axis=0))])
    y = g.If(
        g.Greater(odd, 0), then_branch=padded, else_branch=subgraph(g, lambda: [g.Identity(x)])
    )
    assert g.check(accel, g.conv(y, 4, 4))["Transpose"] == 2


def test_loop_invariants_are_hoisted(accel):
    g = Graph()
    x, memory = g.data(2, 4), g.data(2, 4)
    types = {"trip": TensorProto.INT64, "go": TensorProto.BOOL, "state": TensorProto.FLOAT}
    inputs = [
        helper.make_tensor_value_info(name, kind, None if name == "state" else [])
        for name, kind in types.items()
    ]

    def body():
        keys = g.Tanh(g.MatMul(memory, g.random(4, 4)))
        return [g.Identity("go"), g.Sin(g.Add("state", keys)), g.Neg(keys)]

    outputs = g.node_with_outputs("Loop", 2, np.int64(3), "", x, body=subgraph(g, body, inputs))
    counts = g.check(accel, *outputs)
    assert (counts["MatMul"], counts["Loop"]) == (1, 1)


def test_chosen_outputs(accel):
    g = Graph()
    inner = g.conv(g.data(1, 3, 4, 4), 3, 4)
    last = g.Relu(batch_norm(g, inner, 4))
    expected = run_onnxruntime(g.model(last, inner), g.feed)
    assert_snr(expected, accel.run(g.model(last), g.feed, f"--outputs={last},{inner}"), 90)
    assert "no tensor named 'absent'" in accel.fails("inspect", g.model(last), "--outputs=absent")


def test_long_chain_in_reverse_order(accel):
    g = Graph()
    x = g.data(2, 3)
    for _ in range(10000):
        x = g.Neg(g.Transpose(x))
    model = g.model(x)
    model.graph.node.reverse()
    assert_snr([g.feed["x0"]], accel.run(model, g.feed), math.inf)
