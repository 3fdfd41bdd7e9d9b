# SPDX-License-Identifier: MIT
"""Compiles trained networks, and prints their modelled cycles beside those of release 0.1.0."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tests.accuracy.measure import accel_results, reference_results, worst_snr
from tests.bench.networks import exported
from tests.support.command import TARGETS, Accel, Feed
from tests.support.shared import SHARED, SharedModel, photos
from tests.workloads.report import WORKLOADS, picture_folders

CALIBRATION_PHOTOS = 32
# The release's Mcycles on each target, by this program. The geometric mean is taken over these ten.
TEN = {
    "squeezenet-fp16": (0.430, 2.641),
    "mobilenetv2-qdq": (0.796, 3.890),
    "ssd-mobilenetv2-fpnlite-qdq": (0.720, 3.670),
    "ultraface-rfb-320": (0.497, 0.975),
    "yunet-n-dynamic": (0.527, 1.875),
    "yolox-nano": (1.430, 5.861),
    "ppocrv3-det": (10.211, 32.185),
    "ppocr-rec-en-lstm": (0.701, 2.915),
    "fastestdet": (1.829, 3.557),
    "lyt-net": (16.530, 43.644),
}
# Likewise where known, by the path in the folder of exported models.
EXPORTED = {
    "trained/mobilenetv2": (0.462, 2.367),
    "trained/mobilenetv3": (0.739, 3.435),
    "trained/efficientnet-b0": (1.252, 5.943),
    "trained/convnext-tiny": (5.90,),
    "trained/vit-base": (64.6,),
    "trained/dinov2-small": (11.5,),
    "trained/detr-resnet50": (62.8,),
    "resnet50": (2.634, 17.384),
}
SEEDED = {
    "deeplabv3": (23.3,),
    "monodepth": (0.76,),
    "flax-classifier": (20.5,),
    "picodet-layout": (45.4,),
    "latex-ocr": (8.3,),
}
# These take pixels from -1 to 1, not ImageNet's normalisation.
SYMMETRIC = {"vit-base"}
HEADER = """\
| network | Mcycles, odpu-2048 | gain | MACs in use | Mcycles, odpu-256 | gain | SNR, dB |
|---|---|---|---|---|---|---|"""


@dataclass
class Network:
    name: str
    path: Path
    released: Sequence[float]
    # Describes the inputs. The seeded workloads have none: `make workloads` measures their SNR.
    model: SharedModel | None = None

    def feeds(self, calibration: bool) -> list[Feed]:
        assert self.model
        if "text" in self.model.entry.get("task", ""):
            paths = photos("documents")[0 if calibration else 1 :: 2]
        else:
            paths = (
                photos("coco/train2017")[:CALIBRATION_PHOTOS] if calibration else photos("scenes")
            )
        return [self.model.feed(path, Image.Resampling.BICUBIC) for path in paths]


def find_networks(exports: Path) -> Iterator[Network]:
    for folder in SHARED / "models", SHARED / "field/models":
        index = json.loads((folder / "index.json").read_text())
        for name, released in TEN.items():
            if name in index:
                yield Network(
                    name, folder / f"{name}.onnx", released, SharedModel(name, index[name])
                )
    for stem, released in EXPORTED.items():
        if (path := exports / f"{stem}.onnx").exists():
            model = exported(path).model
            if path.stem in SYMMETRIC:
                model.entry["preprocessing"] |= {"mean": [127.5], "std": [127.5]}
            yield Network(path.stem, path, released, model)
    for name, released in SEEDED.items():
        if (path := exports / WORKLOADS[name].file).exists():
            yield Network(name, path, released)


def compile_network(accel: Accel, network: Network) -> Path:
    if not network.model:
        workload = WORKLOADS[network.name]
        part = ["--outputs", workload.outputs] if workload.outputs else []
        calibration, _ = picture_folders(accel, workload.pictures)
        return accel.compile(network.path, calibration, *workload.options, *part)
    model = network.model
    recipe = model.entry["preprocessing"]
    options = [f"--{key}={','.join(map(str, recipe[key]))}" for key in ("mean", "std")]
    options += ["--bgr"] if recipe["color"] == "BGR" else []
    quantised = "DequantizeLinear" in model.entry.get("ops", {})
    feeds = None if quantised else network.feeds(calibration=True)
    return accel.compile(network.path, feeds, *model.shape_options(), *options)


def snr_cell(accel: Accel, network: Network, compiled: Path) -> str:
    """The worst output, against ONNX Runtime."""
    if not network.model:
        return ""
    feeds = network.feeds(calibration=False)
    expected = reference_results(network.path, feeds)
    return f"{worst_snr(expected, accel_results(accel, compiled, feeds)):.1f}"


def measure(accel: Accel, network: Network, arguments: argparse.Namespace) -> list[float]:
    """Prints a row, and returns the gain on each target for which the release's figure is known."""
    kept = arguments.keep and arguments.keep.resolve() / f"{network.name}.accel"
    compiled = kept if arguments.reuse and kept.exists() else compile_network(accel, network)
    if kept and compiled != kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        compiled = shutil.move(compiled, kept)
    facts = [accel.inspect(compiled, f"--device=sim:{target}") for target in TARGETS]
    large, small = (fact["cycles"] / 1e6 for fact in facts)
    gains = [old / new for old, new in zip(network.released, (large, small), strict=False)]
    cells = [
        network.name,
        f"{large:.3f}",
        f"{gains[0]:.2f}",
        f"{facts[0]['device_macs'] / 2048 / facts[0]['cycles']:.0%}",
        f"{small:.3f}",
        f"{gains[1]:.2f}" if gains[1:] else "",
        "" if arguments.no_snr else snr_cell(accel, network, compiled),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return gains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder of exported models")
    parser.add_argument("names", nargs="*", help="only these networks; 'ten' stands for the ten")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the compiled files here")
    parser.add_argument("--reuse", action="store_true", help="compile only what --keep lacks")
    parser.add_argument("--no-snr", action="store_true", help="run nothing")
    arguments = parser.parse_intermixed_args()
    if arguments.reuse and not arguments.keep:
        parser.error("--reuse needs --keep")
    if not SHARED.is_dir():
        sys.exit("This needs the models and photos in ../shared.")
    networks = {network.name: network for network in find_networks(arguments.models.resolve())}
    names = [n for name in arguments.names for n in (TEN if name == "ten" else [name])]
    if unknown := [name for name in names if name not in networks]:
        parser.error(f"{unknown[0]} is unknown or not exported; there are: {', '.join(networks)}")

    print(HEADER, flush=True)
    gains = {}
    for name in names or networks:
        with tempfile.TemporaryDirectory() as scratch:
            gains[name] = measure(Accel(Path(scratch), timeout=None), networks[name], arguments)
    if set(TEN) <= set(gains):
        print("\nThe gain over release 0.1.0, in the geometric mean of the ten:")
        for index, target in enumerate(TARGETS):
            print(f"- {target}: {statistics.geometric_mean(gains[n][index] for n in TEN):.2f}")


if __name__ == "__main__":
    main()
