# SPDX-License-Identifier: MIT
"""Fashion-MNIST (Zalando Research) from Debian's package, and the small CNN trained on it."""

import gzip
from pathlib import Path
from typing import Literal

import numpy as np

from tools.models.builder import Array

DATASET = Path("/usr/share/datasets/fashion-mnist")
# "image" is Nx1x28x28, a pixel divided by 255. "logits" is Nx10.
MODEL = Path(__file__).with_name("fashion.onnx")
LABELS = [
    "T-shirt",
    "trousers",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
]


def load(part: Literal["train", "t10k"], count: int = -1) -> tuple[Array, Array]:
    """The first images, as Nx28x28 bytes, and their classes."""

    def read(name: str, header: int, size: int) -> Array:
        with gzip.open(DATASET / f"{part}-{name}-ubyte.gz") as file:
            file.seek(header)
            return np.frombuffer(file.read(max(count * size, -1)), np.uint8)

    return read("images-idx3", 16, 28 * 28).reshape(-1, 28, 28), read("labels-idx1", 8, 1)


def as_input(images: Array) -> Array:
    return images[:, np.newaxis].astype(np.float32) / 255
