# SPDX-License-Identifier: MIT
"""A small graph for each gradient rule, and for each path through one."""

from collections.abc import Callable
from itertools import product

import numpy as np

from tests.support.graphs import Graph


class Draw(Graph):
    """Draws the same numbers in either precision. Every float input is differentiated by."""

    def __init__(self, dtype):
        super().__init__(opset=24, seed=1)
        self.dtype = dtype

    def __getattr__(self, op):
        def typed(value):
            return self.dtype(value) if isinstance(value, float) else value

        add = super().__getattr__(op)
        return lambda *inputs, **attributes: add(*map(typed, inputs), **attributes)

    def given(self, values):
        name = f"x{len(self.feed)}"
        self.feed[name] = np.asarray(values, np.float32).astype(self.dtype)
        return self.input(name, self.feed[name].shape, self.dtype)

    def x(self, *shape):
        return self.given(2 * self.random(*shape))

    def between(self, low, high, *shape):
        return self.given(self.rng.uniform(low, high, shape))

    def fixed(self, *shape):
        return self.random(*shape).astype(self.dtype)

    def indices(self, size, *shape):
        return self.rng.integers(size, size=shape)


CASES: dict[str, Callable[[Draw], str]] = {}


def case(name, build):
    assert name not in CASES
    CASES[name] = build


def simple(op, *shapes, then=(), **attributes):
    """The operator on random inputs of these shapes, and then on constants."""
    words = [op, *("x".join(map(str, shape)) or "scalar" for shape in shapes), *map(str, then)]
    name = " ".join(words + [f"{key}={value}" for key, value in attributes.items()])
    case(name, lambda g: getattr(g, op)(*(g.x(*shape) for shape in shapes), *then, **attributes))


def scales(*values):
    return np.array(values, np.float32)


# Functions of one element.
for op in (
    *("Abs", "Neg", "Exp", "Erf", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "Elu", "Selu", "Celu"),
    *("HardSigmoid", "HardSwish", "Swish", "Gelu", "Mish", "Softplus", "Softsign", "Sin", "Cos"),
    *("Atan", "Sinh", "Cosh", "Asinh", "ThresholdedRelu", "Shrink", "Identity"),
):
    simple(op, (3, 37))
for op in "LeakyRelu", "Elu", "Celu", "Swish", "HardSigmoid":
    simple(op, (50,), alpha=0.375)
simple("LeakyRelu", (50,), alpha=-0.5)
simple("Gelu", (50,), approximate="tanh")
simple("Clip", (50,), then=(-1.0, 2.0))
simple("Clip", (50,), then=("", 1.0))
case("Clip by variables", lambda g: g.Clip(g.x(50), g.given(-1), g.given(0.5)))
for op, low, high in (
    *((op, 0.2, 3) for op in ("Log", "Sqrt", "Reciprocal")),
    *((op, -0.9, 0.9) for op in ("Tan", "Asin", "Acos", "Atanh")),
    ("Acosh", 1.2, 3),
):
    case(op, lambda g, op=op, low=low, high=high: getattr(g, op)(g.between(low, high, 40)))
for op in "Floor", "Ceil", "Round", "Sign", "Hardmax":
    case(op, lambda g, op=op: g.Mul(x := g.x(4, 9), getattr(g, op)(x)))
case("Cast", lambda g: g.CastLike(g.Exp(g.Cast(x := g.x(20), to=11)), x))

# Arithmetic, with each kind of broadcast.
for op, shapes in product(
    ("Add", "Sub", "Mul", "Max", "Min"),
    (((2, 3, 5), (2, 3, 5)), ((2, 3, 19), (19,)), ((2, 1, 5), (4, 1)), ((), (3, 4))),
):
    simple(op, *shapes)
simple("Mul", (2, 70, 9, 70), (2, 1, 1, 70))
simple("Add", (700, 83), (83,))
simple("PRelu", (2, 5, 4, 4), (5, 1, 1))
case("Div", lambda g: g.Div(g.x(3, 1, 5), g.between(0.5, 2, 4, 5)))
case("Pow", lambda g: g.Pow(g.between(0.5, 2, 3, 5), g.x(5)))
simple("Pow", (30,), then=(2.0,))
simple("Pow", (30,), then=(3,))
case("Where", lambda g: g.Where(g.random(3, 5) > 0, g.x(2, 3, 5), g.x(5)))
case("a square", lambda g: g.Mul(x := g.x(20), x))
simple("Sum", (3, 4), (4,), (3, 1))

