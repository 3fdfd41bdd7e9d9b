# SPDX-License-Identifier: MIT
"""ONNX as tools leave it: optimised by ONNX Runtime, with sequences, or converted from Keras."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from tests.support.graphs import Graph, operators
from tests.support.reference import assert_snr, run_onnxruntime

MICROSOFT = {"domain": "com.microsoft"}
LEVEL = onnxruntime.GraphOptimizationLevel


def optimised(accel, model, level=LEVEL.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 3
    options.optimized_model_filepath = str(path := accel.new_path(".onnx"))
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(path)


def convolutions(g):
    x = g.data(1, 8, 9, 9, unknown=(0,))
    x = g.LeakyRelu(g.conv(g.Relu(g.conv(x, 8, 8)), 8, 8), alpha=0.3)
    x = g.HardSigmoid(g.conv(g.Clip(g.conv(x, 8, 8), -0.5, 1.5), 8, 8), alpha=0.3, beta=0.4)
    return g.Relu(g.Add(g.conv(x, 8, 8), x))


def dense(g):
    x = g.Gemm(g.data(3, 8), g.random(6, 8), g.random(6), transB=1)
    x = g.Gemm(g.LeakyRelu(x, alpha=0.4), g.random(6, 5), g.random(5), alpha=0.5)
    return g.Tanh(g.Gemm(g.Selu(x, alpha=1.2, gamma=0.8), g.random(5, 4)))


def products(g):
    a, b = g.data(2, 3, 4, 5), g.data(2, 3, 6, 5)
    scores = g.Div(g.MatMul(a, g.Transpose(b, perm=[0, 1, 3, 2])), 3.0)
    left = g.Transpose(g.data(7, 2, 3, 4), perm=[1, 2, 0, 3])
    return g.MatMul(g.MatMul(left, scores), g.Transpose(g.data(5, 2, 3, 6), perm=[1, 2, 3, 0]))


def transformer(g):
    x = g.data(2, 5, 8)
    y = g.Add(g.MatMul(x, g.random(8, 8)), g.random(8))
    y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0)), 0.5)
    y = g.Add(g.Add(g.MatMul(y, g.random(8, 8)), g.random(8)), x)
    y = g.LayerNormalization(y, g.random(8), g.random(8))
    return g.Mul(y, g.Sigmoid(g.Mul(y, 1.702)))


@pytest.mark.parametrize(
    ("spell", "fused"),
    [
        (convolutions, {"FusedConv"}),
        (dense, {"FusedGemm"}),
        (products, {"FusedMatMul"}),
        (transformer, {"Gelu", "SkipLayerNormalization", "QuickGelu"}),
    ],
)
def test_a_model_that_onnx_runtime_has_optimised(accel, spell, fused):
    g = Graph(17)
    model = optimised(accel, original := g.model(spell(g)))
    assert fused <= {node.op_type for node in model.graph.node}
    assert_snr(run_onnxruntime(original, g.feed), accel.run(model, g.feed), 90)


def test_a_layout_for_one_cpu_is_refused_with_advice(accel):
    g = Graph()
    x = g.node("Conv", g.data(1, 8, 4, 4), g.random(8, 8, 1, 1), domain="com.microsoft.nchwc")
    assert "ORT_ENABLE_EXTENDED" in accel.fails("inspect", untyped(g, x))


def untyped(g, *outputs):
    """ONNX cannot infer the types of another domain's operators."""
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(g.nodes, "graph", g.inputs, ports, g.constants)
    opsets = [helper.make_opsetid("", g.opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def bytes_of(g, *shape, dtype=np.uint8):
    """With wider int8 values, ONNX Runtime's products saturate on x86 without VNNI."""
    return g.rng.integers(*((0, 256) if dtype == np.uint8 else (-64, 64)), shape, dtype)


def skip_norm(g, kind, *parameters):
    inputs = [g.data(2, 5, 8), g.data(2, 5, 8), *(g.random(8) for _ in parameters)]
    g.nodes.append(node := helper.make_node(kind, [], ["y", "", "", "sum"], **MICROSOFT))
    node.input.extend(x if isinstance(x, str) else g.constant(x) for x in inputs)
    return g.Add("y", "sum")


def narrow_product(g, bits, with_zeros):
    zeros = [bytes_of(g, 6, -(-3 * bits // 8))] if with_zeros else []
    weights, scales = bytes_of(g, 6, 3, 2 * bits), g.random(6, 3)
    sizes = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
    return g.MatMulNBits(g.data(2, 3, 40), weights, scales, *zeros, **sizes, **MICROSOFT)


CONTRIBUTED = {
    "conv-with-addend": lambda g: g.FusedConv(
        g.data(1, 4, 5, 5), g.random(3, 4, 1, 1), g.random(3), g.data(1, 3, 5, 5),
        activation="Relu", **MICROSOFT,
    ),
    "skip-norm": lambda g: skip_norm(g, "SkipLayerNormalization", "gamma", "beta", "bias"),
    "skip-rms": lambda g: skip_norm(g, "SkipSimplifiedLayerNormalization", "gamma", "bias"),
    "attention": lambda g: g.Attention(
        g.data(2, 5, 8), g.random(8, 24) / 4, g.random(24), num_heads=2, **MICROSOFT
    ),
    "attention-uneven": lambda g: g.Attention(
        g.data(2, 5, 8), g.random(8, 20) / 4, g.random(20), "", "", g.random(1, 2, 5, 5),
        num_heads=2, qkv_hidden_sizes=[4, 4, 12], scale=0.3, **MICROSOFT,
    ),
    "heads": lambda g: g.MultiHeadAttention(
        g.data(2, 5, 8), g.data(2, 7, 8), g.data(2, 7, 4), g.random(20), num_heads=2, **MICROSOFT
    ),
    "grid-sample": lambda g: g.GridSample(g.data(1, 2, 4, 4), g.random(1, 3, 3, 2), **MICROSOFT),
    "pool": lambda g: g.NhwcMaxPool(
        g.QuantizeLinear(g.data(1, 6, 6, 3), 0.02), kernel_shape=[2, 3], **MICROSOFT
    ),
    "dynamic-product": lambda g: g.DynamicQuantizeMatMul(
        g.data(2, 3, 8), bytes_of(g, 8, 4), g.random(4), bytes_of(g, 4), g.random(4), **MICROSOFT
    ),
    "integer-product": lambda g: g.MatMulIntegerToFloat(
        g.QuantizeLinear(g.data(3, 8), 0.02), bytes_of(g, 8, 4), 0.02, 0.3, np.uint8(7),
        np.uint8(99), **MICROSOFT,
    ),
    "4-bit-product": lambda g: narrow_product(g, 4, False),
    "4-bit-zeros": lambda g: narrow_product(g, 4, True),
    "8-bit-product": lambda g: narrow_product(g, 8, True),
}  # fmt: skip


@pytest.mark.parametrize("name", CONTRIBUTED)
def test_onnx_runtimes_own_operators(accel, name):
    g = Graph(17)
    model = untyped(g, CONTRIBUTED[name](g))
    assert_snr(run_onnxruntime(model, g.feed), accel.run(model, g.feed), 90)


def test_a_dynamically_quantised_lstm(accel):
    """ONNX Runtime rounds the activations too, at each step, and we do not."""
    g = Graph(17)
    weights = bytes_of(g, 2, 6, 16, dtype=np.int8), bytes_of(g, 2, 4, 16, dtype=np.int8)
    by_column = g.rng.uniform(0.002, 0.004, (2, 16)).astype("f4"), np.zeros((2, 16), np.int8)
    y = g.DynamicQuantizeLSTM(
        g.data(5, 2, 6), *weights, g.random(2, 32), "", "", "", "", *by_column,
        [0.003, 0.004], np.zeros(2, np.int8), hidden_size=4, direction="bidirectional", **MICROSOFT,
    )  # fmt: skip
    assert_snr(run_onnxruntime(untyped(g, y), g.feed), accel.run(untyped(g, y), g.feed), 35)


def test_fusions_that_only_a_gpu_runs(accel):
    """So the reference is the model as it was before them."""
    g, plain = Graph(21), Graph(21)
    x, _ = g.data(1, 6, 6, 4), plain.data(1, 6, 6, 4)
    weights, (gamma, beta, bias) = g.random(4, 3, 3, 4), g.random(3, 4)
    y = g.NhwcConv(x, weights, bias, pads=[1] * 4, **MICROSOFT)
    y = g.GroupNorm(y, gamma, beta, groups=2, activation=1, **MICROSOFT)
    model = untyped(g, g.BiasAdd(y, bias, x, **MICROSOFT))

    y = plain.Transpose(x, perm=[0, 3, 1, 2])
    y = plain.Conv(y, weights.transpose(0, 3, 1, 2), bias, pads=[1] * 4)
    y = plain.GroupNormalization(y, gamma, beta, num_groups=2)
    y = plain.Transpose(plain.Mul(y, plain.Sigmoid(y)), perm=[0, 2, 3, 1])
    expected = run_onnxruntime(plain.model(plain.Add(plain.Add(y, bias), x)), g.feed)
    assert_snr(expected, accel.run(model, g.feed), 90)


@pytest.mark.parametrize("unknown", [(), (0, 1, 2)], ids=["fixed", "open"])
def test_parts_of_a_tensor(accel, unknown):
    g = Graph()
    x = g.data(3, 7, 4, unknown=unknown)
    chunks = g.SplitToSequence(x, 3, axis=1)
    uneven = g.SplitToSequence(x, [1, 3], axis=-1)
    rows = g.SplitToSequence(x, keepdims=0)
    picks = [(chunks, 0), (chunks, -1), (g.Identity(uneven), 1), (rows, 2)]
    joined = g.ConcatFromSequence(uneven, axis=2)
    g.check(accel, *(g.SequenceAt(*pick) for pick in picks), g.SequenceLength(chunks), joined)


def test_lists_of_tensors(accel):
    g = Graph()
    a, b, c = (g.data(2, 3, unknown=(0,)) for _ in range(3))
    three = g.SequenceInsert(g.SequenceConstruct(a, b), c, -1)
    grown = g.SequenceInsert(g.SequenceInsert(g.SequenceEmpty(), b), c)
    stacked = g.ConcatFromSequence(three, axis=-1, new_axis=1)
    fewer = g.ConcatFromSequence(g.SequenceErase(three, 0), axis=1)
    counts = g.check(accel, stacked, fewer, g.SequenceAt(g.SequenceErase(grown), -1))
    assert set(counts) <= {"Concat", "Reshape", "Unsqueeze", "Identity"}


def test_what_sequences_cannot_do(accel):
    def refusal(spell):
        g = Graph()
        return accel.fails("inspect", untyped(g, spell(g, g.data(4, 3, unknown=(0,)))))

    assert "has no position 3" in refusal(
        lambda g, x: g.SequenceAt(g.SplitToSequence(x, axis=1), 3)
    )
    assert "is a sequence" in refusal(lambda g, x: g.SequenceConstruct(x))
    assert "is not fixed" in refusal(
        lambda g, x: g.ConcatFromSequence(g.SplitToSequence(x), axis=0)
    )
    assert "must be a constant" in refusal(
        lambda g, x: g.SequenceAt(g.SequenceConstruct(x), g.Size(x))
    )


@pytest.mark.parametrize("kind", ["INT4", "UINT4"])
@pytest.mark.parametrize("by_attribute", [False, True])
def test_four_bits(accel, kind, by_attribute):
    g, number = Graph(21), getattr(TensorProto, kind)
    low = -8 if kind == "INT4" else 0
    weights = g.rng.integers(low, low + 16, (3, 5, 3, 3))
    g.constants.append(helper.make_tensor("weights", number, weights.shape, weights.ravel()))
    g.constants.append(helper.make_tensor("zero", number, [], [2]))
    zero, told = ([], {"output_dtype": number}) if by_attribute else (["zero"], {})
    x = g.DequantizeLinear(g.QuantizeLinear(g.data(1, 5, 6, 6), 0.2, *zero, **told), 0.2, *zero)
    model = g.model(g.Conv(x, g.DequantizeLinear("weights", [0.1, 0.2, 0.3], axis=0)))
    assert_snr(run_onnxruntime(model, g.feed), accel.run(model, g.feed, "--device=cpu"), 90)


def test_fold(accel):
    g = Graph()
    window = {"strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
    g.check(accel, g.Col2Im(g.data(2, 18, 30, unknown=(0,)), [8, 7], [3, 2], **window))


@pytest.mark.parametrize("length", [1, 2, 7, 12, 16, 101])
def test_fourier_transforms(accel, length):
    g = Graph(20)
    real, pairs = g.data(2, length, 3, 1, unknown=(0,)), g.data(3, length, 2)
    x, z = g.feed[real][..., 0].astype("f8"), g.feed[pairs].astype("f8").view(complex)[..., 0]
    cases = {
        g.DFT(real, "", 1, onesided=1): np.fft.rfft(x, axis=1),
        g.DFT(real, length + 3, -3): np.fft.fft(x, length + 3, axis=1),
        g.DFT(pairs, inverse=1): np.fft.ifft(z),
        g.DFT(pairs, 2, 0): np.fft.fft(z, 2, axis=0),
        g.DFT(pairs, 2 * length - 1, inverse=1, onesided=1): np.fft.irfft(z, 2 * length - 1),
        g.DFT(pairs, 6, inverse=1, onesided=1): np.fft.irfft(z, 6),
    }
    expected = [np.ascontiguousarray(y)[..., None].view("f8").astype("f4") for y in cases.values()]
    assert_snr(expected, accel.run(untyped(g, *cases), g.feed), 120)


def test_determinants_and_centre_crops(accel):
    g = Graph()
    x = g.data(3, 5, 5, unknown=(0,))
    g.check(
        accel, g.Det(x), g.CenterCropPad(x, [2, 8], axes=[1, -1]), g.CenterCropPad(x, [6, 4, 5])
    )


@pytest.mark.parametrize("unknown", [(), (0,), (0, 2, 3)], ids=["fixed", "batch", "sizes"])
def test_a_layer_norm_as_tf2onnx_spells_it(accel, unknown):
    g = Graph(16)
    x = g.Transpose(g.conv(g.data(2, 4, 5, 6, unknown=unknown), 4, 8), perm=[0, 2, 3, 1])
    shape, others = g.Shape(x), {"axes": [0, 2, 3]}
    rows = g.ReduceProd(g.Slice(shape, [0], [3]), axes=[0])
    grouped = g.Reshape(x, g.Concat([1], rows, g.Slice(shape, [3], [4]), [1], axis=0))
    mean = g.ReduceMean(grouped, **others)
    count = g.Cast(g.ReduceProd(g.Gather(g.Shape(grouped), [0, 2, 3]), keepdims=0), to=1)
    variance = g.Div(g.ReduceSumSquare(g.Sub(grouped, mean), keepdims=0, **others), count)
    statistics = g.Squeeze(mean, [0, 2, 3]), variance
    y = g.BatchNormalization(grouped, g.Expand(1.0, rows), g.Expand(0.0, rows), *statistics)
    y = g.Add(g.Mul(g.Reshape(y, shape), g.random(8)), g.random(8))
    g.check(accel, y)
    assert operators(accel, g.model(y), g.feed) == {
        "Transpose": 1,
        "Conv": 1,
        "LayerNormalization": 1,
    }
