# SPDX-License-Identifier: MIT
"""Times single operators and small patterns beside ONNX Runtime, on one thread."""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench.peer import turn_telemetry_off
from tests.bench.tables import pair, print_head, print_row
from tests.support.command import Accel
from tests.support.graphs import Graph

COUNT = 1 << 18
RUNS = 20


def fed(g, dtype, *shape, low=-100, high=100):
    name = g.input(f"x{len(g.feed)}", shape, dtype)
    g.feed[name] = g.rng.uniform(0 if dtype == np.uint8 else low, high, shape).astype(dtype)
    return name


def elementwise(op, dtype, operands=1):
    return lambda g: g.node(op, *(fed(g, dtype, COUNT, low=1, high=50) for _ in range(operands)))


def attention(g, heads, tokens):
    queries, values = g.data(1, heads, tokens, 64), g.data(1, heads, tokens, 64)
    keys = g.Transpose(g.data(1, heads, tokens, 64), perm=[0, 1, 3, 2])
    return g.MatMul(g.Softmax(g.Mul(g.MatMul(queries, keys), 0.125), axis=-1), values)


def dynamically_quantised(g, op, shape, weights, **attributes):
    """As ONNX Runtime's quantize_dynamic() writes a layer."""
    x, scale, zero = g.node_with_outputs("DynamicQuantizeLinear", 3, g.data(*shape))
    dtype, middle = (np.uint8, 120) if op == "ConvInteger" else (np.int8, 0)
    weights = (g.rng.integers(-100, 100, weights) + middle).astype(dtype)
    sums = g.node(op, x, weights, zero, dtype(middle), **attributes)
    return g.Mul(g.Cast(sums, to=1), g.Mul(scale, 0.01))


def suppression(g):
    boxes = g.Mul(fed(g, np.float32, 1, 2000, 4, low=0.2, high=1), [640.0, 640.0, 90.0, 90.0])
    scores = fed(g, np.float32, 1, 20, 2000, low=0, high=1)
    return g.NonMaxSuppression(boxes, scores, [200], [0.5], [0.8], center_point_box=1)


CASES = {
    "attention, 12 heads of 197 tokens": partial(attention, heads=12, tokens=197),
    "attention, 4 heads of 1,600 tokens": partial(attention, heads=4, tokens=1600),
    "Sin": elementwise("Sin", np.float32),
    "Cos": elementwise("Cos", np.float32),
    "Add, int32": elementwise("Add", np.int32, 2),
    "Mul, int64": elementwise("Mul", np.int64, 2),
    "Add, uint8": elementwise("Add", np.uint8, 2),
    "Less, int32": elementwise("Less", np.int32, 2),
    "Abs, int32": elementwise("Abs", np.int32),
    "Clip, int64": lambda g: g.Clip(fed(g, np.int64, COUNT), 0, 50),
    "Where, int64": lambda g: g.Where(*(fed(g, t, COUNT) for t in (np.bool_, np.int64, np.int64))),
    "Cast, uint8 to float": lambda g: g.Cast(fed(g, np.uint8, COUNT), to=1),
    "Mul, float64": elementwise("Mul", np.float64, 2),
    "Sqrt, float64": elementwise("Sqrt", np.float64),
    "Exp, float64": elementwise("Exp", np.float64),
    "MatMulInteger, 197 x 768 x 3,072": lambda g: dynamically_quantised(
        g, "MatMulInteger", (1, 197, 768), (768, 3072)
    ),
    "MatMulInteger, 1 x 768 x 3,072": lambda g: dynamically_quantised(
        g, "MatMulInteger", (1, 1, 768), (768, 3072)
    ),
    "ConvInteger, 3x3 on 128 x 28 x 28": lambda g: dynamically_quantised(
        g, "ConvInteger", (1, 128, 28, 28), (128, 128, 3, 3), pads=[1] * 4
    ),
    "ConvInteger, depthwise on 144 x 56 x 56": lambda g: dynamically_quantised(
        g, "ConvInteger", (1, 144, 56, 56), (144, 1, 3, 3), pads=[1] * 4, group=144
    ),
    "NonMaxSuppression, 20 classes of 2,000": suppression,
    "TopK, 100 of 262,144": lambda g: g.node_with_outputs(
        "TopK", 2, g.data(COUNT), np.int64([100])
    )[1],
    "GridSample, 32 x 80 x 80": lambda g: g.GridSample(
        g.data(1, 32, 80, 80), fed(g, np.float32, 1, 80, 80, 2, low=-1.1, high=1.1)
    ),
}


def main():
    turn_telemetry_off()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    print_head("Operators: ours / ONNX Runtime, the shortest of 20 runs", "case", "ms", "ratio")
    for name, build in CASES.items():
        if not all(word in name for word in sys.argv[1:]):
            continue
        g = Graph()
        model = g.model(build(g))
        with tempfile.TemporaryDirectory() as folder:
            accel = Accel(Path(folder), timeout=None)
            arguments = "--json", "--threads=1", f"--runs={RUNS}", *accel.input_options(g.feed)
            ours = json.loads(accel("bench", accel.save(model), *arguments).stdout)["min_ms"]
        run = partial(
            onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, g.feed
        )
        peer = min(timeit.repeat(run, number=1, repeat=RUNS)) * 1e3
        print_row(name, pair(ours, peer), f"{ours / peer:.2f}")


if __name__ == "__main__":
    main()
