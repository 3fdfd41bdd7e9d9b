# SPDX-License-Identifier: MIT
"""Loops, branches, data-dependent shapes and shared memory, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

from tests.support.reference import run_onnxruntime
from tools.models.builder import GraphBuilder


class Subgraph(GraphBuilder):
    """Its own names are apart from those of the graphs around it."""

    def __init__(self, name):
        super().__init__(name=name)

    def constant(self, value, name=None):
        return super().constant(value, name or f"{self.name}_constant_{len(self.constants)}")

    def node(self, op, *inputs, name=None, **attributes):
        name = name or f"{self.name}_{len(self.nodes)}"
        return super().node(op, *inputs, name=name, **attributes)

    def graph(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, self.name, self.inputs, ports, self.constants)


def loop_body():
    body = Subgraph("body")
    return body, body.input("trip", [], np.int64), body.input("going", [], bool)


def check(accel, model, **feed):
    expected = run_onnxruntime(model, feed)
    for form in model, accel.compile(model, target="cpu"):
        for actual, wanted in zip(accel.run(form, feed), expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize("trips", [0, 1, 20])
def test_a_tensor_grows_each_trip(accel, rng, trips):
    graph = GraphBuilder()
    x, count = graph.input("x", [1, 8]), graph.input("count", [], np.int64)
    body, _, going = loop_body()
    prefix = body.input("prefix", ["length", 8])
    mixed = body.node("Tanh", body.node("MatMul", prefix, floats(rng, 8, 8)))
    row = body.node("Add", body.node("ReduceMean", mixed, axes=[0]), x)
    longer = body.node("Concat", prefix, row, axis=0)
    body_graph = body.graph(body.node("Identity", going), longer, row)
    outputs = graph.node_with_outputs("Loop", 2, count, "", x, body=body_graph)
    check(accel, graph.model(*outputs), x=floats(rng, 1, 8), count=np.array(trips))


def test_carried_values_swap_until_a_condition_fails(accel):
    graph = GraphBuilder()
    first, second = graph.input("first", [], np.int64), graph.input("second", [], np.int64)
    body, _, _ = loop_body()
    a, b = body.input("a", [], np.int64), body.input("b", [], np.int64)
    total = body.node("Add", a, b)
    below = body.node("Less", total, np.int64(1000))
    body_graph = body.graph(below, body.node("Identity", b), total, body.node("Identity", a))
    outputs = graph.node_with_outputs("Loop", 3, "", np.bool_(True), first, second, body=body_graph)
    check(accel, graph.model(*outputs), first=np.array(0), second=np.array(1))


def test_branches_of_different_shapes_in_a_loop(accel, rng):
    graph = GraphBuilder()
    x = graph.input("x", [3])
    body, trip, going = loop_body()
    values = body.input("values", ["length"])
    grow, shrink = Subgraph("grow"), Subgraph("shrink")
    chosen = body.node(
        "If",
        body.node("Cast", body.node("Mod", trip, np.int64(3)), to=9),
        then_branch=grow.graph(grow.node("Concat", grow.node("Sin", values), x, axis=0)),
        else_branch=shrink.graph(shrink.node("Slice", values, np.array([1]), np.array([-1]))),
    )
    body_graph = body.graph(body.node("Identity", going), chosen)
    result = graph.node("Loop", np.int64(8), "", x, body=body_graph)
    check(accel, graph.model(graph.node("Neg", result)), x=floats(rng, 3))


def test_scan(accel, rng):
    graph = GraphBuilder()
    state, rows = graph.input("state", [4]), graph.input("rows", [4, "count"])
    body = Subgraph("body")
    total = body.node("Add", body.input("total", [4]), body.input("row", [4]))
    axes = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [1]}
    body_graph = body.graph(total, body.node("Relu", total))
    outputs = graph.node_with_outputs(
        "Scan", 2, state, rows, body=body_graph, num_scan_inputs=1, **axes
    )
    check(accel, graph.model(*outputs), state=floats(rng, 4), rows=floats(rng, 4, 5))


@pytest.mark.parametrize("threshold", [0, 100])
def test_the_data_decides_the_shapes(accel, rng, threshold):
    graph = GraphBuilder()
    x = graph.input("x", [20, 6])
    high = graph.node("Greater", graph.node("ReduceMean", x, axes=[1]), np.float32(threshold))
    found = graph.node("Gather", graph.node("NonZero", high), np.int64(0))
    product = graph.node("MatMul", graph.node("Gather", x, found), floats(rng, 6, 4))
    flat = graph.node("Flatten", graph.node("Relu", product), axis=0)
    check(accel, graph.model(flat, graph.node("Shape", flat), product), x=floats(rng, 20, 6))


def test_work_in_place_spares_what_is_read_later(accel, rng):
    graph = GraphBuilder()
    x = graph.input("x", [4, 4])
    kept = graph.node("Sin", x)
    view = graph.node("Reshape", kept, np.array([16]))
    changed = graph.node("Neg", graph.node("Exp", view))
    again = graph.node("Reshape", changed, np.array([4, 4]))
    late = graph.node("Mul", graph.node("Add", again, kept), graph.node("Transpose", again))
    outputs = late, changed, graph.node("Flatten", x, axis=0), graph.node("Identity", late)
    check(accel, graph.model(*outputs), x=floats(rng, 4, 4))
