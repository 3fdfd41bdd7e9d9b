# SPDX-License-Identifier: MIT
"""Runs whole networks on the RTL, and holds the software device and the cycle model to it."""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.command import Accel
from tests.support.shared import SHARED
from tests.workloads.report import WORKLOADS, Workload, picture_folders
from tools.models.photos import IMAGENET_OPTIONS

MODEL_TOLERANCE = 0.05
CLASSIFIERS = ["resnet18", "resnet50", "mobilenetv2", "efficientnet-b0"]
NETWORKS = {
    name: Workload(f"{name}.onnx", "imagenet/*.jpg", IMAGENET_OPTIONS) for name in CLASSIFIERS
} | WORKLOADS
MOST_CYCLES = {"resnet50": 2.8e6, "mobilenetv2": 0.5e6, "efficientnet-b0": 1e6, "deeplabv3": 26e6}
HEADER = """\
| network | Mcycles, RTL | at most | cycle model | MACs in use | bits |
|---|---|---|---|---|---|"""


def measure(accel, folder, name, target):
    """Each cell of the row, and whether it meets its target."""
    network = NETWORKS[name]
    model = folder / network.file
    calibration, unseen = picture_folders(accel, network.pictures)
    photo = min(unseen.iterdir())
    part = ["--outputs", network.outputs] if network.outputs else []
    compiled = accel.compile(model, calibration, *network.options, *part, target=target)
    facts = accel.inspect(compiled)
    # A model with a free size would otherwise follow the photo, and not be what was modelled.
    shapes = [f"--shape={i['name']}={'x'.join(map(str, i['shape']))}" for i in facts["inputs"]]
    expected = accel.run(compiled, {}, photo, *shapes, "--device=sim")
    log = accel.new_path()
    actual = accel.run(compiled, {}, photo, *shapes, "--device=rtl", env={"ODPU_RTL_LOG": str(log)})
    same = [a.tobytes() for a in actual] == [e.tobytes() for e in expected]
    cycles = np.loadtxt(log, ndmin=2)[:, 0].sum()
    error = facts["cycles"] / cycles - 1
    macs_a_cycle = int(target.removeprefix("odpu-"))
    most = MOST_CYCLES.get(name, math.inf) if macs_a_cycle == 2048 else math.inf
    return [
        (f"{cycles / 1e6:.3f}", cycles <= most),
        (f"{most / 1e6:g}" if most < math.inf else "", True),
        (f"{error:+.1%}", abs(error) <= MODEL_TOLERANCE),
        (f"{facts['device_macs'] / macs_a_cycle / cycles:.0%}", True),
        ("same" if same else "differ", same),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that `make models` fills")
    parser.add_argument("names", nargs="*", help="only these networks")
    parser.add_argument("--target", default="odpu-2048")
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        sys.exit("This needs the programs and photos in ../shared.")
    print(HEADER, flush=True)
    met = True
    for name in arguments.names or NETWORKS:
        with tempfile.TemporaryDirectory() as scratch:
            accel = Accel(Path(scratch), timeout=None)
            cells = measure(accel, arguments.models.resolve(), name, arguments.target)
        texts = [text if good else f"{text} **MISSED**" for text, good in cells]
        print("|", " | ".join([name, *texts]), "|", flush=True)
        met &= all(good for _, good in cells)
    sys.exit(0 if met else "Some targets were missed.")


if __name__ == "__main__":
    main()