# Moves.
simple("Reshape", (2, 3, 4), then=([4, -1],))
simple("Flatten", (2, 3, 4))
simple("Squeeze", (2, 1, 4), then=([1],))
simple("Unsqueeze", (2, 4), then=([1, 3],))
simple("Transpose", (2, 3, 4, 5), perm=[2, 0, 3, 1])
simple("Concat", (2, 3, 4), (2, 1, 4), (2, 2, 4), axis=-2)
case(
    "Split",
    lambda g: g.Mul(*g.node_with_outputs("Split", 3, g.x(2, 9), axis=1, num_outputs=3)[::2]),
)
simple("Slice", (5, 6, 7), then=([1, -4], [4, 99], [0, 2]))
simple("Slice", (5, 6, 7), then=([4, 1, 1], [-9, 3, 7], [0, 1, 2], [-2, 1, 3]))
for mode in "constant", "reflect", "edge", "wrap":
    simple("Pad", (2, 3, 5, 6), then=([0, 1, 2, 3, 0, 0, 1, 2],), mode=mode)
case("Pad with a variable", lambda g: g.Pad(g.x(3, 4), [1, 2, 0, 1], g.x()))
simple("Expand", (3, 1), then=([2, 3, 4],))
simple("Tile", (2, 3, 4), then=([2, 1, 3],))
simple("DepthToSpace", (2, 12, 2, 3), blocksize=2)
simple("DepthToSpace", (2, 12, 2, 3), blocksize=2, mode="CRD")
simple("SpaceToDepth", (2, 3, 4, 6), blocksize=2)

# Indexing. Indices repeat.
simple("Gather", (3, 4, 5), then=([[0, -1], [3, 0]],), axis=1)
simple("Gather", (3, 4), then=(1,))
case("GatherElements", lambda g: g.GatherElements(g.x(3, 4), g.indices(4, 3, 6), axis=1))
case("GatherND", lambda g: g.GatherND(g.x(3, 3, 4), g.indices(3, 7, 2)))
case("ScatterND", lambda g: g.ScatterND(g.x(4, 3), [[2], [0]], g.x(2, 3)))
case(
    "ScatterElements",
    lambda g: g.ScatterElements(g.x(3, 4), g.indices(4, 3, 5), g.x(3, 5), axis=1, reduction="add"),
)
case("TopK", lambda g: g.node_with_outputs("TopK", 2, g.x(3, 9), np.array([4]))[0])
simple("Trilu", (2, 4, 5), then=(1,), upper=0)

# Reductions.
for op in "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp":
    simple(f"Reduce{op}", (2, 3, 4), then=([0, 2],), keepdims=0)
    simple(f"Reduce{op}", (2, 3, 9), then=([1],))
simple("ReduceMean", (3, 4))
case("ReduceLogSum", lambda g: g.ReduceLogSum(g.between(0.2, 2, 3, 4), [1]))
case("ReduceProd of zeroes", lambda g: g.ReduceProd(g.given([[2, 0, 3], [0, 0, 5]]), [1]))
simple("CumSum", (3, 5), then=(1,), exclusive=1)
simple("CumSum", (3, 5), then=(0,), reverse=1)

# Products.
for flip_a, flip_b in product((0, 1), (0, 1)):
    a, b = (5, 7)[:: 1 - 2 * flip_a], (7, 19)[:: 1 - 2 * flip_b]
    simple("Gemm", a, b, (19,), transA=flip_a, transB=flip_b)
simple("Gemm", (5, 7), (7, 3), (5, 1), alpha=0.5, beta=2.0)
simple("Gemm", (300, 70), (300, 90), transA=1)
for shapes in (
    *(((2, 3, 4), (4, 5)), ((2, 1, 3, 4), (3, 4, 5)), ((3, 4), (2, 4, 5))),
    *(((4,), (2, 4, 5)), ((2, 3, 4), (4,)), ((4,), (4,)), ((600, 100), (100, 70))),
):
    simple("MatMul", *shapes)
