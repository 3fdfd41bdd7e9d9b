# SPDX-License-Identifier: MIT
"""The networks to measure, with their inputs."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tests.support.shared import SHARED, SharedModel
from tools.models.paddle_program import Program

CALIBRATION_SAMPLES = 32


@dataclass
class Network:
    name: str
    path: Path
    model: SharedModel  # describes the inputs, whether or not it comes from ../shared
    core: bool  # one of those that `make models` exports, over which the mean is taken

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
    return Network(path.stem, path, SharedModel(path.stem, entry), core=True)


def with_own_zero_points(path):
    """The same model. ONNX Runtime's exact mode fails if two weights share a zero point."""
    model = onnx.load(path)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for index, node in enumerate(model.graph.node):
        if (
            node.op_type == "DequantizeLinear"
            and len(node.input) > 2
            and node.input[0] in constants
        ):
            copy = model.graph.initializer.add()
            copy.CopyFrom(constants[node.input[2]])
            copy.name = node.input[2] = f"{copy.name}/{index}"
    return model


def paddle_networks(folder, accel):
    """Greedy copies, so that both sides decode as many tokens. Each has its name and an input."""
    for path in sorted(folder.glob("*/inference.json")):
        program, copy = Program(path), shutil.copytree(path.parent, accel.new_path())
        program.make_greedy()
        (copy / path.name).write_text(json.dumps(program.json))
        yield path.parent.name, copy, dict(np.load(path.parent.with_suffix(".input.npz")))


def find_networks(folder, names):
    def wanted(name):
        return not names or name in names

    networks = [exported(path) for path in sorted(folder.glob("*.onnx")) if wanted(path.stem)]
    if SHARED.is_dir():
        index = json.loads((SHARED / "models/index.json").read_text())
        models = [SharedModel(name, entry) for name, entry in sorted(index.items()) if wanted(name)]
        networks += [Network(model.name, model.path, model, core=False) for model in models]
    return networks
