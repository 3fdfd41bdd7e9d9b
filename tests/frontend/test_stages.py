# SPDX-License-Identifier: MIT
"""The graph as text after each stage, and what the descriptors tell the passes."""

import numpy as np
import pytest

from tests.support.graphs import Graph

FUNCTIONS = ["Sin", "Tan", "Atan", "Sinh", "Floor", "Shrink", "ThresholdedRelu"]
STAGES = "import clean recognise layout fuse lower quantise specialise cpu-fuse partition"


def test_each_stage_is_dumped(accel, tmp_path):
    g = Graph()
    model = g.model(g.Relu(g.conv(g.data(1, 3, 6, 6), 3, 8), name="line\nbreak"))
    (dumps := tmp_path / "dumps").mkdir()
    options = "-o", accel.new_path(), "--calibrate", accel.samples(g.feed)
    accel("compile", model, *options, env={"ACCEL_DUMP_IR": str(dumps)})

    assert {path.stem for path in dumps.iterdir()} == set(STAGES.split())
    assert (dumps / "import.txt").read_text().splitlines() == [
        "graph(%x0: float32[1x3x6x6]) {",
        "  %Conv_0/Transpose: float32[1x6x6x3] = Transpose(%x0) perm=0,2,3,1",
        "  %Conv_0:nhwc: float32[1x6x6x8] = Conv(%Conv_0/Transpose, %constant_0: float32[8x3x3x3], "
        f"float32[8]{{{', '.join(f'{b:g}' for b in bias_of(model))}}}) pads=1,1,1,1",
        "  %Conv_0: float32[1x8x6x6] = Transpose(%Conv_0:nhwc) perm=0,3,1,2",
        "  %line\\x0abreak: float32[1x8x6x6] = Relu(%Conv_0)",
        "  return %line\\x0abreak",
        "}",
    ]
    assert "= device QConv(" in (dumps / "quantise.txt").read_text()


def bias_of(model):
    return np.frombuffer(model.graph.initializer[1].raw_data, np.float32)


def test_a_dump_that_cannot_be_written_says_so(accel):
    g = Graph()
    result = accel("inspect", g.model(g.Neg(g.data(3))), status=1, env={"ACCEL_DUMP_IR": "absent"})
    assert "ACCEL_DUMP_IR: cannot write 'absent/import.txt'" in result.stderr


@pytest.mark.parametrize("op", FUNCTIONS)
def test_transposes_pass_through_every_function_of_one_element(accel, op):
    g = Graph()
    x = g.Mul(g.Tanh(g.conv(g.data(1, 3, 6, 6), 3, 8)), 1.4)
    assert g.check(accel, g.conv(getattr(g, op)(x), 8, 4))["Transpose"] == 2


def test_a_depthwise_and_a_pointwise_layer_become_one_separable(accel):
    g = Graph()
    x = g.Conv(g.data(1, 32, 48, 48), g.random(32, 1, 3, 3), g.random(32), group=32, pads=[1] * 4)
    model = g.model(y := g.Sigmoid(g.Conv(g.LeakyRelu(x), g.random(8, 32, 1, 1) / 9, g.random(8))))
    assert set(g.check(accel, y)) == {"SeparableConv", "Transpose"}
    assert accel.inspect(model)["macs"] == 48 * 48 * 32 * (9 + 8)


@pytest.mark.parametrize("guarded", [False, True])
def test_spelled_out_attention_becomes_one_node(accel, guarded):
    """A row that the mask hides wholly gives NaN, or zeroes after PyTorch's guard."""
    g = Graph()
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    queries, keys, values = (g.Transpose(g.data(2, 9, 3, 8), perm=order) for order in orders)
    mask = g.data(9, 9)
    x = g.Softmax(g.Add(g.Div(g.MatMul(queries, keys), 3.0), mask), axis=-1)
    x = g.Where(g.IsNaN(x), 0.0, x) if guarded else x
    y = g.Transpose(g.MatMul(x, values), perm=orders[0])
    assert set(g.check(accel, y)) == {"Reshape", "Attention", "Identity"}
    g.feed[mask][4] = -np.inf
    (result,) = accel.run(g.model(y), g.feed)
    np.testing.assert_array_equal(result[:, 4], 0 if guarded else np.nan)
    assert np.isfinite(result[:, 5]).all()


@pytest.mark.parametrize(
    ("build", "macs"),
    [
        (lambda g, x: g.LSTM(x, g.random(1, 20, 6), g.random(1, 20, 5)), 2 * 7 * 20 * (6 + 5)),
        (lambda g, x: g.GRU(x, g.random(1, 15, 6), g.random(1, 15, 5)), 2 * 7 * 15 * (6 + 5)),
        (
            lambda g, x: g.Attention(x, x, x, q_num_heads=2, kv_num_heads=2, is_causal=1),
            2 * 7 * 7 * 12,
        ),
    ],
    ids=["lstm", "gru", "attention"],
)
def test_all_that_multiplies_is_counted(accel, build, macs):
    g = Graph(opset=23)
    assert accel.inspect(g.model(build(g, g.data(2, 7, 6))))["macs"] == macs
