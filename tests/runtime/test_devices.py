# SPDX-License-Identifier: MIT
"""Where a model that came with its own scales runs."""

import numpy as np

from tests.support.reference import assert_snr, run_onnxruntime
from tools.models.builder import GraphBuilder


def quantised_model(rng):
    graph = GraphBuilder()

    def rounded(tensor):
        scale = np.float32(0.05), np.uint8(128)
        return graph.node("DequantizeLinear", graph.node("QuantizeLinear", tensor, *scale), *scale)

    weights = rng.integers(-127, 128, (4, 3, 3, 3), np.int8)
    weights = graph.node("DequantizeLinear", weights, np.float32(0.003), np.int8(0))
    x = rounded(graph.input("x", [1, 3, 8, 8]))
    return graph.model(rounded(graph.node("Conv", x, weights)))


def test_a_quantised_model_goes_to_the_device_unless_told_otherwise(accel, rng):
    model = quantised_model(rng)
    feed = {"x": rng.standard_normal((1, 3, 8, 8), np.float32)}

    assert accel.inspect(model, "--device", "sim")["device_macs"] == 6 * 6 * 4 * 27
    assert accel.inspect(model, "--device", "cpu")["device_macs"] == 0
    assert accel.inspect(accel.compile(model, target="cpu"))["device"] == "cpu"
    direct = accel.run(model, feed, "--device", "sim")
    assert_snr(run_onnxruntime(model, feed), direct, 40)
    np.testing.assert_array_equal(accel.run(accel.compile(model), feed, "--device", "sim"), direct)
