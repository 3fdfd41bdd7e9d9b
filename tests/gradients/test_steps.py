# SPDX-License-Identifier: MIT
"""A training step may write its new weights over the old ones."""

import numpy as np
import pytest
from onnx import helper

from tests.conformance.library import NO_TIMEOUT, Library
from tests.support.graphs import Graph
from tests.support.training import add_gradient, add_node, set_outputs

# Python cannot load a library that is built with the sanitizers.
pytestmark = pytest.mark.slow


def step_model():
    """The model, its feed, and the input that each output replaces."""
    g = Graph()
    x, average = g.data(6, 40), g.data(1, 40)
    weights = [g.data(40, 40), g.data(40, 40)]
    states = [g.data(40, 40) for _ in range(4)]
    y = g.MatMul(g.Sin(g.MatMul(x, weights[0])), weights[1])
    new_average = g.Add(g.Mul(g.Sub(g.ReduceMean(y, [0]), average), 0.1), average)
    loss = g.Cos(y)
    rate, count = g.Identity(np.float32(0.1)), g.Identity(np.int64(1))
    model = g.model(loss)
    inputs = [rate, count, *weights, *add_gradient(model, loss, weights), *states]
    new = add_node(model, "Adam", inputs, [f"new {name}" for name in weights + states])
    # This reads an old weight after its update.
    model.graph.node.append(helper.make_node("Sub", [new[0], weights[0]], ["change"]))
    set_outputs(model, [*new, new_average, "change"])
    return model, {name: abs(value) for name, value in g.feed.items()}, [*weights, *states, average]


def test_in_place_gives_the_same_bits():
    model, feed, replaced = step_model()
    library, own = Library(), {name: value.copy() for name, value in feed.items()}
    with library.session(model) as session:
        library.set_inputs(session, own)
        for index, name in enumerate(replaced):
            library.set_output(session, index, own[name])
        for _ in range(3):
            *new, change = library.run(model, feed)
            feed |= zip(replaced, new, strict=True)
            library.call("session_run", session, NO_TIMEOUT)
            assert np.isfinite(change).all() and change.any()
            np.testing.assert_array_equal(library.output(session, len(replaced)), change)
            np.testing.assert_equal(own, feed)