simple("Einsum", (2, 3, 4), (2, 5, 4), equation="bqd,bkd->bqk")
HEADS = (2, 4, 3, 8), (2, 4, 5, 8), (2, 4, 5, 6)
simple("Attention", *HEADS)
simple("Attention", *HEADS, (3, 5), softcap=2.0)
simple("Attention", *HEADS, is_causal=1)
simple("Attention", *HEADS, then=(np.tri(3, 5, -1, bool),))
simple("Attention", (2, 3, 32), (2, 5, 16), (2, 5, 12), q_num_heads=4, kv_num_heads=2)

# Convolutions.
simple("Conv", (2, 3, 9, 8), (5, 3, 3, 3), (5,), pads=[1] * 4)
simple("Conv", (2, 3, 17, 16), (20, 3, 7, 7), pads=[3] * 4, strides=[2, 2])
simple("Conv", (2, 70, 14, 13), (33, 70, 3, 3), pads=[1] * 4)
simple("Conv", (3, 40, 22, 21), (40, 40, 3, 3), pads=[0, 2, 1, 0])
simple("Conv", (2, 40, 15, 16), (48, 40, 3, 3), pads=[2] * 4, dilations=[2, 2])
simple("Conv", (1, 150, 4, 4), (200, 150, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2])
simple("Conv", (2, 600, 3, 3), (7, 600, 1, 1), (7,))
simple("Conv", (2, 5, 20, 20), (9, 5, 1, 1))
simple("Conv", (2, 4, 8, 9), (6, 4, 1, 1), strides=[2, 3])
simple("Conv", (1, 4, 9, 9), (6, 2, 2, 3), group=2, dilations=[3, 2], pads=[5, 0, 1, 6])
simple("Conv", (2, 19, 14, 13), (19, 1, 3, 3), (19,), group=19, pads=[1] * 4)
simple("Conv", (2, 70, 9, 8), (70, 1, 5, 5), group=70, pads=[2] * 4, strides=[2, 2])
simple("Conv", (1, 3, 6, 6), (6, 1, 3, 3), group=3)
simple("Conv", (2, 3, 11), (4, 3, 4), strides=[3], pads=[2, 1])
simple("Conv", (2, 2, 4, 5, 6), (3, 2, 2, 3, 3), pads=[1] * 6, strides=[2, 1, 2])
simple("ConvTranspose", (2, 3, 4, 3), (3, 2, 3, 3), (2,), strides=[2, 2], pads=[1, 0, 0, 1])
simple("ConvTranspose", (1, 2, 3, 3), (2, 3, 2, 2), strides=[3, 3], output_padding=[2, 1])
simple("ConvTranspose", (2, 40, 12, 12), (40, 36, 3, 3), pads=[1, 0, 1, 2])
simple("ConvTranspose", (1, 2, 4, 4), (2, 3, 3, 3), dilations=[2, 1], pads=[0, 3, 1, 0])
simple("ConvTranspose", (1, 3, 4, 3), (3, 1, 4, 4), strides=[2, 2], pads=[1] * 4, group=3)

