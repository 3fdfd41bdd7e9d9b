# SPDX-License-Identifier: MIT
"""Spelled-out operators are recognised, and near misses are left alone."""

import math

import numpy as np
import pytest

from tests.support.graphs import Graph


def gelu_tanh(g, x, cubic=0.044715):
    inner = g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(cubic, g.Mul(x, g.Mul(x, x)))))
    return g.Mul(0.5, g.Mul(x, g.Add(1.0, g.Tanh(inner))))


def relu6_of_shifted(g, x, shift=3.0):
    return g.Clip(g.Add(x, shift), 0.0, 6.0)


ACTIVATIONS = [
    ("Swish", lambda g, x: g.Mul(g.Sigmoid(x), x)),
    ("Swish", lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(1.702, x)))),
    ("Swish", lambda g, x: g.Div(x, g.Add(1.0, g.Exp(g.Neg(x))))),
    ("Sigmoid", lambda g, x: g.Div(1.0, g.Add(g.Exp(g.Neg(x)), 1.0))),
    ("HardSwish", lambda g, x: g.Div(g.Mul(x, relu6_of_shifted(g, x)), 6.0)),
    ("HardSwish", lambda g, x: g.Mul(x, g.Mul(relu6_of_shifted(g, x), 1 / 6))),
    ("HardSwish", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))),
    ("HardSigmoid", lambda g, x: g.Div(relu6_of_shifted(g, x), 6.0)),
    ("HardSigmoid", lambda g, x: g.Max(g.Min(g.Add(g.Mul(x, 0.2), 0.5), 1.0), 0.0)),
    ("Gelu", lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)),
    ("Gelu", lambda g, x: g.Mul(g.Mul(0.5, x), g.Sub(1.0, g.Erf(g.Mul(g.Neg(x), 0.5**0.5))))),
    ("Gelu", gelu_tanh),
    ("Mish", lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x)))),
    ("Mish", lambda g, x: g.Mul(x, g.Tanh(g.Log(g.Add(g.Exp(x), 1.0))))),
    ("LeakyRelu", lambda g, x: g.Max(g.Mul(x, 0.1), x)),
    ("LeakyRelu", lambda g, x: g.Where(g.GreaterOrEqual(x, 0.0), x, g.Mul(0.2, x))),
    ("LeakyRelu", lambda g, x: g.PRelu(x, [0.25])),
    ("PRelu", lambda g, x: g.Add(g.Relu(x), g.Mul(g.random(16), g.Relu(g.Neg(x))))),
    ("Elu", lambda g, x: g.Where(g.Greater(x, 0.0), x, g.Sub(g.Exp(x), 1.0))),
    ("Relu", lambda g, x: g.Max(x, 0.0)),
    ("Clip", lambda g, x: g.Min(g.Relu(x), 6.0)),
]
NEAR_MISSES = [
    ("HardSwish", lambda g, x: g.Div(g.Mul(x, relu6_of_shifted(g, x, 2.0)), 6.0)),
    ("HardSwish", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=0.2))),
    ("Swish", lambda g, x: g.Mul(x, g.Sigmoid(g.Add(x, 1.0)))),
    ("Gelu", lambda g, x: gelu_tanh(g, x, 0.05)),
    ("LeakyRelu", lambda g, x: g.Max(g.Mul(x, 2.0), x)),
    ("Softmax", lambda g, x: g.Div(e := g.Exp(x), g.ReduceSum(e, [1], keepdims=0))),
    ("LayerNormalization", lambda g, x: two_pass(g, x, [1], variance_axes=[0])),
]


@pytest.mark.parametrize(("op", "spell"), ACTIVATIONS)
def test_activation(accel, op, spell):
    g = Graph()
    assert g.check(accel, spell(g, g.data(16, 16))) == {op: 1}


@pytest.mark.parametrize(("op", "spell"), NEAR_MISSES)
def test_near_miss(accel, op, spell):
    g = Graph()
    assert op not in g.check(accel, spell(g, g.data(16, 16)))


def two_pass(g, x, axes, variance_axes=None):
    centred = g.Sub(x, g.ReduceMean(x, axes))
    variance = g.ReduceMean(g.Pow(centred, 2.0), variance_axes or axes)
    return g.Div(centred, g.Sqrt(g.Add(variance, 1e-3)))


def affine(g, x, *shape):
    return g.Add(g.Mul(x, g.random(*shape)), g.random(*shape))


def rsqrt(g, x):
    return g.Reciprocal(g.Sqrt(g.Add(x, 1e-3)))


def keras(g, x, axes, *shape):
    mean = g.ReduceMean(x, axes)
    centred = g.Sub(x, mean)
    gain = g.Mul(rsqrt(g, g.ReduceMean(g.Mul(centred, centred), axes)), g.random(*shape))
    return g.Add(g.Mul(x, gain), g.Sub(g.random(*shape), g.Mul(mean, gain)))


def jax_group_norm(g, x):
    """Sums over groups in one pass, and repeats the statistics for each channel."""

    def per_channel(statistic):
        return g.Reshape(g.Expand(g.Unsqueeze(statistic, [2]), [1, 3, 4]), [-1, 1, 1, 12])

    grouped = g.Reshape(x, [-1, 4, 6, 3, 4])
    mean, squares = (
        g.Div(g.ReduceSum(y, [1, 2, 4], keepdims=0), 96.0)
        for y in (grouped, g.Mul(grouped, grouped))
    )
    variance = g.Max(0.0, g.Sub(squares, g.Mul(mean, mean)))
    gain = g.Mul(rsqrt(g, per_channel(variance)), g.random(1, 1, 1, 12))
    return g.Add(g.Mul(g.Sub(x, per_channel(mean)), gain), g.random(12))


