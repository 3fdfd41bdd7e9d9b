# SPDX-License-Identifier: MIT
"""Prints each model's accuracy beside ONNX Runtime's int8, and fails if a target is missed."""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from tests.accuracy import measure
from tests.support.command import TARGETS, Accel
from tests.support.shared import SHARED, shared_model
from tools.models.builder import Array

LEAST_SNR = 20
LEAST_DEVICE_SHARE = 0.95
MOST_POINTS_LOST = 1
# The benchmarks, and how many photos to measure on. `make workloads` has the other exports.
EXPORTED = {"resnet18": 1000, "resnet50": 1000, "mobilenetv2": 32, "efficientnet-b0": 32}
TRAINED = {"resnet18", "resnet50"}
HEADER = """\
| model | SNR, dB | ORT's | Mcycles (modelled) | MACs on device | compile, s | ORT's | top-1: float, ours, ORT's |
|---|---|---|---|---|---|---|---|"""  # noqa: E501


@dataclass
class Case:
    name: str
    path: Path
    samples: measure.Samples
    options: list[str]
    classes: Array | None = None


def cases(models: Path, names: list[str]) -> Iterator[Case]:
    for name in json.loads((SHARED / "models/index.json").read_text()):
        model = shared_model(name)
        if not model.quantised and (not names or name in names):
            samples = measure.shared_samples(model, 200)
            yield Case(name, model.path, samples, model.shape_options())
    for name, unseen in EXPORTED.items():
        path = models / f"{name}.onnx"
        if names and name not in names:
            continue
        if not path.exists():
            print(f"{name} is left out: `make models` exports it.", file=sys.stderr)
            continue
        samples, classes = measure.imagenet_samples(path, unseen)
        if name in TRAINED:
            yield Case(name, path, samples, [], classes)
        else:
            yield Case(f"{name} (seeded)", path, samples, [])


def seconds_in_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peer_results(accel: Accel, case: Case) -> tuple[measure.Results | None, float]:
    try:
        path, seconds = measure.quantise_with_peer(accel, case.path, case.samples.calibration)
        return measure.reference_results(path, case.samples.unseen), seconds
    except Exception as error:  # Its converter, quantiser and runtime each raise their own.
        print(f"ONNX Runtime cannot quantise {case.name}: {str(error)[:200]}", file=sys.stderr)
        return None, 0


def report(accel: Accel, case: Case) -> bool:
    """Prints the model's row. True if it meets its targets."""
    start = seconds_in_children()
    compiled = accel.compile(case.path, case.samples.calibration, *case.options)
    seconds = seconds_in_children() - start
    facts = accel.inspect(compiled)
    small = accel.inspect(compiled, "--device", f"sim:{TARGETS[1]}")
    share = min(found["device_macs"] / found["macs"] for found in (facts, small))

    expected = measure.reference_results(case.path, case.samples.unseen)
    ours = measure.accel_results(accel, compiled, case.samples.unseen)
    theirs, their_seconds = peer_results(accel, case)
    ratios = [measure.worst_snr(expected, results) for results in (ours, theirs) if results]
    met = ratios[0] >= max(LEAST_SNR, *ratios) and share >= LEAST_DEVICE_SHARE
    scores = []
    if case.classes is not None:
        scores = [measure.top1(found, case.classes) for found in (expected, ours, theirs) if found]
        met &= scores[1] >= scores[0] - MOST_POINTS_LOST
    cells = [
        case.name + ("" if met else " **MISSED**"),
        f"{ratios[0]:.1f}",
        f"{ratios[1]:.1f}" if theirs else "fails",
        f"{facts['cycles'] / 1e6:.3f}",
        f"{share:.1%}",
        f"{seconds:.1f}",
        f"{their_seconds:.1f}" if theirs else "",
        ", ".join(f"{score:.1f}" for score in scores),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that `make models` fills")
    parser.add_argument("names", nargs="*", help="only these models")
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        sys.exit("This needs the models and photos in ../shared.")
    onnxruntime.set_default_logger_severity(3)
    print(HEADER)
    met = True
    for case in cases(arguments.models, arguments.names):
        with tempfile.TemporaryDirectory() as folder:
            met &= report(Accel(Path(folder)), case)
    sys.exit(0 if met else "Some targets were missed.")


if __name__ == "__main__":
    main()