# Pools.
for op in "MaxPool", "AveragePool":
    simple(op, (2, 19, 7, 6), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    simple(op, (1, 2, 7, 8), kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
    simple(op, (2, 2, 9), kernel_shape=[3], dilations=[2])
    simple(op, (1, 2, 4, 4, 5), kernel_shape=[2, 2, 3], strides=[1, 2, 1])
simple("AveragePool", (1, 2, 5, 5), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
simple("LpPool", (1, 2, 5, 5), kernel_shape=[2, 3], p=3)
simple("GlobalAveragePool", (2, 5, 3, 4))
simple("GlobalMaxPool", (2, 5, 3, 4))

# Sampling.
for mode in "nearest", "linear", "cubic":
    simple("Resize", (1, 2, 4, 5), then=("", scales(1, 1, 2, 1.5)), mode=mode)
simple("Resize", (1, 1, 8, 7), then=("", "", [1, 1, 3, 4]), mode="linear", antialias=1)
simple(
    "Resize",
    (1, 2, 3, 3),
    then=("", "", [1, 2, 5, 7]),
    mode="linear",
    coordinate_transformation_mode="align_corners",
)
for mode, padding, corners in product(
    ("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)
):
    settings = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    case(
        f"GridSample {mode} {padding} {corners}",
        lambda g, s=settings: g.GridSample(g.x(2, 2, 4, 5), g.between(-1.7, 1.7, 2, 2, 3, 2), **s),
    )
case("GridSample 3D", lambda g: g.GridSample(g.x(1, 2, 3, 4, 5), g.between(-1, 1, 1, 2, 2, 2, 3)))
simple("AffineGrid", (2, 2, 3), then=([2, 1, 3, 4],))

# Norms.
for op, axis in product(("Softmax", "LogSoftmax"), (1, -1)):
    simple(op, (2, 5, 19), axis=axis)
simple("LpNormalization", (3, 7), p=2)
case("LpNormalization p=1", lambda g: g.LpNormalization(g.between(0.1, 2, 3, 7), p=1))
simple("LayerNormalization", (2, 3, 37), (37,), (37,))
simple("LayerNormalization", (2, 3, 5), (3, 5), axis=1)
simple("RMSNormalization", (2, 3, 37), (37,))
simple("GroupNormalization", (2, 12, 30, 25), (12,), (12,), num_groups=3, stash_type=11)
simple("InstanceNormalization", (2, 19, 4, 5), (19,), (19,))
simple("LRN", (6, 6, 2, 2), size=4, alpha=0.5)


def batch_norm(g, shape, statistics, outputs=1):
    size = shape[1]
    inputs = g.x(*shape), g.x(size), g.x(size), *statistics(size)
    mode = int(outputs > 1)
    return g.node_with_outputs("BatchNormalization", outputs, *inputs, training_mode=mode)


def frozen(g):
    return lambda size: (g.fixed(size), np.abs(g.fixed(size)) + g.dtype(0.5))


for shape in (3, 19, 20, 11), (1, 5, 3, 3), (7, 4):
    case(f"frozen batch norm {shape}", lambda g, s=shape: batch_norm(g, s, frozen(g))[0])
    case(f"batch norm {shape}", lambda g, s=shape: batch_norm(g, s, frozen(g), 3)[0])
case("running statistics", lambda g: g.Mul(*batch_norm(g, (3, 5, 2, 2), frozen(g), 3)[1:]))
case(
    "batch norm by its statistics",
    lambda g: batch_norm(g, (2, 3, 4, 4), lambda n: (g.x(n), g.between(0.5, 2, n)))[0],
)

# Losses.
for op, reduction in product(
    ("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"), ("none", "sum", "mean")
):
    simple(op, (4, 5), then=([0, 4, 2, 2],), reduction=reduction)
    case(
        f"{op} {reduction}, weighted",
        lambda g, op=op, reduction=reduction: getattr(g, op)(
            g.x(2, 4, 3, 3),
            g.indices(4, 2, 3, 3),
            np.abs(g.fixed(4)),
            reduction=reduction,
            ignore_index=1,
        ),
    )


# Whole blocks, which the passes rearrange before any rule sees them.
def block(build):
    case(build.__name__, build)


def small(g, *shape):
    return g.given(g.random(*shape) / np.sqrt(np.prod(shape[1:])))


def normed_conv(g, x, inputs, outputs, side, **attributes):
    weights = small(g, outputs, inputs, side, side)
    x = g.Conv(x, weights, pads=[side // 2] * 4, **attributes)
    inputs = x, g.x(outputs), g.x(outputs), *frozen(g)(outputs)
    return g.node_with_outputs("BatchNormalization", 3, *inputs, training_mode=1)[0]


@block
def residual_block(g):
    x = g.x(2, 5, 6, 6)
    y = normed_conv(g, g.Relu(normed_conv(g, x, 5, 9, 3, strides=[2, 2])), 9, 9, 3)
    return g.Relu(g.Add(y, normed_conv(g, x, 5, 9, 1, strides=[2, 2])))


@block
def inverted_residual(g):
    x = g.x(2, 4, 6, 6)
    y = g.Clip(normed_conv(g, x, 4, 12, 1), 0.0, 6.0)
    y = g.HardSwish(normed_conv(g, y, 1, 12, 3, group=12))
    y = g.Mul(y, g.HardSigmoid(g.Conv(g.GlobalAveragePool(y), small(g, 12, 12, 1, 1))))
    return g.Add(x, normed_conv(g, y, 12, 4, 1))


@block
def vision_transformer(g):
    x = g.Conv(g.x(2, 3, 4, 4), small(g, 8, 3, 2, 2), strides=[2, 2])
    x = g.Transpose(g.Reshape(x, [2, 8, 4]), perm=[0, 2, 1])
    x = g.Add(g.Concat(g.Expand(g.x(1, 1, 8), [2, 1, 8]), x, axis=1), g.x(5, 8))
    heads = g.MatMul(g.LayerNormalization(x, g.between(0.5, 1, 8), g.x(8)), small(g, 8, 24))
    heads = g.Transpose(g.Reshape(heads, [2, 5, 3, 2, 4]), perm=[2, 0, 3, 1, 4])
    query, key, value = (g.Gather(heads, index) for index in range(3))
    scores = g.Softmax(g.Mul(g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2])), 0.5))
    x = g.Add(x, g.Reshape(g.Transpose(g.MatMul(scores, value), perm=[0, 2, 1, 3]), [2, 5, 8]))
    x = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)
    return g.Gather(x, 0, axis=1)


@block
def spelled_out_norm(g):
    x = g.Sub(x := g.x(2, 3, 20), g.ReduceMean(x, [-1]))
    x = g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), 1e-5)))
    return g.Add(g.Mul(x, g.x(20)), g.x(20))


