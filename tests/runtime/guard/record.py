# SPDX-License-Identifier: MIT
"""Records the guard file of a new format version: python -m tests.runtime.guard.record VERSION

A file that has been released is never recorded again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.command import Accel
from tests.support.reference import assert_snr, run_onnxruntime
from tools.models.builder import GraphBuilder

PREPROCESSING = ["--mean", "120,125,130", "--std", "60,64,68", "--bgr", "--resize", "letterbox"]


def network(rng):
    """Every integer operator. The last output alone passes through float nodes."""
    graph = GraphBuilder(opset=18)
    node = graph.node

    def weights(*shape):
        return rng.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)

    x = graph.input("x", ["batch", 3, 8, 8])
    first = node("HardSwish", node("Conv", x, weights(8, 3, 3, 3), weights(8), pads=[1] * 4))
    depthwise = node("Conv", first, weights(8, 1, 3, 3), group=8, dilations=[2, 2], pads=[2] * 4)
    gate = node("Sigmoid", node("GlobalAveragePool", depthwise))
    residual = node("Add", node("Mul", depthwise, gate), first)
    normed = node("InstanceNormalization", residual, weights(8), weights(8))
    small = node("MaxPool", normed, kernel_shape=[2, 2], strides=[2, 2])
    grown = node("ConvTranspose", small, weights(8, 4, 2, 2), strides=[2, 2])
    resized = node("Resize", small, "", np.float32([1, 1, 2, 2]), mode="linear")
    maps = node("Concat", grown, resized, axis=1, name="maps")

    tokens = node("Transpose", node("Reshape", small, np.array([0, 8, 16])), perm=[0, 2, 1])
    tokens = node("LayerNormalization", tokens, weights(8), weights(8))
    query, key, value = (node("MatMul", tokens, weights(8, 8)) for _ in range(3))
    keys = node("Transpose", key, perm=[0, 2, 1])
    scores = node("Mul", node("MatMul", query, keys), np.float32(0.125))
    attended = node("MatMul", node("Softmax", scores), value)
    similar = node("Mul", node("MatMul", attended, keys), np.float32(0.125))
    shares = node("MatMul", node("Softmax", similar), weights(16, 4), name="shares")
    totals = node("Tanh", node("CumSum", shares, np.int64(2)), name="totals")
    return graph.model(maps, shares, totals)


def main():
    rng = np.random.default_rng(0)
    model = network(rng)
    samples = [{"x": rng.standard_normal((1, 3, 8, 8), np.float32)} for _ in range(16)]
    feed = {"x": np.concatenate([sample["x"] for sample in samples[:2]])}
    stem = Path(__file__).with_name(f"version-{sys.argv[1]}")
    with tempfile.TemporaryDirectory() as folder:
        accel = Accel(Path(folder))
        compiled = accel.compile(model, samples, *PREPROCESSING)
        maps, shares, totals = outputs = accel.run(compiled, feed, "--device", "reference")
        assert_snr(run_onnxruntime(model, feed), outputs, 20)
        shutil.copy(compiled, stem.with_suffix(".accel"))
    np.savez_compressed(stem, x=feed["x"], maps=maps, shares=shares, totals=totals)


if __name__ == "__main__":
    main()
