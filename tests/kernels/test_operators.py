# SPDX-License-Identifier: MIT
"""The operators that run on the float kernels, on random shapes, against ONNX Runtime."""

import numpy as np
import pytest

from tests.support.reference import assert_snr, run_onnxruntime
from tools.models.builder import GraphBuilder


class Cases(GraphBuilder):
    """Many small independent cases in one model."""

    def __init__(self, rng):
        super().__init__(opset=21)
        self.rng = rng
        self.feed = {}

    def pick(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def choose(self, *choices):
        return choices[self.pick(0, len(choices) - 1)]

    def floats(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def fed(self, *shape):
        name = self.input(f"x{len(self.feed)}", shape)
        self.feed[name] = self.floats(*shape)
        return name

    def weights(self, *shape):
        """Packed once if constant, else on each run."""
        return self.floats(*shape) if self.pick(0, 3) else self.fed(*shape)

    def fused(self, x, shape):
        """What may follow a layer, and be moved into it."""
        if self.pick(0, 1):
            x = self.node("Add", *self.choose((x, self.fed(*shape)), (self.fed(*shape), x)))
        activation = self.choose("Identity", "LeakyRelu", "HardSwish", "Gelu", "Relu")
        return self.node(activation, x)

    def window(self, most_dilation=3):
        rank = self.choose(1, 2, 2, 2, 3)
        taps = self.pick(1, 3 if rank == 3 else 7, rank)
        dilations = self.choose([1] * rank, self.pick(1, most_dilation, rank))
        reach = [(k - 1) * d + 1 for k, d in zip(taps, dilations, strict=True)]
        sizes = [r + self.pick(0, 4 if rank == 3 else 12) for r in reach]
        strides = self.pick(1, 3, rank)
        return sizes, reach, {"kernel_shape": taps, "dilations": dilations, "strides": strides}

    def channels(self):
        """Groups, and the inputs and outputs of each."""
        plain = 1, self.pick(1, 20), self.pick(1, 80)
        narrow = self.pick(1, 2), self.pick(8, 40), self.pick(1, 4)
        return self.choose(plain, plain, narrow, (self.pick(2, 40), 1, 1), self.pick(1, 5, 3))


def conv(cases):
    sizes, reach, window = cases.window()
    groups, inputs, outputs = cases.channels()
    batch, pads = cases.pick(1, 2), cases.pick(0, 4, 2 * len(sizes))
    padded = np.add(sizes, np.reshape(pads, (2, -1)).sum(0))
    shape = [batch, groups * outputs, *((padded - reach) // window["strides"] + 1).tolist()]
    x = cases.fed(batch, groups * inputs, *sizes)
    weights = cases.weights(groups * outputs, inputs, *window["kernel_shape"])
    bias = [cases.floats(groups * outputs)] * cases.pick(0, 1)
    return cases.fused(
        cases.node("Conv", x, weights, *bias, group=groups, pads=pads, **window), shape
    )


def depthwise(cases):
    taps, channels, dilation = cases.choose(3, 5, 7), cases.pick(2, 40), cases.pick(1, 3)
    window = {"dilations": [dilation] * 2, "strides": cases.pick(1, 2, 2), "group": channels}
    pads = [taps // 2 * dilation + cases.pick(0, 2) for _ in range(4)]
    x, weights = (
        cases.fed(2, channels, *cases.pick(1, 30, 2)),
        cases.floats(channels, 1, taps, taps),
    )
    return cases.node("Elu", cases.node("Conv", x, weights, pads=pads, **window))


def separable(cases):
    """Large enough for the two layers to run as one."""
    inputs, outputs, taps = cases.pick(20, 50), cases.pick(1, 80), cases.choose(3, 5)
    batch, stride, sizes = cases.pick(1, 2), cases.pick(1, 2), cases.pick(60, 70, 2)
    window = {"pads": [taps // 2] * 4, "strides": [stride] * 2, "group": inputs}
    x = cases.fed(batch, inputs, *(size * stride for size in sizes))
    x = cases.node("Conv", x, cases.weights(inputs, 1, taps, taps), cases.floats(inputs), **window)
    x = cases.node(cases.choose("Identity", "Relu", "Sigmoid"), x)
    x = cases.node(
        "Conv", x, cases.weights(outputs, inputs, 1, 1), cases.floats(outputs), pads=[0] * 4
    )
    return cases.fused(x, [batch, outputs, *sizes])


def wide_conv(cases):
    """Large enough for Winograd's form, for several passes over the depth, and for threads."""
    inputs, outputs = cases.choose(cases.pick(20, 140, 2), (330, 70))
    batch, sizes, dilation = cases.pick(1, 2), cases.pick(5, 30, 2), cases.choose(1, 1, 2, 5)
    stride, pad = cases.choose(1, 1, 1, 2), dilation + cases.pick(0, 3)
    window = {"pads": [pad] * 4, "dilations": [dilation] * 2, "strides": [stride] * 2}
    shape = [batch, outputs, *((size + 2 * (pad - dilation) - 1) // stride + 1 for size in sizes)]
    x, weights = cases.fed(batch, inputs, *sizes), cases.weights(outputs, inputs, 3, 3)
    return cases.fused(cases.node("Conv", x, weights, cases.floats(outputs), **window), shape)


def conv_transpose(cases):
    sizes, reach, window = cases.window()
    groups, inputs, outputs = cases.channels()
    window["pads"] = [cases.pick(0, (r - 1) // 2) for r in reach * 2]
    window["output_padding"] = [cases.pick(0, s - 1) for s in window["strides"]]
    x = cases.fed(cases.pick(1, 2), groups * inputs, *(cases.pick(1, size) for size in sizes))
    weights = cases.weights(groups * inputs, outputs, *window["kernel_shape"])
    bias = cases.floats(groups * outputs)
    return cases.node("ConvTranspose", x, weights, bias, group=groups, **window)


def pool(cases):
    sizes, _, window = cases.window(most_dilation=2)
    x = cases.fed(cases.pick(1, 2), cases.pick(1, 150), *sizes)
    op = cases.choose("MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
    if op.startswith("Global"):
        return cases.node(op, x)
    if op == "AveragePool":
        window["count_include_pad"] = cases.pick(0, 1)
    pads = [cases.pick(0, k // 2) for k in window["kernel_shape"] * 2]
    return cases.node(op, x, pads=pads, **window)


def matmul(cases):
    m, k, n = cases.pick(1, 70, 3)
    batch = cases.pick(1, 3, cases.pick(0, 2))
    left, right = ([cases.choose(1, size) for size in batch] for _ in range(2))
    shape = [*np.broadcast_shapes(left, right), m, n]
    x = cases.node(
        "MatMul", cases.fed(*left, m, k), cases.weights(*right[cases.pick(0, 1) :], k, n)
    )
    return cases.fused(cases.choose(x, cases.node("Add", x, cases.floats(n))), shape)


def gemm(cases):
    m, k, n = cases.pick(1, 70, 3)
    flip_a, flip_b = cases.pick(0, 1, 2)
    a, b = (
        cases.fed(*[m, k][:: -1 if flip_a else 1]),
        cases.weights(*[k, n][:: -1 if flip_b else 1]),
    )
    c = cases.choose([], *([cases.floats(*shape)] for shape in ([n], [m, 1], [m, n], [1])))
    gains = {"alpha": cases.choose(1.0, 1.0, 0.5), "beta": cases.choose(1.0, 1.0, 2.0)}
    return cases.fused(cases.node("Gemm", a, b, *c, transA=flip_a, transB=flip_b, **gains), [m, n])


def arithmetic(cases):
    shape = [*cases.pick(1, 5, cases.pick(0, 3)), cases.choose(1, 3, 40, 5000)]
    a, b = (cases.fed(*(cases.choose(1, size, size) for size in shape)) for _ in range(2))
    x = cases.node(cases.choose("Add", "Sub", "Mul", "Div", "Max", "Min"), a, b)
    return cases.choose(x, cases.node("Tanh", x))


def transpose(cases):
    shape = [*cases.pick(1, 20, cases.pick(1, 3)), cases.choose(1, 7, 300)]
    return cases.node(
        "Transpose", cases.fed(*shape), perm=cases.rng.permutation(len(shape)).tolist()
    )


def resize(cases):
    shape = [cases.pick(1, 2), cases.pick(1, 20), *cases.pick(2, 12, 2)]
    mode = cases.choose("nearest", "linear", "cubic")
    transform = cases.choose("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    scales = np.float32([1, 1, *(cases.choose(0.5, 2, 4) for _ in range(2))])
    options = {"mode": mode, "coordinate_transformation_mode": transform}
    return cases.node("Resize", cases.fed(*shape), "", scales, **options)


def norm(cases):
    groups = cases.pick(1, 4)
    shape = [cases.pick(1, 2), groups * cases.pick(1, 20), *cases.pick(2, 30, 2)]
    x, axis = cases.node("Add", cases.fed(*shape), np.float32(3)), cases.pick(1, 3)
    scale, shift, mean = (cases.floats(shape[1]) for _ in range(3))
    op, inputs, attributes = cases.choose(
        ("BatchNormalization", [scale, shift, mean, mean**2], {}),
        ("InstanceNormalization", [scale, shift], {}),
        ("GroupNormalization", [scale, shift], {"num_groups": groups}),
        ("LayerNormalization", [cases.floats(*shape[axis:]) for _ in range(2)], {"axis": axis}),
        ("Softmax", [], {"axis": axis}),
        ("LogSoftmax", [], {"axis": axis}),
    )
    return cases.node("LeakyRelu", cases.node(op, x, *inputs, **attributes))


def lstm(cases):
    steps, batch, inputs, hidden = cases.pick(1, 6), cases.pick(1, 3), *cases.pick(1, 40, 2)
    direction = cases.choose("forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    optional = [
        cases.floats(count, 8 * hidden),
        np.int32(cases.pick(1, steps, batch)),
        *(cases.fed(count, batch, hidden) for _ in range(2)),
        cases.floats(count, 3 * hidden),
    ]
    operands = [cases.fed(steps, batch, inputs)]
    operands += [cases.floats(count, 4 * hidden, size) / 4 for size in (inputs, hidden)]
    operands += [cases.choose("", operand) for operand in optional]
    outputs = cases.node_with_outputs("LSTM", 3, *operands, hidden_size=hidden, direction=direction)
    return cases.choose(*outputs)


def attention(cases):
    """As exporters spell it."""
    lead = cases.pick(1, 3, cases.choose(0, 1, 2, 2, 2, 3))
    queries, keys, size = cases.pick(1, 70), cases.pick(1, 70), cases.pick(1, 20)
    rank = len(lead) + 2

    def heads(tokens, flipped=False):
        shape, order = [*lead, tokens, size], list(range(rank))
        if lead and cases.pick(0, 2):
            shape[-3:-1], order[-3:-1] = shape[-2:-4:-1], order[-2:-4:-1]
        if flipped:
            order[-2:] = order[:-3:-1]
        return cases.node("Transpose", cases.fed(*shape), perm=order)

    def scaled(x):
        op = cases.choose("", "Mul", "Div")
        return cases.node(op, x, np.float32(cases.choose(0.7, 1.5, -1))) if op else x

    x = scaled(cases.node("MatMul", scaled(heads(queries)), scaled(heads(keys, flipped=True))))
    if cases.pick(0, 1):
        shape = [cases.choose(1, n, n) for n in (*lead, queries, keys)][cases.pick(0, rank - 1) :]
        x = cases.node("Add", *cases.rng.permutation([x, cases.fed(*shape)]).tolist())
    x = cases.node("MatMul", cases.node("Softmax", x, axis=-1), heads(keys))
    if lead and cases.pick(0, 1):
        return cases.node("Transpose", x, perm=[*range(rank - 3), rank - 2, rank - 3, rank - 1])
    return x


def grid_sample(cases):
    batch, rank = cases.pick(1, 2), cases.choose(2, 2, 2, 3)
    x = cases.fed(batch, cases.pick(1, 5), *cases.pick(2, 12, rank))
    grid = cases.fed(batch, *cases.pick(1, 40 if rank == 2 else 8, rank), rank)
    options = {"padding_mode": cases.choose("zeros", "border"), "align_corners": cases.pick(0, 1)}
    return cases.node("GridSample", x, grid, **options)


COUNTS = {conv: 80, wide_conv: 12, conv_transpose: 40, pool: 40, matmul: 30, gemm: 30}
COUNTS |= {separable: 6, attention: 60, grid_sample: 20}
COUNTS |= {depthwise: 30, arithmetic: 30, transpose: 20, resize: 30, norm: 30, lstm: 15}


@pytest.mark.parametrize("make", COUNTS)
def test_matches_onnxruntime(accel, rng, make):
    cases = Cases(rng)
    model = cases.model(*[make(cases) for _ in range(COUNTS[make])])
    expected, path = run_onnxruntime(model, cases.feed), accel.save(model)
    alone = accel.run(path, cases.feed)
    assert_snr(expected, alone, 90)
    assert_snr(alone, accel.run(path, cases.feed, threads=3), np.inf)
    # A level that the CPU lacks gives way to its best.
    assert_snr(expected, accel.run(path, cases.feed, env={"ACCEL_SIMD": "avx2"}), 90)


def stored(cases, dtype, *shape, fed=False):
    limits = np.iinfo(dtype)
    array = cases.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    if not fed:
        return array
    name = cases.input(f"x{len(cases.feed)}", shape, dtype)
    cases.feed[name] = array
    return name


def integer_product(cases):
    """With the pairs of types that ONNX Runtime computes exactly on every CPU."""
    if cases.pick(0, 1):
        dtype, (m, n) = cases.choose(np.uint8, np.int8), cases.pick(1, 200, 2)
        k, batch = cases.choose(*cases.pick(1, 300, 9), 33000), cases.pick(1, 2, cases.pick(0, 1))
        m, n = (m, n) if k < 1000 else (7, 20)
        a = stored(cases, dtype, *batch, m, k, fed=True)
        b = stored(cases, dtype, *cases.choose([], batch), k, n, fed=cases.pick(0, 1))
        return cases.node("MatMulInteger", a, b, stored(cases, dtype), stored(cases, dtype))
    (sizes, _, window), (groups, inputs, outputs) = cases.window(), cases.channels()
    x = stored(cases, np.uint8, cases.pick(1, 2), groups * inputs, *sizes, fed=True)
    weights = stored(cases, np.uint8, groups * outputs, inputs, *window["kernel_shape"])
    zeros = stored(cases, np.uint8), stored(cases, np.uint8)
    pads = cases.pick(0, 2, 2 * len(sizes))
    return cases.node("ConvInteger", x, weights, *zeros, group=groups, pads=pads, **window)


def suppression(cases):
    """Crowded enough that many boxes are kept, and many are not."""
    count = cases.pick(1, 400)
    centres, sizes = (cases.rng.uniform(0, high, (1, count, 2)) for high in (100, 30))
    boxes = cases.fed(1, count, 4)
    cases.feed[boxes] = np.concatenate([centres, sizes], -1).astype(np.float32)
    limits = np.int64([300]), np.float32([cases.choose(0, 0.1, 0.5)]), cases.floats(1)
    scores = cases.fed(1, 2, count)
    return cases.node("NonMaxSuppression", boxes, scores, *limits, center_point_box=1)


def top_k(cases):
    x, k = cases.node("Round", cases.fed(2, cases.pick(20, 900))), np.int64([cases.pick(1, 20)])
    return cases.node_with_outputs("TopK", 2, x, k)[1]


@pytest.mark.parametrize("make", [integer_product, suppression, top_k])
def test_integers_match_onnxruntime(accel, rng, make):
    cases = Cases(rng)
    model = cases.model(*[make(cases) for _ in range(40)])
    expected, path = run_onnxruntime(model, cases.feed), accel.save(model)
    for level, threads in ("avx512vnni", 3), ("avx2", 1), ("scalar", 1):
        actual = accel.run(path, cases.feed, threads=threads, env={"ACCEL_SIMD": level})
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64])
def test_arithmetic_on_integers_matches_numpy(accel, rng, dtype):
    cases, limits = Cases(rng), np.iinfo(dtype)
    names = [stored(cases, dtype, 1500, fed=True) for _ in range(2)]
    a, b = cases.feed.values()
    a[:4], b[:4] = [limits.min, limits.max, 0, 1], [limits.min, limits.min, 0, 1]
    binary = {"Add": a + b, "Sub": a - b, "Mul": a * b, "BitwiseXor": a ^ b}
    binary |= {"Max": np.maximum(a, b), "Min": np.minimum(a, b), "Less": a < b, "Equal": a == b}
    unary = {"Abs": abs(a), "Sign": np.sign(a)}
    unary |= {"Neg": -a, "Relu": np.maximum(a, 0)} if limits.min else {}
    results = {cases.node(op, *names): result for op, result in binary.items()}
    results |= {cases.node(op, names[0]): result for op, result in unary.items()}
    results[cases.node("Clip", names[0], dtype(3), dtype(90))] = a.clip(3, 90)
    actual = accel.run(cases.model(*results), cases.feed)
    for ours, expected in zip(actual, results.values(), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)
