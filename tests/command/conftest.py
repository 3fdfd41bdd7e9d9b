# SPDX-License-Identifier: MIT

import pytest

from tools.models.builder import GraphBuilder


@pytest.fixture
def identity(accel):
    """Makes a model that gives its input back, to show what the command has read."""

    def make(shape, dtype="float32"):
        graph = GraphBuilder()
        return accel.save(graph.model(graph.node("Identity", graph.input("x", shape, dtype))))

    return make
