# SPDX-License-Identifier: MIT
"""Compiles two networks and runs them on the software device, showing each command."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from tools.models import fashion, photos, resnet
from tools.models.hub import HubError, download

RESNET = "timm/resnet18.a1_in1k"
# timm's own files have no class names.
CLASS_NAMES = ("microsoft/resnet-50", "config.json")


class Demo:
    def __init__(self, command: Path, folder: Path) -> None:
        self.command = command
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def accel(self, *arguments: object) -> None:
        words = [str(word) for word in (self.command, *arguments)]
        print(f"\n$ {shlex.join(words)}", flush=True)
        if subprocess.run(words, check=False).returncode:
            sys.exit(1)

    def show(self, model: Path, options: list[object], picture: Path, labels: list[str]) -> None:
        compiled = self.folder / f"{model.stem}.accel"
        label_file = self.folder / f"{model.stem}-labels.txt"
        label_file.write_text("\n".join(labels) + "\n", encoding="utf-8")
        self.accel("compile", model, "-o", compiled, *options)
        self.accel("run", compiled, picture, "--labels", label_file, "--device", "sim")
        self.accel("inspect", compiled)

    def small_network(self) -> None:
        images, classes = fashion.load("t10k", 1)
        print(f"\n1. A small bundled CNN. The right answer is: {fashion.LABELS[classes[0]]}.")
        calibration, picture = self.folder / "clothes.npy", self.folder / "garment.png"
        np.save(calibration, fashion.as_input(fashion.load("train", 64)[0]))
        Image.fromarray(images[0]).save(picture)
        model = Path(shutil.copy(fashion.MODEL, self.folder))
        self.show(model, ["--calibrate", calibration, "--std", 255], picture, fashion.LABELS)

    def resnet(self) -> None:
        print(f"\n2. {RESNET} from Hugging Face (47 MB), on a photo of an espresso.", flush=True)
        model, calibration = self.folder / "resnet18.onnx", self.folder / "photos"
        onnx.save(resnet.export(RESNET), model)
        names = json.loads(download(*CLASS_NAMES).read_text(encoding="utf-8"))["id2label"]
        labels = [names[str(index)].partition(",")[0] for index in range(len(names))]
        calibration.mkdir(exist_ok=True)
        for name in photos.CALIBRATION:
            shutil.copy(photos.path(name), calibration)
        picture = Path(shutil.copy(photos.path(photos.HELD_OUT), self.folder))
        options = ["--calibrate", calibration, *photos.IMAGENET_OPTIONS, "--resize", "crop"]
        self.show(model, options, picture, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the accel command")
    parser.add_argument("folder", type=Path, help="where the models and pictures go")
    arguments = parser.parse_args()
    demo = Demo(arguments.command, arguments.folder)
    demo.small_network()
    try:
        demo.resnet()
    except HubError as error:
        print(f"{error}\nThe demo stops after its first part.", file=sys.stderr)


if __name__ == "__main__":
    main()
