# SPDX-License-Identifier: MIT
"""ONNX Runtime as the reference, and the measure of agreement with it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from tests.support.command import Feed, Model
from tools.models.builder import Array


def onnxruntime_session(model: Model) -> onnxruntime.InferenceSession:
    """Without graph optimisations, which change the results of quantised models."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Its default int8 kernels saturate on x86 without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_onnxruntime(model: Model, inputs: Feed) -> list[Array]:
    return list(onnxruntime_session(model).run(None, dict(inputs)))


def snr(expected: Array, actual: Array) -> float:
    """The signal-to-noise ratio in dB: infinite for equal arrays, and minus that for a NaN."""
    assert actual.shape == expected.shape
    if np.array_equal(expected, actual):
        return math.inf
    signal = expected.astype(np.float64)
    power = float(np.sum(signal**2))
    noise = float(np.sum((signal - actual.astype(np.float64)) ** 2))
    return 10 * math.log10(power / noise) if power > 0 and 0 < noise < math.inf else -math.inf


def assert_snr(expected: Sequence[Array], actual: Sequence[Array], decibels: float) -> None:
    """Each output has the expected type and shape, and at least this SNR."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    ratios = [snr(e, a) for e, a in zip(expected, actual, strict=True)]
    assert min(ratios) >= decibels, f"SNR of each output: {[round(r, 1) for r in ratios]} dB"
