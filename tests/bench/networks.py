# SPDX-License-Identifier: MIT
"""The networks to measure, with their inputs."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tests.support.shared import SHARED, SharedModel
from tools.models.paddle_program import Program

CALIBRATION_SAMPLES = 32
# The means are taken over these. The last three have seeded weights.
CORE = (
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "mobilenetv3",
    "efficientnet-b0",
    "convnext-tiny",
    "dinov2-small",
    "deeplabv3",
    "flax-classifier",
    "monodepth",
)


@dataclass
class Network:
    name: str
    path: Path
    model: SharedModel  # describes the inputs, whether or not it comes from ../shared
    exported: bool = False  # by `make models` or `make trained-models`

    @property
    def core(self):
        return self.name in CORE

    def feeds(self, count):
        """Photos where there are any, else noise."""
        if SHARED.is_dir():
            return [self.model.feed(photo) for photo in self.model.photos()[:count]]
        rng = np.random.default_rng(0)
        shapes = {port["name"]: port["concrete_shape"] for port in self.model.entry["inputs"]}
        return [
            {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
            for _ in range(count)
        ]


def exported(path):
    """These all take one image, normalised as for ImageNet. A free batch size becomes 1."""
    port = onnx.load(path, load_external_data=False).graph.input[0]
    shape = [dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim]
    entry = {
        "task": "classification",
        "ops": {},
        "inputs": [{"name": port.name, "concrete_shape": shape, "dtype": "float32"}],
        "preprocessing": {
            "layout": "NCHW" if shape[1] == 3 else "NHWC",
            "color": "RGB",
            "mean": [123.675, 116.28, 103.53],
            "std": [58.395, 57.12, 57.375],
        },
    }
    return Network(path.stem, path, SharedModel(path.stem, entry), exported=True)


def paddle_networks(folder, accel):
    """Greedy copies, so that both sides decode as many tokens. Each has its name and an input."""
    for path in sorted(folder.glob("*/inference.json")):
        program, copy = Program(path), shutil.copytree(path.parent, accel.new_path())
        program.make_greedy()
        (copy / path.name).write_text(json.dumps(program.json))
        yield path.parent.name, copy, dict(np.load(path.parent.with_suffix(".input.npz")))


def find_networks(folder, names):
    """By default, CORE and those in ../shared. Trained weights are preferred to seeded ones."""
    paths = {path.stem: path for path in (*folder.glob("*.onnx"), *folder.glob("trained/*.onnx"))}
    index = json.loads((SHARED / "models/index.json").read_text()) if SHARED.is_dir() else {}
    wanted = [n for name in names for n in (CORE if name == "core" else [name])]
    networks = []
    for name in wanted or (*CORE, *sorted(index)):
        if name in paths:
            networks.append(exported(paths[name]))
        elif name in index:
            model = SharedModel(name, index[name])
            networks.append(Network(name, model.path, model))
        else:
            print(f"{name} is not in {folder}: see `make models trained-models`.", file=sys.stderr)
    return networks
