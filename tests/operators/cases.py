# SPDX-License-Identifier: MIT
"""Random nodes of each operator, with the shapes and attributes that ONNX's own cases lack."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tools.models.builder import Array, GraphBuilder

MOVED_TYPES = [np.uint8, np.int32, np.int64, np.float32, np.float64]
ARITHMETIC_TYPES = [np.int32, np.int64, np.float32, np.float64]


class Draw:
    """Adds nodes on random inputs to one graph, and keeps those inputs and the outputs."""

    def __init__(self, rng: np.random.Generator, constant_parameters: bool) -> None:
        self.rng = rng
        self.constant_parameters = constant_parameters
        self.graph = GraphBuilder(opset=21)
        self.feed: dict[str, Array] = {}
        self.outputs: list[str] = []

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices: Any) -> Any:
        return choices[self.integer(0, len(choices) - 1)]

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        """Now and then large enough for several threads."""
        shape = [self.integer(1, 6) for _ in range(self.integer(least_rank, most_rank))]
        if shape and self.integer(0, 3) == 0:
            shape[self.axis(shape)] *= max(self.pick(300, 90000) // int(np.prod(shape)), 1)
        return shape

    def axis(self, shape: list[int]) -> int:
        return self.integer(-len(shape), len(shape) - 1)

    def axes(self, shape: list[int]) -> list[int]:
        return [int(a) for a in self.rng.permutation(len(shape))[: self.integer(1, len(shape))]]

    def broadcast(self, shape: list[int]) -> list[int]:
        return [self.pick(1, size, size) for size in shape[self.integer(0, len(shape)) :]]

    def input(self, value: Any) -> str:
        name = f"input_{len(self.feed)}"
        array = self.feed[name] = np.asarray(value)
        return self.graph.input(name, array.shape, array.dtype)

    def data(self, shape: list[int], dtype: Any = np.float32, spread: float = 1) -> str:
        if np.issubdtype(dtype, np.floating):
            return self.input((self.rng.standard_normal(shape) * spread).astype(dtype))
        return self.input(self.rng.integers(-9, 10, shape).astype(dtype))

    def parameter(self, value: Any, dtype: Any = np.int64) -> str:
        array = np.asarray(value, dtype)
        return self.graph.constant(array) if self.constant_parameters else self.input(array)

    def node(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> None:
        self.outputs += self.graph.node_with_outputs(op, outputs, *inputs, **attributes)


CASES: dict[str, Callable[[Draw], None]] = {}


def case(function: Callable[[Draw], None]) -> Callable[[Draw], None]:
    CASES[function.__name__] = function
    return function


@case
def arithmetic(draw: Draw) -> None:
    shape, dtype = draw.shape(0), draw.pick(*ARITHMETIC_TYPES)
    op = draw.pick("Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "GreaterOrEqual")
    draw.node(op, draw.data(draw.broadcast(shape), dtype), draw.data(draw.broadcast(shape), dtype))


@case
def division(draw: Draw) -> None:
    shape, dtype = draw.shape(), draw.pick(np.int32, np.int64)
    divisors = draw.parameter(draw.rng.choice([-7, -1, 1, 2, 5], draw.broadcast(shape)), dtype)
    op, attributes = draw.pick(("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1}))
    draw.node(op, draw.data(shape, dtype), divisors, **attributes)


@case
def where(draw: Draw) -> None:
    shape, dtype = draw.shape(0), draw.pick(*MOVED_TYPES)
    condition = draw.input(np.asarray(draw.rng.random(draw.broadcast(shape)) < 0.5))
    draw.node("Where", condition, *(draw.data(draw.broadcast(shape), dtype) for _ in range(2)))


@case
def cast(draw: Draw) -> None:
    dtype = draw.pick(*MOVED_TYPES, np.int8, np.uint16, np.uint32, np.float16, np.bool_)
    values = np.abs(draw.rng.standard_normal(draw.shape()) * 20).astype(dtype)
    draw.node("Cast", draw.input(values), to=draw.pick(1, 2, 3, 4, 5, 6, 7, 9, 11, 12, 13))


@case
def quantisation(draw: Draw) -> None:
    shape, dtype = draw.shape(2), draw.pick(np.uint8, np.int8, np.int16)
    axis, block = draw.axis(shape), draw.pick(0, 0, 2)
    grid = list(shape) if block else draw.pick([], [shape[axis]])
    if block:
        grid[axis] = -(-shape[axis] // block)
    if np.prod(grid) == 1:
        grid, block = [], 0
    scale = draw.parameter(2.0 ** draw.rng.integers(-8, -3, grid), np.float32)
    zero = draw.parameter(draw.rng.integers(0, 100, grid), dtype)
    draw.node("QuantizeLinear", draw.data(shape), scale, zero, axis=axis, block_size=block)
    draw.node("DequantizeLinear", draw.data(shape, dtype), scale, zero, axis=axis, block_size=block)


@case
def reductions(draw: Draw) -> None:
    shape = draw.shape(1, 5)
    op = draw.pick("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    dtype = draw.pick(*ARITHMETIC_TYPES) if op in ("Sum", "Max", "Min") else np.float32
    axes = draw.parameter(draw.axes(shape))
    draw.node(f"Reduce{op}", draw.data(shape, dtype), axes, keepdims=draw.integer(0, 1))


@case
def running_sums(draw: Draw) -> None:
    shape, flags = draw.shape(), {name: draw.integer(0, 1) for name in ("exclusive", "reverse")}
    x = draw.data(shape, draw.pick(*ARITHMETIC_TYPES))
    draw.node("CumSum", x, draw.parameter(draw.axis(shape)), **flags)


@case
def extremes(draw: Draw) -> None:
    shape = draw.shape()
    x, axis = draw.data(shape, draw.pick(np.float32, np.int32)), draw.axis(shape)
    draw.node(draw.pick("ArgMax", "ArgMin"), x, axis=axis, select_last_index=draw.pick(0, 0, 1))
    k = draw.parameter([draw.integer(1, min(shape[axis], 300))])
    draw.node("TopK", x, k, outputs=2, axis=axis, largest=draw.integer(0, 1))


@case
def slices(draw: Draw) -> None:
    shape = draw.shape()
    axes = draw.axes(shape)
    bounds = [[draw.integer(-shape[a] - 2, shape[a] + 2) for a in axes] for _ in range(2)]
    steps = [draw.pick(1, 1, 2, 3, -1, -2) for _ in axes]
    x = draw.data(shape, draw.pick(*MOVED_TYPES))
    draw.node("Slice", x, *map(draw.parameter, [*bounds, axes, steps]))


@case
def pads(draw: Draw) -> None:
    shape, mode = draw.shape(), draw.pick("constant", "reflect", "edge", "wrap")
    dtype = draw.pick(*MOVED_TYPES)
    least = -1 if mode in ("constant", "edge") else 0
    sizes = [draw.integer(least if size > 2 else 0, min(size - 1, 3)) for size in shape * 2]
    value = draw.parameter(7, dtype)
    draw.node("Pad", draw.data(shape, dtype), draw.parameter(sizes), value, mode=mode)


@case
def joints(draw: Draw) -> None:
    shape, dtype = draw.shape(), draw.pick(*MOVED_TYPES)
    axis = draw.axis(shape) % len(shape)
    sizes = [draw.integer(0, shape[axis]) for _ in range(draw.integer(1, 4))]
    *parts, whole = ([*shape[:axis], size, *shape[axis + 1 :]] for size in [*sizes, sum(sizes)])
    draw.node("Concat", *(draw.data(part, dtype) for part in parts), axis=axis)
    x = draw.data(whole, dtype)
    draw.node("Split", x, draw.parameter(sizes), outputs=len(sizes), axis=axis)


@case
def repeats(draw: Draw) -> None:
    shape, dtype = draw.shape(), draw.pick(*MOVED_TYPES)
    draw.node("Expand", draw.data(draw.broadcast(shape), dtype), draw.parameter(shape))
    draw.node("Tile", draw.data(shape, dtype), draw.parameter([draw.pick(1, 1, 2) for _ in shape]))


@case
def blocks(draw: Draw) -> None:
    (n, c, h, w), size = (draw.integer(1, 4) for _ in range(4)), draw.integer(1, 3)
    mode = draw.pick("DCR", "CRD")
    draw.node("DepthToSpace", draw.data([n, c * size**2, h, w]), blocksize=size, mode=mode)
    draw.node("SpaceToDepth", draw.data([n, c, h * size, w * size]), blocksize=size)


@case
def indexing(draw: Draw) -> None:
    shape = draw.shape()
    x, axis = draw.data(shape, draw.pick(*MOVED_TYPES)), draw.axis(shape)

    def indices(grid: list[int], dtype: Any = np.int64) -> str:
        return draw.parameter(draw.rng.integers(-shape[axis], shape[axis], grid), dtype)

    draw.node("Gather", x, indices(draw.pick([], [3], [2, 2]), np.int32), axis=axis)
    draw.node("GatherElements", x, indices([draw.integer(1, size) for size in shape]), axis=axis)
    batch = draw.integer(0, len(shape) - 1)
    sizes = shape[batch : draw.integer(batch + 1, len(shape))]
    tuples = draw.rng.integers(0, sizes, [*shape[:batch], 3, len(sizes)])
    draw.node("GatherND", x, draw.parameter(tuples), batch_dims=batch)


@case
def scatters(draw: Draw) -> None:
    shape, reduction = draw.shape(), draw.pick("add", "mul", "max", "min")
    x, axis = draw.data(shape), draw.axis(shape)
    grid = [draw.integer(1, size) for size in shape]
    indices = draw.parameter(draw.rng.integers(0, shape[axis], grid))
    draw.node("ScatterElements", x, indices, draw.data(grid), axis=axis, reduction=reduction)
    depth = draw.integer(1, len(shape))
    tuples = draw.parameter(draw.rng.integers(0, shape[:depth], [4, depth]))
    draw.node("ScatterND", x, tuples, draw.data([4, *shape[depth:]]), reduction=reduction)


@case
def selections(draw: Draw) -> None:
    shape = [draw.integer(1, 9) for _ in range(draw.integer(1, 3))]
    x, axis = draw.input(draw.rng.integers(0, 2, shape).astype(np.float32)), draw.axis(shape)
    draw.node("NonZero", x)
    draw.node("Compress", x, draw.input(draw.rng.random(shape[axis]) < 0.5), axis=axis)
    draw.node("Unique", x, outputs=4, axis=axis, sorted=draw.integer(0, 1))


@case
def suppression(draw: Draw) -> None:
    images, boxes = draw.integer(1, 2), draw.integer(1, 200)
    corners = draw.input(draw.rng.random([images, boxes, 4], np.float32))
    limits = [draw.parameter([value], np.float32) for value in draw.rng.random(2)]
    scores, most = draw.data([images, 3, boxes]), draw.parameter([draw.integer(1, 50)])
    centred = draw.integer(0, 1)
    draw.node("NonMaxSuppression", corners, scores, most, *limits, center_point_box=centred)


@case
def sampling(draw: Draw) -> None:
    image = draw.data([2, 3, draw.integer(2, 9), draw.integer(2, 9)])
    draw.node(
        "GridSample",
        image,
        draw.data([2, 4, 5, 2]),
        mode=draw.pick("linear", "nearest", "cubic"),
        padding_mode=draw.pick("zeros", "border", "reflection"),
        align_corners=draw.integer(0, 1),
    )
    regions = np.sort(draw.rng.random([5, 2, 2], np.float32) * 20 - 2, axis=1).reshape(5, 4)
    draw.node(
        "RoiAlign",
        image,
        draw.input(regions),
        draw.parameter(draw.rng.integers(0, 2, 5)),
        output_height=draw.integer(1, 4),
        output_width=3,
        spatial_scale=0.5,
        sampling_ratio=draw.integer(0, 2),
        coordinate_transformation_mode=draw.pick("half_pixel", "output_half_pixel"),
    )


def window(draw: Draw) -> dict[str, list[int]]:
    return {
        "kernel_shape": [draw.integer(2, 3) for _ in range(2)],
        "strides": [draw.integer(1, 3) for _ in range(2)],
        "pads": [draw.integer(0, 1) for _ in range(4)],
    }


@case
def rare_windows(draw: Draw) -> None:
    x = draw.data([2, draw.integer(1, 9), draw.integer(3, 9), draw.integer(3, 9)])
    draw.node("MaxPool", x, outputs=2, storage_order=draw.integer(0, 1), **window(draw))
    draw.node("LpPool", x, p=draw.integer(1, 3), **window(draw))
    draw.node("LRN", x, size=draw.pick(1, 3, 5), alpha=0.3, beta=draw.pick(0.75, 0.6))


@case
def integer_products(draw: Draw) -> None:
    groups, depth, attributes = draw.integer(1, 2), draw.integer(1, 20), window(draw)
    zeros = [draw.parameter(draw.integer(0, 255), np.uint8) for _ in range(2)]
    x = draw.data([2, groups * depth, 5, 6], np.uint8)
    weights = draw.data([groups * 3, depth, *attributes["kernel_shape"]], np.uint8)
    draw.node("ConvInteger", x, weights, *zeros, group=groups, **attributes)
    a = draw.data([*draw.broadcast([2, 3]), 4, depth], np.uint8)
    b = draw.data([*draw.broadcast([2, 3]), depth, 5], np.uint8)
    draw.node("MatMulInteger", a, b, *zeros)


@case
def recurrent(draw: Draw) -> None:
    op, gates = draw.pick(("GRU", 3), ("RNN", 1))
    direction, count = draw.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    hidden, inputs = draw.integer(1, 70), draw.integer(1, 20)
    shapes = ([gates * hidden, inputs], [gates * hidden, hidden], [2 * gates * hidden])
    weights = [draw.parameter(draw.rng.normal(0, 0.2, [count, *s]), np.float32) for s in shapes]
    lengths = draw.parameter(draw.rng.integers(1, 6, 3), np.int32)
    attributes = {"linear_before_reset": draw.integer(0, 1)} if op == "GRU" else {}
    x, state = draw.data([5, 3, inputs]), draw.data([count, 3, hidden])
    attributes |= {"hidden_size": hidden, "direction": direction}
    draw.node(op, x, *weights, lengths, state, outputs=2, **attributes)


@case
def attention(draw: Draw) -> None:
    draw.graph.opset = 23
    heads, sharing, size = draw.integer(1, 2), draw.integer(1, 2), draw.integer(1, 70)
    queries, keys = draw.integer(1, 110), draw.integer(1, 150)
    q, k = draw.data([2, heads * sharing, queries, size]), draw.data([2, heads, keys, size])
    v = draw.data([2, heads, keys, draw.integer(1, 70)])
    mask = [draw.data([queries, keys]) for _ in range(draw.integer(0, 1))]
    draw.node("Attention", q, k, v, *mask, is_causal=draw.integer(0, 1))


@case
def einsum(draw: Draw) -> None:
    equation = draw.pick("bhid,bhjd->bhij", "ij,jk,kl->li", "iij->j", "ab,cb", "bi,bi->", "ij->ji")
    sizes = {letter: draw.integer(1, 5) for letter in equation}
    terms = equation.split("->")[0].split(",")
    draw.node("Einsum", *(draw.data([sizes[c] for c in term]) for term in terms), equation=equation)
