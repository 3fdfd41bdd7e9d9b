# SPDX-License-Identifier: MIT
"""Adds ONNX's training operators to a model."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

DOMAIN = "ai.onnx.preview.training"


def add_node(
    model: onnx.ModelProto,
    op: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    **attributes: Any,
) -> list[str]:
    if all(opset.domain != DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    model.graph.node.append(helper.make_node(op, inputs, outputs, domain=DOMAIN, **attributes))
    return list(outputs)


def add_gradient(
    model: onnx.ModelProto, y: str, xs: Sequence[str], at: Sequence[str] | None = None
) -> list[str]:
    """The names of the gradients. `at` has other values for the xs."""
    return add_node(model, "Gradient", at or xs, [f"d({y})/d({x})" for x in xs], xs=xs, y=y)


def set_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return model