def dissimilarity(g, a, b):
    """From SSIM, over windows of 3 x 3."""

    def mean(x):
        return g.AveragePool(g.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"), kernel_shape=[3, 3])

    def covariance(x, y):
        return g.Sub(mean(g.Mul(x, y)), g.Mul(mean(x), mean(y)))

    def likeness(product, constant):
        squares = g.Add(g.Add(product(a, a), product(b, b)), constant)
        return g.Div(g.Add(g.Mul(product(a, b), 2.0), constant), squares)

    ssim = g.Mul(likeness(lambda x, y: g.Mul(mean(x), mean(y)), 1e-4), likeness(covariance, 9e-4))
    return g.Clip(g.Div(g.Sub(1.0, ssim), 2.0), 0.0, 1.0)


def roughness(g, disparity, image, axis):
    def steps(x):
        return g.Abs(g.Sub(g.Slice(x, [1], [99], [axis]), g.Slice(x, [0], [-1], [axis])))

    return g.ReduceMean(g.Mul(steps(disparity), g.Exp(g.Neg(g.ReduceMean(steps(image), [1])))))


@block
def monodepth2_loss(g):
    """Each neighbouring frame is warped by a depth map and a pose, and the better match counts."""
    image = g.between(0, 1, 1, 3, 6, 8)
    disparity = g.Resize(g.Sigmoid(g.x(1, 1, 3, 4)), "", scales(1, 1, 2, 2), mode="linear")
    rays = np.stack([*np.meshgrid(np.linspace(-1, 1, 8), np.linspace(-1, 1, 6)), np.ones((6, 8))])
    points = g.Div(rays.astype(g.dtype).reshape(3, 48), g.Reshape(g.Add(disparity, 0.1), [1, 48]))
    errors = []
    for _ in range(2):
        seen = g.Add(
            g.MatMul(g.given(np.eye(3) + g.random(3, 3) / 20), points), g.between(0, 0.2, 3, 1)
        )
        grid = g.Transpose(g.Div(g.Slice(seen, [0], [2]), g.Slice(seen, [2], [3])), perm=[1, 0])
        frame = g.between(0, 1, 1, 3, 6, 8)
        warped = g.GridSample(frame, g.Reshape(grid, [1, 6, 8, 2]), padding_mode="border")
        distance = g.Mul(g.Abs(g.Sub(warped, image)), 0.15)
        errors.append(
            g.ReduceMean(g.Add(g.Mul(dissimilarity(g, warped, image), 0.85), distance), [1])
        )
    disparity = g.Div(disparity, g.ReduceMean(disparity, [2, 3]))
    best = g.ReduceMean(g.ReduceMin(g.Concat(*errors, axis=1), [1]))
    return g.Sum(best, *(roughness(g, disparity, image, axis) for axis in (2, 3)))
