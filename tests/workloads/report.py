# SPDX-License-Identifier: MIT
"""Holds the five reference workloads to their frameworks and targets, and prints the table."""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support.command import Accel
from tests.support.reference import snr
from tests.support.shared import SHARED
from tools.models.photos import IMAGENET_OPTIONS

FLOAT_SNR = 70
COMPILED_SNR = 25
ONE_THREAD = "--threads=1"
CALIBRATION_PHOTOS, UNSEEN_PHOTOS = 16, 4


@dataclass
class Workload:
    file: str
    pictures: str  # a pattern in ../shared/images
    options: Sequence[str] = ()
    # The part that is measured when compiled, if it is not the whole.
    outputs: str = ""
    wholly_on_device: bool = False
    most_megabytes: tuple[float, float] = (math.inf, math.inf)  # in float, and compiled


WORKLOADS = {
    "deeplabv3": Workload(
        "deeplabv3.onnx", "imagenet/*.jpg", IMAGENET_OPTIONS, wholly_on_device=True
    ),
    "monodepth": Workload(
        "monodepth.onnx", "imagenet/*.jpg", IMAGENET_OPTIONS, wholly_on_device=True
    ),
    "flax-classifier": Workload(
        "flax-classifier.onnx", "imagenet/*.jpg", IMAGENET_OPTIONS, most_megabytes=(600, 250)
    ),
    # The boxes and the scores before NMS.
    "picodet-layout": Workload("picodet-layout", "documents/*g", outputs="concat_1481,concat_1484"),
    # The encoder.
    "latex-ocr": Workload("latex-ocr", "documents/formula*", outputs="layer_norm_1948"),
}
HEADER = """\
| workload | float SNR, dB | compiled SNR, dB | MACs on device | partitions | Mcycles (modelled) | MB, float | MB, compiled |
|---|---|---|---|---|---|---|---|"""  # noqa: E501


def picture_folders(accel: Accel, pattern: str) -> tuple[Path, Path]:
    """One to calibrate on, and one with other pictures."""
    paths = sorted((SHARED / "images").glob(pattern))
    wanted = CALIBRATION_PHOTOS + UNSEEN_PHOTOS
    paths = paths[:: max(len(paths) // wanted, 1)][:wanted]
    folders = accel.new_path(), accel.new_path()
    for folder in folders:
        folder.mkdir()
    for index, path in enumerate(paths):
        is_unseen = index % (wanted // UNSEEN_PHOTOS) == 1
        (folders[is_unseen] / path.name).symlink_to(path)
    return folders


def measure(accel: Accel, model: Path, workload: Workload) -> list[tuple[str, bool]]:
    """Each cell of the row, and whether it meets its target."""
    example = ["--input", model.with_suffix(".input.npz"), "--greedy"]
    expected = np.load(model.with_suffix(".expected.npz")).values()
    actual = accel.run(model, {}, *example)
    float_snr = min(
        snr(e, a) if e.shape == a.shape else -math.inf
        for e, a in zip(expected, actual, strict=True)
    )

    calibration, unseen = picture_folders(accel, workload.pictures)
    part = ["--outputs", workload.outputs] if workload.outputs else []
    compiled = accel.compile(model, calibration, *workload.options, *part)
    errors = json.loads(
        accel("compare", model, compiled, "--inputs", unseen, "--json", ONE_THREAD, *part).stdout
    )
    compiled_snr = min(math.inf if o["snr_db"] is None else o["snr_db"] for o in errors["outputs"])
    facts = accel.inspect(compiled)
    share, partitions = facts["device_macs"] / facts["macs"], facts["device_partitions"]
    megabytes = [
        json.loads(accel("bench", path, *example, "--runs=1", "--json", ONE_THREAD).stdout)[
            "peak_rss_mb"
        ]
        for path in (model, compiled)
    ]
    return [
        ("identical" if float_snr == math.inf else f"{float_snr:.0f}", float_snr >= FLOAT_SNR),
        (f"{compiled_snr:.1f}", compiled_snr >= COMPILED_SNR),
        (f"{math.floor(1000 * share) / 10}%", share >= (1 if workload.wholly_on_device else 0.99)),
        (str(partitions), partitions == 1 or not workload.wholly_on_device),
        (f"{facts['cycles'] / 1e6:.2f}", True),
        *(
            (f"{m:.0f}", m < most)
            for m, most in zip(megabytes, workload.most_megabytes, strict=True)
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that `make models` fills")
    parser.add_argument("names", nargs="*", help="only these workloads")
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        sys.exit("This needs the programs and photos in ../shared.")
    print("The weights are seeded: these figures show agreement, not accuracy.\n")
    print(HEADER, flush=True)
    met = True
    for name in arguments.names or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            model = arguments.models.resolve() / WORKLOADS[name].file
            cells = measure(Accel(Path(folder)), model, WORKLOADS[name])
        texts = [text if good else f"{text} **MISSED**" for text, good in cells]
        print("|", " | ".join([name, *texts]), "|", flush=True)
        met &= all(good for _, good in cells)
    sys.exit(0 if met else "Some targets were missed.")


if __name__ == "__main__":
    main()
