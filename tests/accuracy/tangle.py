# SPDX-License-Identifier: MIT
"""Seeded graphs of any rank, with shared tensors and CPU operators."""

import math

import numpy as np

from tests.accuracy.nets import f32, ints
from tests.support.reference import run_onnxruntime
from tools.models.builder import GraphBuilder

STEPS = 9
MAX_ELEMENTS = 20_000
MAX_RANK = 5


class Tangle:
    """Each step takes a tensor and its shape, and gives a tensor, or None if it cannot."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.graph = GraphBuilder(opset=self.choose(18, 21))
        self.node = self.graph.node
        shape = [self.choose(1, 1, 2), self.choose(1, 3, 4, 8, 12, 20), self.size(), self.size()]
        declared = [self.choose(size, size, f"free{axis}") for axis, size in enumerate(shape)]
        # Calibration takes a free batch apart, into samples that these graphs may not accept.
        declared[0] = declared[0] if shape[0] == 1 else shape[0]
        self.feed = {"x": self.normal(*shape)}
        self.shapes = {self.graph.input("x", declared): shape}

    def pick(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def choose(self, *options):
        return options[self.pick(0, len(options) - 1)]

    def size(self):
        return self.choose(1, 2, 4, 4, 6, 8, 8, self.pick(3, 17))

    def axis(self, shape):
        return self.pick(-len(shape), len(shape) - 1)

    def normal(self, *shape, deviation=1):
        return np.asarray(self.rng.standard_normal(shape) * deviation, f32)

    def positive(self, *shape):
        return np.asarray(self.rng.uniform(0.6, 1.5, shape), f32)

    def broadcastable(self, shape):
        return [self.choose(1, size) for size in shape[self.pick(0, len(shape)) :]]

    def other(self, suits):
        found = [name for name, shape in self.shapes.items() if suits(shape)]
        return self.choose(*found) if found else None

    def conv(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        kernel = [self.choose(1, 1, 3)] * (len(shape) - 2)
        groups = self.choose(1, 1, shape[1])
        outputs = shape[1] if groups > 1 else self.choose(shape[1], self.size())
        fan_in = shape[1] // groups * math.prod(kernel)
        weights = self.normal(outputs, shape[1] // groups, *kernel, deviation=fan_in**-0.5)
        bias = self.choose("", self.normal(outputs, deviation=0.3))
        strides = [self.choose(1, 1, 2)] * len(kernel)
        return self.node(
            "Conv", x, weights, bias, group=groups, strides=strides, auto_pad="SAME_UPPER"
        )

    def pool(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        kind = self.choose("Max", "Average")
        if self.pick(0, 2) == 0:
            return self.node(f"Global{kind}Pool", x)
        kernel = [min(size, self.pick(1, 3)) for size in shape[2:]]
        return self.node(f"{kind}Pool", x, kernel_shape=kernel, strides=kernel, ceil_mode=1)

    def product(self, x, shape):
        if len(shape) < 2:
            return None
        rows, depth = shape[-2:]
        form = self.pick(0, 3)
        if form == 0:
            return self.node("MatMul", self.normal(self.size(), rows, deviation=rows**-0.5), x)
        if form == 1:
            y = self.other(lambda s: s[:-2] == shape[:-2] and s[-2:-1] == [depth])
            return y and self.node("Div", self.node("MatMul", x, y), f32(depth**0.5))
        weights = self.normal(depth, self.size(), deviation=depth**-0.5)
        if form == 2 and len(shape) == 2:
            bias = self.normal(*self.broadcastable([rows, weights.shape[1]]))
            return self.node("Gemm", x, weights.T.copy(), bias, transB=1, alpha=0.7, beta=-1.5)
        return self.node("MatMul", x, weights)

    def attention(self, x, shape):
        if len(shape) < 2:
            return None
        keys, values = (self.other(lambda s: s == shape) for _ in range(2))
        last = len(shape) - 1
        turned = self.node("Transpose", keys, perm=[*range(last - 1), last, last - 1])
        scores = self.node("Mul", self.node("MatMul", x, turned), f32(0.5 / shape[-1] ** 0.5))
        return self.node("MatMul", self.node("Softmax", scores), values)

    def activation(self, x, shape):
        if self.pick(0, 3) == 0:
            return self.node("Clip", x, self.choose("", f32(-0.7), f32(0)), f32(1.5))
        # Sin is one that the device lacks.
        ops = "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Neg", "Abs", "Sin"
        return self.node(self.choose(*ops), x)

    def with_constant(self, x, shape):
        op = self.choose("Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "PRelu")
        sizes = self.broadcastable(shape)
        if op in ("Div", "PRelu"):
            return self.node(op, x, np.asarray(self.positive(*sizes) * self.choose(1, -1), f32))
        constant = self.normal(*self.choose(sizes, sizes, [1, *sizes]))
        return self.node(op, *self.choose((x, constant), (constant, x)))

    def with_tensor(self, x, shape):
        y = self.other(
            lambda s: all(a == b or 1 in (a, b) for a, b in zip(s[::-1], shape[::-1], strict=False))
        )
        op = self.choose("Add", "Add", "Sub", "Mul", "Max", "Min")
        return self.node(op, *self.choose((x, y), (y, x)))

    def norm(self, x, shape):
        form = self.pick(0, 3)
        if form == 0:
            return self.node("Softmax", x, axis=self.axis(shape))
        # Over a few values, a norm magnifies any error without bound.
        if form == 1 and shape[-1] >= 6:
            sizes = shape[self.choose(-1, self.axis(shape)) :]
            factors = self.positive(*sizes), self.normal(*sizes)
            return self.node("LayerNormalization", x, *factors, axis=-len(sizes), epsilon=0.1)
        if len(shape) < 3:
            return None
        factors = self.normal(shape[1]), self.normal(shape[1])
        if form == 2 and math.prod(shape[2:]) >= 6:
            return self.node("InstanceNormalization", x, *factors, epsilon=0.1)
        statistics = self.normal(shape[1], deviation=0.3), self.positive(shape[1])
        return self.node("BatchNormalization", x, *factors, *statistics)

    def reduce(self, x, shape):
        axes = {self.pick(0, len(shape) - 1) for _ in range(2)}
        op = self.choose("ReduceMean", "ReduceMean", "ReduceMax", "ReduceSum")
        return self.node(op, x, ints(*axes), keepdims=self.pick(0, 1))

    def transpose(self, x, shape):
        return self.node("Transpose", x, perm=self.rng.permutation(len(shape)).tolist())

    def reshape(self, x, shape):
        axis, form = self.pick(0, len(shape) - 1), self.pick(0, 3)
        if form == 0:
            return self.node("Flatten", x, axis=axis)
        if form == 1:
            return self.node("Squeeze" if shape[axis] == 1 else "Unsqueeze", x, ints(axis))
        if form == 2:
            return self.node("Reshape", x, ints(*[0] * axis, -1, *shape[axis + 2 :]))
        part = self.choose(*(n for n in range(1, 9) if shape[axis] % n == 0))
        return self.node("Reshape", x, ints(*[0] * axis, part, -1, *shape[axis + 1 :]))

    def concat(self, x, shape):
        axis = self.pick(0, len(shape) - 1)

        def fits(s):
            return len(s) == len(shape) and np.array_equal(*np.delete([s, shape], axis, 1))

        constant = self.normal(*shape[:axis], 2, *shape[axis + 1 :])
        parts = [x, self.other(fits), *self.choose([], [], [self.other(fits)], [constant])]
        return self.node("Concat", *parts[:: self.choose(1, -1)], axis=axis)

    def select(self, x, shape):
        axis, form = self.axis(shape), self.pick(0, 2)
        if form == 0:
            indices = self.rng.integers(-shape[axis], shape[axis], self.choose((), (3,), (2, 2)))
            return self.node("Gather", x, indices, axis=axis)
        if form == 1 and shape[axis] > 1:
            halves = self.graph.node_with_outputs("Split", 2, x, axis=axis, num_outputs=2)
            return self.choose(*halves)
        step = self.choose(1, 1, 2, -1)
        start = self.pick(0, shape[axis] - 1)
        return self.node("Slice", x, ints(start), ints(999 * step), ints(axis), ints(step))

    def enlarge(self, x, shape):
        form = self.pick(0, 3)
        if form == 0:
            return self.node("Tile", x, ints(*(self.choose(1, 1, 2) for _ in shape)))
        if form == 1:
            return self.node(
                "Expand", x, ints(*(self.choose(1, 3) if n == 1 else 1 for n in shape))
            )
        if form == 2 and len(shape) == 4:
            scales = np.array([1, 1, self.choose(1, 2, 1.5), self.choose(2, 3)], f32)
            return self.node("Resize", x, "", scales, mode=self.choose("nearest", "linear"))
        pads = ints(*(self.pick(0, min(size - 1, self.choose(0, 2))) for size in shape * 2))
        mode = self.choose("constant", "constant", "reflect", "edge")
        return self.node("Pad", x, pads, self.choose("", f32(-0.6), f32(2)), mode=mode)

    def shuffle(self, x, shape):
        if len(shape) == 4 and shape[1] % 4 == 0:
            return self.node("DepthToSpace", x, blocksize=2, mode=self.choose("DCR", "CRD"))
        if len(shape) == 4 and shape[2] % 2 == shape[3] % 2 == 0:
            return self.node("SpaceToDepth", x, blocksize=2)
        return None

    def upsample(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        kernel = [self.pick(1, 3) for _ in shape[2:]]
        weights = self.normal(shape[1], self.size(), *kernel, deviation=shape[1] ** -0.5)
        bias = self.choose("", self.normal(weights.shape[1]))
        strides = [self.pick(1, 2) for _ in kernel]
        return self.node("ConvTranspose", x, weights, bias, strides=strides)

    def spelled_out(self, x, shape):
        """Patterns that the passes know, and near misses of them."""
        n, axes, form = self.node, ints(self.choose(-1, self.axis(shape))), self.pick(0, 4)
        y = self.choose(x, x, self.other(lambda s: s == shape))
        if form == 0:
            return n("Mul", y, n("Sigmoid", n("Mul", x, f32(self.choose(1, 1.702, -1)))))
        if form == 1:
            gate = n("Clip", n("Add", x, f32(self.choose(3, 3, 2))), f32(0), f32(6))
            return n("Div", n("Mul", y, gate), f32(self.choose(6, 6, 5)))
        if form == 2:
            powers = n("Exp", n("Sub", x, n("ReduceMax", y, axes)))
            return n("Div", powers, n("ReduceSum", powers, self.choose(axes, axes, ints(0))))
        if form == 3:
            return n("Where", n("Greater", x, f32(0)), x, n("Mul", x, f32(self.choose(0, 0.1, 2))))
        centred = self.choose(x, n("Sub", x, n("ReduceMean", y, axes)))
        variance = n("ReduceMean", n("Pow", centred, f32(2)), self.choose(axes, axes, ints(-1)))
        return n("Div", centred, n("Sqrt", n("Add", variance, f32(0.2))))

    def measured(self, x, shape):
        """Sizes that the graph works out for itself."""
        n, y = self.node, self.other(lambda s: len(s) == len(shape))
        if math.prod(self.shapes[y]) == math.prod(shape) and self.pick(0, 1):
            return n("Reshape", x, n("Shape", y))
        if len(shape) == 4:
            sizes = n("Concat", n("Shape", x, end=2), n("Shape", y, start=2), axis=0)
            return n("Resize", x, "", "", sizes, mode=self.choose("nearest", "linear"))
        return n("Slice", x, ints(*[0] * len(shape)), n("Shape", y))

    def keep(self, name):
        """Only tensors with a signal, whose SNR means something."""
        (value,) = run_onnxruntime(self.graph.model(name), self.feed)
        if 8 <= value.size <= MAX_ELEMENTS and value.ndim <= MAX_RANK and 0.1 < value.std() < 10:
            self.shapes[name] = list(value.shape)
        return name in self.shapes

    def build(self, steps=STEPS):
        kinds = [self.conv, self.product, self.activation, self.with_constant, self.with_tensor] * 2
        kinds += [self.pool, self.attention, self.norm, self.reduce, self.transpose, self.reshape]
        kinds += [self.concat, self.select, self.enlarge, self.shuffle, self.upsample]
        kinds += [self.spelled_out, self.measured]
        while len(self.shapes) <= steps:
            nodes, names = len(self.graph.nodes), list(self.shapes)
            x = self.choose(*names[-1:] * 3, self.choose(*names))
            result = self.choose(*kinds)(x, self.shapes[x])
            if not result or not self.keep(result):
                del self.graph.nodes[nodes:]
        read = {name for node in self.graph.nodes for name in node.input}
        outputs = [
            name for name in list(self.shapes)[1:] if name not in read or not self.pick(0, 7)
        ]
        return self.graph.model(*outputs), self.feed
