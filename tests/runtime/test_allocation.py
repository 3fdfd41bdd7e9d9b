# SPDX-License-Identifier: MIT
"""Gives tests/unit/test_allocation.c models that reach more of the importer and the quantiser."""

import subprocess

import numpy as np
import pytest

from tests.runtime.guard.record import network
from tests.runtime.test_control_flow import loop_body
from tests.runtime.test_devices import quantised_model
from tests.support.command import BUILD
from tools.models.builder import GraphBuilder


def loop_model(rng):
    graph = GraphBuilder()
    x = graph.node("Conv", graph.input("x", [1, 3, 4, 4]), rng.random((2, 3, 1, 1), np.float32))
    body, _, going = loop_body()
    longer = body.node("Concat", body.input("all", ["n", 2, 4, 4]), body.node("Sin", x), axis=0)
    body_graph = body.graph(body.node("Identity", going), longer)
    return graph.model(graph.node("Loop", np.int64(2), "", x, body=body_graph))


@pytest.mark.parametrize(
    "make", [quantised_model, loop_model, pytest.param(network, marks=pytest.mark.slow)]
)
def test_every_allocation_of_a_compilation_may_fail(accel, rng, make):
    command = [BUILD / "tests/test_allocation", accel.save(make(rng))]
    result = subprocess.run(command, capture_output=True, errors="replace", timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
