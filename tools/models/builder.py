# SPDX-License-Identifier: MIT
"""Writes ONNX graphs node by node, for the exporters and the tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Shape = Sequence[int | str]


class GraphBuilder:
    """Tensors are known by their names. An array given as a node's input becomes a constant.

    graph = GraphBuilder()
    x = graph.input("x", [1, 3, 8, 8])
    model = graph.model(graph.node("Relu", graph.node("Conv", x, weights, pads=[1] * 4)))
    """

    def __init__(self, opset: int = 17, name: str = "graph") -> None:
        self.opset = opset
        self.name = name
        self.inputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value: Array | np.generic, name: str | None = None) -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(
        self, op: str, *inputs: str | Array | np.generic, name: str | None = None, **attributes: Any
    ) -> str:
        """Adds a node with one output, which has the node's name. "" is an absent input."""
        return self.node_with_outputs(op, 1, *inputs, name=name, **attributes)[0]

    def node_with_outputs(
        self,
        op: str,
        count: int,
        *inputs: str | Array | np.generic,
        name: str | None = None,
        **attributes: Any,
    ) -> list[str]:
        name = name or f"{op}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [name] + [f"{name}:{index}" for index in range(1, count)]
        self.nodes.append(helper.make_node(op, names, outputs, name, **attributes))
        return outputs

    def model(self, *outputs: str) -> onnx.ModelProto:
        """The outputs get the types and shapes that ONNX infers for them."""
        untyped = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, self.name, self.inputs, untyped, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        # Before IR version 4, each constant had to be listed as an input too.
        ir_version = max(4, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        model = onnx.shape_inference.infer_shapes(model)
        del model.graph.value_info[:]
        return model