def jax_softmax(g, x):
    peak = g.Max(g.ReduceMax(x, [3], keepdims=0), -math.inf)
    powers = g.Exp(g.Sub(x, g.Unsqueeze(peak, [3])))
    return g.Div(powers, g.Unsqueeze(g.ReduceSum(powers, [3], keepdims=0), [3]))


CHANNELS_LAST = [
    ("LayerNormalization", lambda g, x: affine(g, two_pass(g, x, [-1]), 12)),
    ("LayerNormalization", lambda g, x: keras(g, x, [3], 12)),
    (
        "RMSNormalization",
        lambda g, x: g.Mul(g.Mul(x, rsqrt(g, g.ReduceMean(g.Pow(x, 2.0), [3]))), g.random(12)),
    ),
    ("GroupNormalization", lambda g, x: keras(g, x, [1, 2], 12)),
    ("GroupNormalization", jax_group_norm),
    (
        "GroupNormalization",
        lambda g, x: g.Reshape(
            keras(g, g.Reshape(x, [-1, 4, 6, 3, 4]), [1, 2, 4], 3, 4), g.Shape(x)
        ),
    ),
    ("Softmax", jax_softmax),
]


@pytest.mark.parametrize("unknown", [(), (0,)])
@pytest.mark.parametrize(("op", "spell"), CHANNELS_LAST)
def test_channels_last_norm(accel, op, spell, unknown):
    g = Graph()
    assert g.check(accel, spell(g, g.data(2, 4, 6, 12, unknown=unknown))) == {op: 1}


def pytorch_group_norm(g, x):
    ones, zeros = np.ones(3, "f4"), np.zeros(3, "f4")
    return g.Reshape(g.InstanceNormalization(g.Reshape(x, [0, 3, -1]), ones, zeros), g.Shape(x))


CHANNELS_FIRST = [
    ("GroupNormalization", pytorch_group_norm),
    (
        "GroupNormalization",
        lambda g, x: g.Reshape(two_pass(g, g.Reshape(x, [0, 3, -1]), [2]), g.Shape(x)),
    ),
    ("GroupNormalization", lambda g, x: two_pass(g, x, [2, 3])),
    ("GroupNormalization", lambda g, x: two_pass(g, x, [1, 2, 3])),
    ("LayerNormalization", lambda g, x: two_pass(g, x, [1])),
]


@pytest.mark.parametrize("unknown", [(), (0, 2, 3)])
@pytest.mark.parametrize(("op", "spell"), CHANNELS_FIRST)
def test_channels_first_norm(accel, op, spell, unknown):
    g = Graph()
    x = affine(g, spell(g, g.conv(g.data(2, 3, 5, 6, unknown=unknown), 3, 12)), 12, 1, 1)
    assert g.check(accel, g.conv(x, 12, 4)) == {"Transpose": 2, "Conv": 2, op: 1}


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...qhd,...khd->...hqk", [(2, 3, 4, 2, 5), (2, 3, 6, 2, 5)]),
        ("bhij,bhjd->bhid", [(2, 3, 4, 5), (2, 3, 5, 6)]),
        ("bld,dhk->blhk", [(2, 3, 4), (4, 2, 5)]),
        ("blhk,hkd", [(2, 3, 4, 5), (4, 5, 6)]),
        ("bchw,bkc->bkhw", [(2, 3, 4, 5), (2, 6, 3)]),
        ("bij,bij->b", [(2, 3, 4), (2, 3, 4)]),
        ("bi,bj->bji", [(2, 3), (2, 4)]),
        ("abc,cd->d", [(2, 3, 4), (4, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ijk->ki", [(2, 3, 4)]),
    ],
)
def test_einsum(accel, equation, shapes):
    g = Graph()
    inputs = [g.data(*shape, unknown=(0,) * (i == 0)) for i, shape in enumerate(shapes)]
    assert "Einsum" not in g.check(accel, g.Einsum(*inputs, equation=equation))


def test_attention(accel, tmp_path):
    """It is spelled out for the device, and joined again where it stays on the CPU."""
    g = Graph(23)
    inputs = [g.data(2, tokens, 12, unknown=(0, 1)) for tokens in (5, 7, 7)]
    y = g.Attention(*inputs, q_num_heads=3, kv_num_heads=3)
    counts = g.check(accel, y)
    assert (counts["MatMul"], counts["Softmax"], counts["Attention"]) == (0, 0, 1)
    accel.run(g.model(y), g.feed, env={"ACCEL_DUMP_IR": str(tmp_path)})
    text = next(tmp_path.glob("specialise.*")).read_text()
    assert [text.count(f" {op}(") for op in ("MatMul", "Softmax", "Attention")] == [2, 1, 0]


@pytest.mark.parametrize("hidden", [0, 3, 5])
def test_pytorchs_guard_stays_only_for_a_row_that_is_wholly_masked(accel, hidden):
    g = Graph()
    mask = np.zeros((4, 5), "f4")
    mask[1, :hidden] = -np.inf
    weights = g.Softmax(g.Add(g.MatMul(g.data(2, 4, 6), g.data(2, 6, 5)), mask))
    operators = g.check(accel, g.Where(g.IsNaN(weights), 0.0, weights))
    assert ("Where" in operators) == (hidden == 5)
