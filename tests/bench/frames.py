# SPDX-License-Identifier: MIT
"""Counts what a 1080p frame costs the host, in an arm64 guest with the real driver."""

import argparse
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tests.driver.guest import Guest
from tests.driver.image import System, build_initramfs
from tests.support.command import ALL_TARGETS, Accel
from tests.support.shared import SHARED, YOLOX_OPTIONS, photos

SIZE = 1920, 1080
HOST_HEADER = """\
| frame | converted by | set the image | run | answer | in all | to set the first | boxes |
|---|---|---|---|---|---|---|---|"""
DEVICE_HEADER = """\
| target | NV12 | YUYV | the network |
|---|---|---|---|"""


def write_frames(photo, folder):
    picture = ImageOps.fit(Image.open(photo).convert("YCbCr"), SIZE)
    luma = np.asarray(picture)[..., 0]

    def chroma(rows):
        return np.asarray(picture.reduce((2, rows)))[..., 1:].reshape(-1, SIZE[0])

    np.concatenate([luma, chroma(2)]).tofile(folder / "frame.nv12")
    np.stack([luma, chroma(1)], axis=-1).tofile(folder / "frame.yuyv")


def count(system, initramfs, target):
    """By format and converter, a row for each frame: three counts, the cycles, and the labels."""
    with closing(Guest(system, initramfs, [target], cpus=1, counts_instructions=True)) as guest:
        guest.wait()
        output = guest.run("driver-suite frame_cost", seconds=1800)
    frames = {}
    for words in map(str.split, output.splitlines()):
        if words[:1] == ["frame"]:
            frames.setdefault((words[1], words[2]), []).append([int(word) for word in words[3:]])
    return frames


def print_host_table(frames):
    print(HOST_HEADER)
    for (format, converter), (first, *later) in frames.items():
        parts = np.median([row[:3] for row in later], axis=0)
        cells = " | ".join(f"{part / 1e6:.3f}" for part in [*parts, parts.sum(), first[0]])
        same = sorted(first[4:]) == sorted(frames[format, "CPU"][0][4:])
        boxes = f"{len(first[4:])}{'' if same else ', of other classes'}"
        print(f"| {format} | {converter} | {cells} | {boxes} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel")
    parser.add_argument("targets", nargs="*", default=ALL_TARGETS)
    options = parser.parse_intermixed_args()
    if not SHARED.is_dir():
        sys.exit("The detector and the photos are in ../shared, which is missing.")
    system = System(options.kernel)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        accel, files, samples = Accel(folder), folder / "files", folder / "samples"
        files.mkdir()
        samples.mkdir()
        for photo in photos("coco/train2017")[:32]:
            shutil.copy(photo, samples)
        model = SHARED / "models/yolox-nano.onnx"
        compiled = accel.compile(model, samples, *YOLOX_OPTIONS, "--boxes=yolox")
        shutil.copy(compiled, files / "detector.accel")
        write_frames(SHARED / "images/scenes/crowd.jpg", files)
        initramfs = build_initramfs(system, folder, files)
        counts = {target: count(system, initramfs, target) for target in options.targets}

        print(f"Millions of the host's instructions for each frame, with {options.targets[0]}:\n")
        print_host_table(counts[options.targets[0]])
        print(f"\nMillions of the device's cycles, modelled:\n\n{DEVICE_HEADER}")
        for target, frames in counts.items():
            cycles = [frames[format, "device"][0][3] for format in ("NV12", "YUYV")]
            cycles.append(accel.inspect(compiled, f"--device=sim:{target}")["cycles"])
            print(f"| `{target}` | {' | '.join(f'{each / 1e6:.2f}' for each in cycles)} |")


if __name__ == "__main__":
    main()
