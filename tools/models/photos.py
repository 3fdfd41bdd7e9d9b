# SPDX-License-Identifier: MIT
"""Real photos, from among those that come with scikit-image."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from tools.models.builder import Array

CALIBRATION = [
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coins.png",
    "grass.png",
    "motorcycle_left.png",
    "rocket.jpg",
]
HELD_OUT = "coffee.png"

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
IMAGENET_OPTIONS = [
    "--mean",
    ",".join(map(str, IMAGENET_MEAN)),
    "--std",
    ",".join(map(str, IMAGENET_STD)),
]


def path(name: str) -> Path:
    return Path(str(files("skimage") / "data" / name))


def batch(names: Sequence[str], size: int) -> Array:
    """NHWC, stretched to a square and normalised as for ImageNet."""
    images = [Image.open(path(name)).convert("RGB").resize((size, size)) for name in names]
    return np.asarray((np.array(images) - IMAGENET_MEAN) / IMAGENET_STD, np.float32)
