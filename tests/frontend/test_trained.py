# SPDX-License-Identifier: MIT
"""The trained ONNX models, in float, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.support.graphs import operators
from tests.support.reference import assert_snr, run_onnxruntime
from tests.support.shared import shared_models


def without_rounding(path):
    """A quantised model as a float one: its weights stay, and its activations are not rounded.

    Two correct runs of the original drift apart, since a sum that ends near a half may round
    either way. tests/accuracy holds each of its layers to one step.
    """
    model = onnx.load(path)
    unrounded = set()
    for node in model.graph.node:
        reads_unrounded = node.op_type != "Shape" and unrounded.intersection(node.input)
        if node.op_type != "DequantizeLinear" and (
            reads_unrounded or node.op_type == "QuantizeLinear"
        ):
            unrounded.update(node.output)
        if node.op_type == "QuantizeLinear" or (
            node.op_type == "DequantizeLinear" and reads_unrounded
        ):
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    for output in model.graph.output:
        if output.name in unrounded:
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    del model.graph.value_info[:]
    return model


@pytest.mark.parametrize("model", shared_models())
def test_matches_onnxruntime(accel, model):
    source = without_rounding(model.path) if model.quantised else model.path
    # Not one in which the text detector finds nothing: its output is then only rounding noise.
    for photo in model.photos()[2:4]:
        feed = model.feed(photo)
        half = any(value.dtype == np.float16 for value in feed.values())
        # A layer that reads a quantised input would otherwise go to the device.
        actual = accel.run(source, feed, "--device=cpu")
        assert_snr(run_onnxruntime(source, feed), actual, 40 if half else 70)


@pytest.mark.parametrize("model", shared_models())
def test_transposes_are_at_the_edges(accel, model):
    counts = operators(accel, model.path, model.feed(model.photos()[0]))
    # Attention and recurrent layers have transposes of their own.
    attentions = counts["Attention"] + counts["Softmax"] * (counts["MatMul"] > 1)
    own = 2 * attentions + 4 * counts["LSTM"]
    assert counts["Transpose"] <= len(model.entry["inputs"]) + 1 + own
    assert not counts.keys() & {"BatchNormalization", "Identity", "Shape", "Erf"}
