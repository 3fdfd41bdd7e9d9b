# SPDX-License-Identifier: MIT
"""The small networks of which a release records files. Each takes "x", of any batch."""

import numpy as np

from tests.support.graphs import Graph

SHAPE = (3, 8, 8)

# Those that compiler/graph/integer.h defines, and the moves that the passes leave on the device.
INTEGER_OPERATORS = {
    *("ToDevice", "QConv", "QDepthwise", "QMatMul", "QPool", "QElement"),
    *("QNorm", "QSoftmax", "QAttention"),
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split", "Slice"),
    *("Pad", "Resize", "DepthToSpace", "SpaceToDepth", "Expand", "Tile", "Gather"),
}


def start():
    g = Graph(opset=21)
    return g, g.conv(g.input("x", ["batch", *SHAPE]), 3, 8)


def weights(g, *shape):
    return g.random(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


def windows():
    """Convolutions, pools and each function of QElement."""
    g, x = start()
    x = g.HardSwish(x)
    depthwise = g.Conv(x, weights(g, 8, 1, 3, 3), group=8, dilations=[2, 2], pads=[2] * 4)
    gate = g.Sigmoid(g.GlobalAveragePool(depthwise))
    residual = g.Add(g.Mul(depthwise, gate), x)
    small = g.MaxPool(residual, kernel_shape=[2, 2], strides=[2, 2])
    mean = g.AveragePool(residual, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    grouped = g.Conv(x, weights(g, 8, 4, 3, 3), group=2, strides=[2, 2], pads=[1, 1, 0, 0])
    results = [
        g.Relu(g.Add(g.Conv(small, weights(g, 8, 8, 1, 1)), mean)),
        g.Max(small, grouped),
        g.Min(mean, grouped),
        g.GlobalMaxPool(grouped),
        g.ConvTranspose(mean, weights(g, 8, 8, 3, 3), strides=[2, 2]),
        g.ConvTranspose(mean, weights(g, 8, 1, 2, 2), strides=[2, 2], group=8),
    ]
    # An output always has 16 bits, so each result passes through one more layer.
    return g.model(*(g.Conv(each, weights(g, 2, 8, 1, 1)) for each in results))


def tokens():
    """Norms, products of two activations, softmax and attention."""
    g, x = start()
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.InstanceNormalization(x, weights(g, 8), weights(g, 8))
    grouped = g.GroupNormalization(x, weights(g, 8), weights(g, 8), num_groups=2)
    x = g.Transpose(g.Reshape(x, [0, 8, 16]), perm=[0, 2, 1])
    x = g.LayerNormalization(x, weights(g, 8), weights(g, 8))
    query, key, value = (g.MatMul(x, weights(g, 8, 8)) for _ in range(3))
    keys = g.Transpose(key, perm=[0, 2, 1])
    attended = g.MatMul(g.Softmax(g.Mul(g.MatMul(query, keys), 0.25)), value)
    similar = g.MatMul(attended, keys)
    mean_square = g.ReduceMean(g.Mul(value, value), [-1])
    return g.model(
        grouped,
        attended,
        g.MatMul(similar, value),
        g.MatMul(g.Softmax(g.Mul(similar, 0.25)), weights(g, 16, 4)),
        g.Mul(g.Div(value, g.Sqrt(g.Add(mean_square, 1e-5))), weights(g, 8)),
    )


def moves():
    """Each move stands between two layers, which keeps it on the device."""
    g, x = start()
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    halves = g.node_with_outputs("Split", 2, x, axis=1, num_outputs=2)
    pooled = g.GlobalAveragePool(x)
    images = [
        (g.Concat(halves[1], x, halves[0], axis=1), 16),
        (g.Slice(x, [1, 3], [4, 0], [2, 3], [2, -1]), 8),
        (g.Pad(x, [0, 0, 1, 0, 0, 0, 0, 2], np.float32(0.5)), 8),
        (g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"), 8),
        (g.Resize(x, "", [1, 1, 1.5, 2], mode="linear"), 8),
        (g.Resize(x, "", [1, 1, 2, 1.5], mode="nearest"), 8),
        (g.DepthToSpace(x, blocksize=2), 2),
        (g.SpaceToDepth(x, blocksize=2), 32),
        (g.Expand(pooled, [1, 1, 2, 3]), 8),
        (g.Tile(x, [1, 1, 2, 1]), 8),
        (g.Gather(x, [3, 0, 0], axis=2), 8),
    ]
    rows = [
        (g.Flatten(x), 128),
        (g.Unsqueeze(g.MatMul(g.Squeeze(pooled, [2, 3]), weights(g, 8, 8)), [1]), 8),
        (g.Transpose(g.Reshape(x, [0, 4, 32]), perm=[0, 2, 1]), 4),
    ]
    return g.model(
        *(g.Conv(each, weights(g, 2, depth, 1, 1)) for each, depth in images),
        *(g.MatMul(each, weights(g, depth, 2)) for each, depth in rows),
    )


def free_sizes():
    """The moves that become a Reshape unless the height and the width are open."""
    g = Graph(opset=21)
    x = g.conv(g.input("x", ["batch", 3, "height", "width"]), 3, 8)
    raised = g.Unsqueeze(g.Transpose(x, perm=[0, 2, 3, 1]), [1])
    lowered = g.Squeeze(g.Relu(g.MatMul(raised, weights(g, 8, 8))), [1])
    return g.model(g.MatMul(lowered, weights(g, 8, 2)), g.Sigmoid(g.Flatten(x, axis=2)))


def mixed():
    """Two partitions around a float node, whose sums of two values no order of work can change."""
    g, x = start()
    return g.model(g.conv(g.CumSum(g.conv(x, 8, 2), 1), 2, 2))


def quantised():
    """A model that came with its own scales."""
    g = Graph(opset=21)

    def rounded(x, scale, zero_point):
        return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero_point), scale, zero_point)

    x = rounded(g.input("x", ["batch", *SHAPE]), 0.03, np.uint8(120))
    kernel = g.DequantizeLinear(g.rng.integers(0, 256, (8, 3, 3, 3), np.uint8), 0.002, np.uint8(90))
    x = rounded(g.Conv(x, kernel), 0.04, np.int8(-5))
    return g.model(rounded(g.Tanh(x), 2.0**-15, np.int16(0)))


def detector():
    """Its output has the shape of YOLOv8's for two classes."""
    g, x = start()
    return g.model(g.Reshape(g.Sigmoid(g.conv(x, 8, 6)), [0, 6, 64]))
