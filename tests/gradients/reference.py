# SPDX-License-Identifier: MIT
"""Runs a model in float64. ONNX's reference rounds a few operators to float32 on the way."""

import math

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tests.support.reference import run_onnxruntime
from tools.models.builder import GraphBuilder

erf = np.vectorize(math.erf)


def trailing_mean(x, axis):
    return x.mean(tuple(range(axis % x.ndim, x.ndim)), keepdims=True)


def unit_power(x, axis, epsilon):
    return x / np.sqrt(trailing_mean(x * x, axis) + epsilon)


class Erf(OpRun):
    def _run(self, x):
        return (erf(x),)


class Gelu(OpRun):
    def _run(self, x, approximate):
        if approximate == "tanh":
            return (x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),)
        return (x / 2 * (1 + erf(x / math.sqrt(2))),)


class LayerNormalization(OpRun):
    def _run(self, x, scale, bias=0, *, axis, epsilon, **_):
        return (unit_power(x - trailing_mean(x, axis), axis, epsilon) * scale + bias,)


class RMSNormalization(OpRun):
    def _run(self, x, scale, *, axis, epsilon, **_):
        return (unit_power(x, axis, epsilon) * scale,)


class GridSample(OpRun):
    def _run(self, x, grid, **attributes):
        g = GraphBuilder(22)
        inputs = g.input("x", x.shape, np.float64), g.input("grid", grid.shape, np.float64)
        model = g.model(g.node("GridSample", *inputs, **attributes))
        return tuple(run_onnxruntime(model, {"x": x, "grid": grid}))


def in_float64(model):
    """The model's first output, as a function of its feed."""
    exact = [Erf, Gelu, GridSample, LayerNormalization, RMSNormalization]
    runner = ReferenceEvaluator(model, new_ops=exact)
    return lambda feed: runner.run(None, feed)[0]
