# SPDX-License-Identifier: MIT
"""Trains the small CNN of the demo and the tests, in NumPy. Activations are NHWC here."""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from tools.models import fashion
from tools.models.builder import Array, GraphBuilder

EPOCHS = 3
BATCH = 100
PEAK_RATE = 0.004


class Dense:
    """The last row of the weights is the bias. It is trained by Adam."""

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int) -> None:
        self.weights = rng.normal(0, (2 / inputs) ** 0.5, (inputs + 1, outputs)).astype(np.float32)
        self.weights[-1] = 0
        self.mean, self.square = np.zeros_like(self.weights), np.zeros_like(self.weights)
        self.steps = 0

    def forward(self, x: Array) -> Array:
        self.x = x
        return np.asarray(x @ self.weights[:-1] + self.weights[-1])

    def backward(self, dy: Array, rate: float) -> Array:
        dx = np.asarray(dy @ self.weights[:-1].T)
        gradient = np.vstack([self.x.T @ dy, dy.sum(0)])
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient**2 - self.square)
        spread = np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-8
        self.weights -= rate * self.mean / (1 - 0.9**self.steps) / spread
        return dx


class Stage:
    """A padded 3x3 convolution, ReLU and a 2x2 max pool."""

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int) -> None:
        self.dense = Dense(rng, 9 * inputs, outputs)

    def forward(self, x: Array) -> Array:
        batch, size = x.shape[:2]
        padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        patches = sliding_window_view(padded, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3)
        y = self.dense.forward(patches.reshape(batch * size * size, -1))
        y = y.reshape(batch, size // 2, 2, size // 2, 2, -1)
        best = y.max((2, 4), keepdims=True)
        self.winners = (y == best) & (y > 0)
        return np.asarray(np.maximum(best[:, :, 0, :, 0], 0))

    def backward(self, dy: Array, rate: float) -> Array:
        batch, size = dy.shape[0], dy.shape[1] * 2
        dy = self.winners * dy[:, :, np.newaxis, :, np.newaxis]
        patches = self.dense.backward(dy.reshape(batch * size * size, -1), rate)
        patches = patches.reshape(batch, size, size, 3, 3, -1)
        dx = np.zeros((batch, size + 2, size + 2, patches.shape[-1]), np.float32)
        for row, column in np.ndindex(3, 3):
            dx[:, row : row + size, column : column + size] += patches[:, :, :, row, column]
        return dx[:, 1:-1, 1:-1]


class Network:
    def __init__(self, rng: np.random.Generator) -> None:
        self.stages = [Stage(rng, 1, 16), Stage(rng, 16, 32)]
        self.head = Dense(rng, 7 * 7 * 32, len(fashion.LABELS))

    def forward(self, images: Array) -> Array:
        x = fashion.as_input(images).transpose(0, 2, 3, 1)
        for stage in self.stages:
            x = stage.forward(x)
        return self.head.forward(x.reshape(len(x), -1))

    def step(self, images: Array, classes: Array, rate: float) -> None:
        logits = self.forward(images)
        dy = np.exp(logits - logits.max(1, keepdims=True))
        dy /= dy.sum(1, keepdims=True)
        dy[np.arange(len(dy)), classes] -= 1
        dy = self.head.backward(dy / len(dy), rate).reshape(-1, 7, 7, 32)
        for stage in reversed(self.stages):
            dy = stage.backward(dy, rate)

    def model(self) -> onnx.ModelProto:
        graph = GraphBuilder(name="fashion")
        x = graph.input("image", ["batch", 1, 28, 28])
        for index, stage in enumerate(self.stages, 1):
            weights, bias = stage.dense.weights[:-1], stage.dense.weights[-1]
            weights = weights.reshape(3, 3, -1, len(bias)).transpose(3, 2, 0, 1)
            x = graph.node("Conv", x, weights, bias, name=f"conv{index}", pads=[1] * 4)
            x = graph.node("Relu", x, name=f"relu{index}")
            x = graph.node("MaxPool", x, name=f"pool{index}", kernel_shape=[2, 2], strides=[2, 2])
        weights, bias = self.head.weights[:-1], self.head.weights[-1]
        weights = weights.reshape(7, 7, 32, -1).transpose(3, 2, 0, 1).reshape(len(bias), -1)
        x = graph.node("Flatten", x, name="flatten")
        return graph.model(graph.node("Gemm", x, weights, bias, name="logits", transB=1))


def main() -> None:
    rng = np.random.default_rng(0)
    network = Network(rng)
    images, classes = fashion.load("train")
    batches = np.concatenate([rng.permutation(len(images)) for _ in range(EPOCHS)])
    batches = batches.reshape(-1, BATCH)
    for step, batch in enumerate(batches):
        network.step(images[batch], classes[batch], PEAK_RATE * (1 - step / len(batches)))
    images, classes = fashion.load("t10k")
    guesses = np.concatenate([network.forward(part).argmax(1) for part in np.split(images, 100)])
    print(f"{np.mean(guesses == classes):.1%} of the test set is right")
    onnx.save(network.model(), fashion.MODEL)


if __name__ == "__main__":
    main()
