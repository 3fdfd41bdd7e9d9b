# SPDX-License-Identifier: MIT
"""What the compiler says of its own work."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from tests.accuracy import measure
from tests.accuracy.nets import CHANNELS, SHAPE, Net, f32, ints, samples
from tests.support.reference import assert_snr, run_onnxruntime


def plain_model(shape=SHAPE):
    net = Net(shape)
    return net.model(net.conv(net("Relu", net.conv(depth=shape[1]))))


def compile_with(accel, model, feeds, *options):
    """The compiled file, and what the command said."""
    path = accel.new_path(".accel")
    if feeds is not None:
        options = (
            "--calibrate",
            accel.samples(feeds) if isinstance(feeds, list) else feeds,
            *options,
        )
    return path, accel("compile", model, "-o", path, "--threads", 1, *options).stderr


def warnings_in(text):
    return [line for line in text.splitlines() if line.startswith("accel: warning: ")]


def test_the_summarys_figures_are_true(accel, rng):
    shape = (1, CHANNELS, 40, 40)
    model, feeds = plain_model(shape), samples(rng, 8, shape)
    path, text = compile_with(accel, model, feeds, "--snr", 55)
    assert warnings_in(text) == []
    expected = measure.reference_results(model, feeds)
    measured = measure.worst_snr(expected, measure.accel_results(accel, path, feeds))
    assert float(re.search(r"SNR (\S+) dB", text)[1]) == pytest.approx(measured, abs=0.1)
    cycles = (
        accel.inspect(path)["cycles"]
        / accel.inspect(accel.compile(model, feeds, "--snr", 1))["cycles"]
    )
    assert f"in 2 of 2 layers, for {100 * (cycles - 1):.0f}% more cycles" in text
    assert "1 partition" in text and "100.0% on the device" in text


def test_an_output_that_jumps_is_judged_before_the_jump(accel, rng):
    net = Net()
    scores = net.conv()
    _, text = compile_with(accel, net.model(net("ArgMax", scores, axis=1)), samples(rng, 8))
    assert f"measured at {scores}" in text


def test_rows_that_a_top_k_picks_are_judged_in_the_order_of_float(accel, rng):
    net = Net()
    rows = net.tokens()
    _, best = net.node_with_outputs("TopK", 2, net.dense(rows, 1), ints(60), axis=1)
    picked = net("GatherElements", rows, net("Tile", best, ints(1, 1, CHANNELS)), axis=1)
    path, text = compile_with(accel, net.model(net.dense(picked)), samples(rng, 8), "--snr", 20)
    assert warnings_in(text) == [] and "in float" not in text
    assert "uint8" in {layer["dtype"] for layer in accel.inspect(path)["layers"]}


def test_an_aim_out_of_reach_draws_a_warning_and_keeps_the_device(accel, rng):
    path, text = compile_with(accel, plain_model(), samples(rng, 8), "--snr", 130)
    (warning,) = warnings_in(text)
    assert "aim of 130.0 dB is missed" in warning
    assert accel.inspect(path)["cpu_nodes"] == []


def test_only_the_nodes_at_fault_run_in_float(accel, rng):
    net = Net()
    large = net("Mul", net("Abs", net.x), f32(1e5))
    total = net("Add", net.conv(net("Tanh", net.conv())), large)
    small = net("Sub", net("Abs", total), large)
    model = net.model(net.conv(net("Tanh", net.conv(small))))
    unseen, *feeds = samples(rng, 9)
    path, text = compile_with(accel, model, feeds)
    assert warnings_in(text) == [] and "nodes in float on the CPU" in text
    assert_snr(run_onnxruntime(model, unseen), accel.run(path, unseen), 25)
    report = accel.inspect(path)
    reasons = {node["op"]: node["reason"] for node in report["cpu_nodes"]}
    assert "16 bits" in reasons["Sub"] and "Tanh" not in reasons
    assert report["device_macs"] == report["macs"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda n: n("Floor", n.x), "nothing runs on the device"),
        (
            lambda n: n(
                "LSTM",
                n("Reshape", n.conv(), ints(20, 12, 8)),
                n.normal(1, 256, 8),
                n.normal(1, 256, 64) / 8,
                hidden_size=64,
                clip=4.0,
            ),
            "only 13% of the MACs run on the device",
        ),
    ],
    ids=["nothing", "little"],
)
def test_an_idle_device_draws_a_warning(accel, rng, build, message):
    net = Net()
    _, text = compile_with(accel, net.model(build(net)), samples(rng, 8))
    (warning,) = warnings_in(text)
    assert message in warning and "because" in warning


@pytest.mark.parametrize("repeats", [1, 20])
def test_too_few_samples(accel, rng, repeats):
    _, text = compile_with(accel, plain_model(), samples(rng, 1) * repeats)
    (warning,) = warnings_in(text)
    assert "too few samples" in warning


@pytest.mark.parametrize("place", [0, 5])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_not_finite_is_named_and_left_out(accel, rng, value, place):
    model = plain_model()
    unseen, *feeds = samples(rng, 10)
    feeds[place]["x"][1, 2, 3, 4] = value
    path, text = compile_with(accel, model, feeds)
    (warning,) = warnings_in(text)
    assert f"{place:04}.npz: the sample holds NaN or Inf" in warning
    assert_snr(run_onnxruntime(model, unseen), accel.run(path, unseen), 25)
    assert accel.inspect(path)["cpu_nodes"] == []


def test_a_sample_in_a_stack_is_named_by_its_place(accel, rng):
    stack = rng.standard_normal((10, *SHAPE), f32)
    stack[3] = 0
    np.save(accel.folder / "stack.npy", stack)
    (warning,) = warnings_in(compile_with(accel, plain_model(), "stack.npy")[1])
    assert "stack.npy[3]: the sample is blank" in warning


def test_samples_that_are_all_useless(accel):
    _, text = compile_with(accel, plain_model(), [{"x": np.full(SHAPE, np.nan, f32)}] * 7)
    assert "0000.npz: the sample holds NaN" in text and "2 more samples" in text
    assert "nothing runs on the device" in text


def test_a_blank_picture(accel, rng):
    for index in range(8):
        pixels = rng.integers(0, 256, (12, 12, 3), np.uint8)
        Image.fromarray(pixels).save(accel.folder / f"{index}.png")
    Image.new("RGB", (30, 20), (10, 200, 30)).save(accel.folder / "green.png")
    model = plain_model((1, 3, 12, 12))
    _, text = compile_with(accel, model, accel.folder, "--mean", "1,2,3", "--std", "50,60,70")
    (warning,) = warnings_in(text)
    assert "green.png: the sample is blank" in warning


def test_options_that_have_no_effect(accel, rng):
    shape = (1, 3, 12, 12)
    model, feeds = plain_model(shape), samples(rng, 8, shape)
    compiled = accel.compile(model, feeds)
    quantised, _ = measure.quantise_with_peer(accel, accel.save(model), feeds)

    def idle(*arguments):
        lines = warnings_in(compile_with(accel, *arguments)[1])
        assert all("no effect" in line for line in lines)
        return sorted(re.search(r"--[a-z-]+", line)[0] for line in lines)

    assert idle(compiled, feeds, "--snr", 40) == ["--calibrate", "--snr"]
    assert idle(model, feeds, "--snr", 40, "--target", "cpu") == ["--calibrate", "--snr"]
    assert idle(quantised, None, "--snr", 40, "--max-samples", 3) == ["--max-samples", "--snr"]
    assert idle(quantised, feeds) == ["--calibrate"]
    assert idle(compiled, None, "--fill", 9, "--max-side", 99) == ["--fill", "--max-side"]
    assert idle(plain_model(), samples(rng, 8), "--bgr") == ["--bgr"]
    assert idle(compiled, None, "--resize", "letterbox", "--fill", 9, "--target", "odpu-256") == []


def test_compare_counts_what_is_not_finite(accel, rng):
    def root(offset):
        net = Net()
        return net.model(net("Sqrt", net("Add", net("Abs", net.x), f32(offset))))

    feed = {"x": np.ones(SHAPE, f32)}
    feed["x"][0, 0, 0, :3] = 0
    arguments = "compare", root(1e-9), accel.compile(root(-1e-9), target="cpu")
    result = accel(*arguments, "--inputs", accel.samples(feed), "--json")
    (output,) = json.loads(result.stdout)["outputs"]
    assert output["non_finite"] == 3 and output["snr_db"] == -300 and output["max_error"] > 1e38
    assert "NaN or Inf" in warnings_in(result.stderr)[0]
    assert "-inf" in accel(*arguments, "--inputs", accel.samples(feed)).stdout
