# SPDX-License-Identifier: MIT
"""What ONNX's Gradient node means, and what it refuses."""

import numpy as np
import pytest
from onnx.backend.test.case.model import collect_testcases

from tests.gradients.cases import Draw
from tests.support.graphs import Graph
from tests.support.reference import assert_snr
from tests.support.training import add_gradient, add_node, set_outputs


def gradient_model(g, y, xs, at=None):
    model = g.model(y)
    return set_outputs(model, add_gradient(model, y, xs, at))


def refusal(accel, model, feed):
    return accel.fails("run", model, *accel.input_options(feed))


@pytest.mark.parametrize("name", ["test_gradient_of_add", "test_gradient_of_add_and_mul"])
def test_the_cases_that_come_with_onnx(accel, name):
    [case] = (case for case in collect_testcases() if case.name == name)
    [(inputs, outputs)] = case.data_sets
    feed = {port.name: x for port, x in zip(case.model.graph.input, inputs, strict=True)}
    np.testing.assert_equal(accel.run(case.model, feed), list(outputs))


def test_by_initialisers_that_passes_would_fold(accel):
    g = Graph()
    x, ones, zeroes = g.data(3, 4), np.ones(4, np.float32), np.zeros(4, np.float32)
    y = g.Exp(g.Add(g.Mul(x, ones), zeroes))
    names = [tensor.name for tensor in g.model(y).graph.initializer]
    slope = np.exp(g.feed[x])
    expected = [(slope * g.feed[x]).sum(0), slope.sum(0)]
    assert_snr(expected, accel.run(gradient_model(g, y, names), g.feed), 100)


def test_an_inner_tensor_among_xs_is_independent(accel):
    g = Graph()
    x = g.data(9)
    inner = g.Sin(x)
    model = gradient_model(g, g.Mul(inner, x), [x, inner])
    assert_snr([np.sin(g.feed[x]), g.feed[x]], accel.run(model, g.feed), 100)


def test_at_other_values_of_xs_and_zs(accel):
    g = Graph()
    x, z, other_x, other_z = (g.data(9) for _ in range(4))
    model = g.model(y := g.Mul(g.Sin(x), z))
    add_node(model, "Gradient", [other_x, other_z], ["dx"], xs=[x], zs=[z], y=y)
    expected = [np.sin(g.feed[x]) * g.feed[z], np.cos(g.feed[other_x]) * g.feed[other_z]]
    assert_snr(expected, accel.run(set_outputs(model, [y, "dx"]), g.feed), 100)


def test_by_a_tensor_that_does_not_matter(accel):
    g = Graph()
    x, unused = g.data(3), g.data(2, 2)
    [gradient] = accel.run(gradient_model(g, g.Exp(x), [unused]), g.feed)
    np.testing.assert_array_equal(gradient, np.zeros((2, 2), np.float32), strict=True)


def test_attention_with_no_keys(accel):
    g = Graph(opset=24)
    queries = g.data(1, 2, 3, 8)
    y = g.Attention(queries, g.data(1, 2, 0, 8), g.data(1, 2, 0, 8), g.data(3, 0))
    [gradient] = accel.run(gradient_model(g, y, [queries]), g.feed)
    np.testing.assert_array_equal(gradient, np.zeros_like(g.feed[queries]), strict=True)


def test_a_compiled_file_takes_any_shape(accel):
    g = Graph()
    x = g.data(2, 3, unknown=(0,))
    model = gradient_model(g, g.ReduceMean(g.Mul(x, x)), [x])
    compiled = accel.compile(model, target="cpu")
    for value in g.random(2, 3), g.random(7, 3):
        assert_snr([2 * value / value.size], accel.run(compiled, {x: value}), 100)
    message = accel.fails("compile", model, "-o", "out.accel", "--calibrate", accel.samples(g.feed))
    assert "gradients are computed on the CPU" in message


def test_in_float64(accel):
    g = Draw(np.float64)
    x, weights = g.x(5, 4), g.x(4, 3)
    model = gradient_model(g, g.Sin(g.MatMul(x, weights)), [weights])
    expected = g.feed[x].T @ np.cos(g.feed[x] @ g.feed[weights])
    assert_snr([expected], accel.run(model, g.feed), 250)


def test_a_second_derivative_is_right_or_refused(accel):
    def twice(op):
        g = Graph()
        x = g.data(9)
        model = gradient_model(g, getattr(g, op)(x), [x])
        return set_outputs(model, add_gradient(model, model.graph.output[0].name, [x])), g.feed

    model, feed = twice("Sin")
    assert_snr([-np.sin(feed["x0"])], accel.run(model, feed), 100)
    assert "this operator has no gradient" in refusal(accel, *twice("Tanh"))


def test_an_operator_without_a_rule_is_refused_by_name(accel):
    g = Graph()
    x, scale = g.data(3, 3), g.data(1)
    y = g.Mul(g.Det(x), scale)
    message = refusal(accel, gradient_model(g, y, [x]), g.feed)
    assert "(Det): this operator has no gradient" in message
    # Off the path it is no obstacle.
    [gradient] = accel.run(gradient_model(g, y, [scale]), g.feed)
    np.testing.assert_allclose(gradient, [np.linalg.det(g.feed[x])], rtol=1e-4)


@pytest.mark.parametrize(
    ("inputs", "attributes", "words"),
    [
        (["x0"], {"xs": ["x0"]}, "'y' must name one tensor"),
        (["x0"], {"xs": ["x0"], "y": "nothing"}, "nothing"),
        (["x0"], {"xs": ["nothing"], "y": "x0"}, "nothing"),
        (["x0", "x0"], {"xs": ["x0"], "y": "x0"}, "2 inputs and 1 outputs, but 1 names in xs"),
    ],
)
def test_a_wrong_node_is_refused(accel, inputs, attributes, words):
    g = Graph()
    model = g.model(g.Exp(g.data(3)))
    set_outputs(model, add_node(model, "Gradient", inputs, ["dx"], **attributes))
    assert words in refusal(accel, model, g.feed)
