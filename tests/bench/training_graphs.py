# SPDX-License-Identifier: MIT
"""Makes the benchmark's networks into graphs that give gradients, or take a training step."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.bench.training_tasks import EPSILON, MOMENTUM, TASKS
from tests.support.training import add_gradient, add_node, set_outputs
from tools.models import photos

DISPARITY_SIZES = 128, 64, 32, 16
STATES = {"Momentum": ["v"], "Adam": ["v", "h"]}
SETTINGS = {
    "Momentum": {"alpha": MOMENTUM, "beta": 1.0, "mode": "standard", "norm_coefficient": 0.0},
    "Adam": {"epsilon": EPSILON},
}


def add_input(model, name, array):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    model.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))


def make_batch(model, task, size):
    """Real photos, with random targets."""
    rng = np.random.default_rng(0)
    dims = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    pictures = photos.batch([*photos.CALIBRATION, photos.HELD_OUT], dims[2])
    pictures = np.concatenate([pictures, pictures[:, :, ::-1]])[:size]
    batch = {"input": np.ascontiguousarray(np.moveaxis(pictures, 3, dims.index(3)))}
    if task.classes:
        return batch | {"labels": rng.integers(task.classes, size=size)}
    maps = (rng.random((size, 1, side, side), np.float32) for side in DISPARITY_SIZES)
    return batch | {f"target_{level}": target for level, target in enumerate(maps)}


def add_loss(graph, task):
    def add(op, *inputs, name=None, **attributes):
        name = name or f"loss_{len(graph.node)}"
        graph.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    outputs = [output.name for output in graph.output]
    if task.classes:
        return add("SoftmaxCrossEntropyLoss", outputs[0], "labels", name="loss")
    errors = [add("Sub", name, f"target_{level}") for level, name in enumerate(outputs)]
    means = [add("ReduceMean", add("Mul", error, error), keepdims=0) for error in errors]
    return add("Sum", *means, name="loss")


class Trainable:
    """A network with its loss, and with batch norms in training mode."""

    def __init__(self, models, name, batch_size):
        self.task = TASKS[name]
        self.model = onnx.load(models / f"{name}.onnx")
        graph = self.model.graph
        self.batch = make_batch(self.model, self.task, batch_size)
        del graph.input[:], graph.value_info[:]
        for key, array in self.batch.items():
            add_input(self.model, key, array)
        self.statistics = []
        for node in graph.node:
            if node.op_type == "BatchNormalization":
                node.attribute.append(helper.make_attribute("training_mode", 1))
                node.output.extend(f"new {name}" for name in node.input[3:])
                self.statistics += node.input[3:]
        floats = {
            t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT and t.dims
        }
        read = (name for node in graph.node if node.op_type != "Resize" for name in node.input)
        # In the order in which the network first reads them.
        self.values = {name: numpy_helper.to_array(floats[name]) for name in read if name in floats}
        self.weights = [name for name in self.values if name not in self.statistics]
        self.gradients = add_gradient(self.model, add_loss(graph, self.task), self.weights)

    def gradient_model(self):
        """The weights stay initialisers."""
        return set_outputs(self.model, self.gradients)

    def step_model(self):
        """After the loss, each output is called "new NAME", and is the next value of that input."""
        model, optimiser = onnx.ModelProto(), self.task.optimiser
        model.CopyFrom(self.model)
        kept = [t for t in self.model.graph.initializer if t.name not in self.values]
        del model.graph.initializer[:]
        model.graph.initializer.extend(kept)
        states = {
            f"{s} {name}": self.values[name] for s in STATES[optimiser] for name in self.weights
        }
        scalars = {"rate": np.float32(0), "count": np.int64(0)}
        for name, array in (scalars | self.values | states).items():
            add_input(model, name, array)
        inputs = [*scalars, *self.weights, *self.gradients, *states]
        outputs = [f"new {name}" for name in (*self.weights, *states)]
        add_node(model, optimiser, inputs, outputs, **SETTINGS[optimiser])
        return set_outputs(model, ["loss", *outputs, *(f"new {name}" for name in self.statistics)])
