# SPDX-License-Identifier: MIT
"""The figures of docs/fine-tuning.md. It runs in the frameworks' environment."""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from PIL import Image
from torch import nn

from tests.support.command import ROOT, Accel
from tools.models import fashion

PHOTOS = ROOT.parent / "shared/images/ants-and-bees"
THREADS = 2
BATCH = 100
RATE = 0.004
STEPS_A_ROW = 150


def teach_ants_and_bees(accel, model):
    def top1(path):
        return json.loads(accel("eval", path, "--data", PHOTOS / "val", "--json").stdout)["top1"]

    print(f"\n| {model.stem}, options | seconds | top-1 on `val` | once compiled |")
    print("|---|---:|---:|---:|")
    for options in ([], ["--device=sim"]):
        start = time.monotonic()
        accel("train", model, "--data", PHOTOS, "-o", "photos.onnx", "--threads", THREADS, *options)
        seconds = time.monotonic() - start
        accel("compile", "photos.onnx", "-o", "photos.accel", "--calibrate", PHOTOS / "train")
        scores = f"{top1('photos.onnx'):.1%} | {top1('photos.accel'):.1%}"
        print(f"| {' '.join(options) or 'none'} | {seconds:.1f} | {scores} |", flush=True)


def demo_network():
    torch.manual_seed(0)
    stages = [
        layer
        for inputs, outputs in [(1, 16), (16, 32)]
        for layer in (nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    ]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(7 * 7 * 32, 10))


def with_weights_of(network):
    model = onnx.load(fashion.MODEL)
    for tensor, weights in zip(model.graph.initializer, network.parameters(), strict=True):
        tensor.CopyFrom(numpy_helper.from_array(weights.detach().numpy(), tensor.name))
    return model


def write_folders(folder, part):
    """Gives the inputs and the classes, in the order in which the command finds them."""
    images, classes = fashion.load(part)
    order = np.argsort(classes, kind="stable")
    for number in range(10):
        (folder / str(number)).mkdir(parents=True)
    for index in order:
        Image.fromarray(images[index]).save(folder / f"{classes[index]}/{index:05}.bmp")
    return torch.tensor(fashion.as_input(images[order])), torch.tensor(classes[order]).long()


def our_order(count, epoch):
    """The shuffle of libaccel/api/train/epochs.c, for the seed 0."""
    bits = np.uint64(epoch << 32) + np.arange(1, count + 1, dtype="u8") * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    order = []
    for index, uniform in enumerate(((bits ^ bits >> 31) >> 11) * 2.0**-53):
        order.append(index)
        other = int(uniform * (index + 1))
        order[index], order[other] = order[other], index
    return torch.tensor(order)


def train_in_pytorch(network, images, classes, epochs):
    batches = [b for epoch in range(epochs) for b in our_order(len(images), epoch).split(BATCH)]
    optimiser = torch.optim.Adam(network.parameters())
    peak, end = math.ceil(len(batches) * 0.1), len(batches) + 1
    losses = []
    for step, batch in enumerate(batches, 1):
        optimiser.param_groups[0]["lr"] = RATE * min(step / peak, (end - step) / (end - peak))
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(network(images[batch]), classes[batch])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return np.array(losses)


def follow_pytorch(accel, epochs):
    network = demo_network()
    training = write_folders(accel.folder / "data/train", "train")
    images, classes = write_folders(accel.folder / "data/val", "t10k")
    options = ["--all", "--keep-last-layer", "--std=255", "--json", "--threads", THREADS]
    options += ["--epochs", epochs, "--batch", BATCH, "--rate", RATE]
    start = time.monotonic()
    printed = accel("train", with_weights_of(network), "--data=data", "-o", "cnn.onnx", *options)
    between = time.monotonic()
    reports = [json.loads(line) for line in printed.stdout.splitlines()]
    ours = np.concatenate([report["batch_losses"] for report in reports])
    theirs = train_in_pytorch(network, *training, epochs)
    end = time.monotonic()

    print("\n| steps | our mean loss | PyTorch's |\n|---|---:|---:|")
    for first in range(0, len(ours), STEPS_A_ROW):
        rows = slice(first, first + STEPS_A_ROW)
        means = f"{ours[rows].mean():.4f} | {theirs[rows].mean():.4f}"
        print(f"| {first + 1} to {rows.stop} | {means} |")
    errors = np.abs(ours - theirs)
    print(f"\nA step's loss differs by {errors[:50].max():.1e} at most in the first 50,")
    print(f"and by {errors.mean():.4f} on average over all.")
    with torch.no_grad():
        guesses = torch.cat([network(part).argmax(1) for part in images.split(BATCH)])
    our_score = reports[-1]["validation_accuracy"]
    their_score = (guesses == classes).double().mean()
    print(f"The test set: ours {our_score:.2%}, PyTorch's {their_score:.2%}")
    print(f"Our whole command took {between - start:.1f} s, PyTorch's steps {end - between:.1f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="classifiers to teach ants and bees")
    parser.add_argument("--epochs", type=int, default=2, help="on Fashion-MNIST; 0 skips it")
    arguments = parser.parse_args()
    torch.set_num_threads(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        accel = Accel(Path(folder), timeout=None)
        if not PHOTOS.is_dir():
            print("Skipping ants and bees: ../shared is missing.")
        for model in arguments.models if PHOTOS.is_dir() else []:
            teach_ants_and_bees(accel, model.resolve())
        if arguments.epochs:
            follow_pytorch(accel, arguments.epochs)


if __name__ == "__main__":
    main()
