# SPDX-License-Identifier: MIT
"""The models and inputs under /data in a guest, with what the host's software device gave."""

import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.command import Accel
from tools.models import fashion
from tools.models.builder import GraphBuilder

EXTRA_MODELS = [Path(name).resolve() for name in os.environ.get("ODPU_MODELS", "").split()]
# One of the sizes of the vivid camera. It takes several tiles on odpu-256.
HEIGHT, WIDTH = 180, 320
PICTURES = 8


def frame_model(rng, channels_last=False, wide=False):
    """Every pixel bears on the output."""
    graph = GraphBuilder(opset=21)
    x = graph.input("x", [1, HEIGHT, WIDTH, 3] if channels_last else [1, 3, HEIGHT, WIDTH])
    if channels_last:
        x = graph.node("Transpose", x, perm=[0, 3, 1, 2])
    if wide:
        step = np.float32(1 / 4096), np.int16(0)
        x = graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *step), *step)
    weights = rng.normal(size=(4, 3, 4, 4)).astype(np.float32)
    return graph.model(graph.node("Conv", x, weights, strides=[4, 4]))


def model_with_cpu_node(rng):
    graph = GraphBuilder()
    weights = rng.normal(size=(2, 8, 8, 3, 3)).astype(np.float32)
    first = graph.node("Conv", graph.input("x", [1, 8, 16, 16]), weights[0], pads=[1] * 4)
    summed = graph.node("CumSum", first, np.int64(3))
    return graph.model(
        graph.node("Add", graph.node("Conv", summed, weights[1], pads=[1] * 4), first)
    )


def write(folder: Path) -> Path:
    """Returns the folder to copy. The outputs for NAME.accel are in NAME.expected."""
    rng = np.random.default_rng(0)
    files = folder / "files"
    (files / "pictures").mkdir(parents=True)
    accel = Accel(folder)

    def add(name, compiled, *inputs):
        shutil.copy(compiled, files / f"{name}.accel")
        if inputs:
            accel("run", compiled, *inputs, "--device=sim", f"--out-dir={files / name}.expected")

    images, _ = fashion.load("t10k", 32)
    np.save(files / "batch.npy", fashion.as_input(images))
    for index in range(PICTURES):
        Image.fromarray(images[index]).save(files / f"pictures/{index}.png")
    compiled = accel.compile(fashion.MODEL, files / "batch.npy", "--std=255")
    add("fashion", compiled, f"--input=image={files}/batch.npy")
    add("stream", compiled, *sorted(files.glob("pictures/*")))

    np.save(files / "mixed.npy", rng.normal(size=(1, 8, 16, 16)).astype(np.float32))
    compiled = accel.compile(model_with_cpu_node(rng), files / "mixed.npy")
    assert accel.inspect(compiled)["device_partitions"] == 2
    add("mixed", compiled, f"--input=x={files}/mixed.npy")

    noise = files / "noise.png"
    Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)).save(noise)
    options = ["--mean=124,116,104", "--std=58,47,66"]
    add("frame", accel.compile(frame_model(rng), noise, *options))
    add("frame-bgr", accel.compile(frame_model(rng, channels_last=True), noise, *options, "--bgr"))
    add("frame-wide", accel.compile(frame_model(rng, wide=True), noise, *options))
    for index, path in enumerate(EXTRA_MODELS):
        add(f"extra{index}", path, noise)
    return files
