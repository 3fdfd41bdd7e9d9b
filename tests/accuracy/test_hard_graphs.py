# SPDX-License-Identifier: MIT
"""Hard graphs against ONNX Runtime: each kind alone, then seeded mixtures of them.

`make hard-graphs` runs thousands of the mixtures.
"""

import copy
import itertools
import os

import numpy as np
import pytest
from onnx import helper

from tests.accuracy import hard_graphs, measure
from tests.accuracy.hard_graphs import HardNet
from tests.accuracy.nets import f32, ints
from tests.support.reference import onnxruntime_session, snr

MIXTURES = int(os.environ.get("ACCEL_HARD_GRAPHS", "30"))
SAMPLES = 8
AIM = 26 + 6 / SAMPLES**0.5
# A softmax that sharpens at another size, and a logarithm of a sigmoid's far tail.
ALWAYS_MIXED = {63, 431}
# These meet the aim on their samples, and give 17 to 20 dB on some new inputs.
SHORT_ON_NEW_INPUTS = {
    376: "a unit norm of channels that are all near zero at a few positions",
    1985: "the steep end of an Acos, after a huge channel",
    2337: "a logit that jumps where float's own sigmoid reaches 1",
}
OTHER_SIZES = [(3, 4), (32, 40), (6, 64)]


def with_sigmoids_spelled_out(model):
    """ONNX Runtime's Sigmoid is off by 1e-7, which is all of a tail that a logarithm then reads."""
    model, nodes = copy.deepcopy(model), []
    for node in model.graph.node:
        if node.op_type != "Sigmoid":
            nodes.append(node)
            continue
        (x,), (y,) = node.input, node.output
        nodes += [
            helper.make_node("Constant", [], [f"{y}.one"], value_float=1.0),
            helper.make_node("Neg", [x], [f"{y}.negated"]),
            helper.make_node("Exp", [f"{y}.negated"], [f"{y}.power"]),
            helper.make_node("Add", [f"{y}.power", f"{y}.one"], [f"{y}.sum"]),
            helper.make_node("Reciprocal", [f"{y}.sum"], [y]),
        ]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


class Compiled:
    """The samples' mask inputs hide nothing, which is the harder case."""

    def __init__(self, accel, net, *outputs):
        self.accel, self.net, self.path = accel, net, accel.new_path(".accel")
        model = net.model(*outputs)
        self.reference = onnxruntime_session(with_sigmoids_spelled_out(model))
        self.samples = [net.feed(masked=False) for _ in range(SAMPLES)]
        options = "-o", self.path, "--calibrate", accel.samples(self.samples), "--threads", 1
        self.messages = accel("compile", model, *options).stderr
        self.report = accel.inspect(self.path)

    def expected(self, feeds):
        return measure.join([self.reference.run(None, feed) for feed in feeds])

    def is_well_conditioned(self, feeds):
        """Whether float itself keeps 25 dB when these inputs get noise at 40 dB."""
        noisy = [
            {**feed, "x": feed["x"] + self.net.normal(*feed["x"].shape) / 100} for feed in feeds
        ]
        return measure.worst_snr(self.expected(feeds), self.expected(noisy)) >= 25

    def results(self, feeds):
        return self.expected(feeds), measure.accel_results(self.accel, self.path, feeds)

    def snr(self, size=None):
        feeds = [self.net.feed(size) for _ in range(2 if size else 4)]
        return measure.worst_snr(*self.results(feeds))

    def assert_right(self, partitions=None):
        assert "warning" not in self.messages
        assert self.snr() >= 25
        assert self.report["device_macs"] == self.report["macs"]
        assert partitions in (None, self.report["device_partitions"])


@pytest.mark.parametrize(
    ("activation", "exponent"), list(zip(hard_graphs.ACTIVATIONS, range(-9, -41, -4), strict=True))
)
def test_a_nearly_dead_channel(accel, activation, exponent):
    net = HardNet(-exponent)
    Compiled(accel, net, net.odd_channels(net.stem, 10.0**exponent, activation)).assert_right(1)


def test_a_nearly_dead_gain_in_a_norm(accel):
    net = HardNet(0)
    gain = np.logspace(-24, 0, net.channels, dtype=f32)
    normed = net("InstanceNormalization", net.stem, gain, gain)
    Compiled(accel, net, net("HardSwish", normed)).assert_right(1)


# Every pair of a value and a spelling, and of either and a source.
MASKS = [
    (value, spelling, hard_graphs.MASK_SOURCES[(i + j) % 4])
    for (i, value), (j, spelling) in itertools.product(
        enumerate(hard_graphs.MASK_VALUES), enumerate(hard_graphs.MASK_SPELLINGS)
    )
]


@pytest.mark.parametrize(("value", "spelling", "source"), MASKS)
def test_a_mask(accel, value, spelling, source):
    net = HardNet(len(spelling), open_size=source == "shape")
    compiled = Compiled(
        accel, net, net.mix(net.masked_attention(net.stem, value, spelling, source))
    )
    compiled.assert_right(1)
    if net.open_size:
        assert min(compiled.snr((2, 3)), compiled.snr((16, 20))) >= 25


@pytest.mark.parametrize("value", [-100, -1e4, -1e9])
@pytest.mark.parametrize("spelling", ["add", "where"])
def test_a_row_that_is_all_masked(accel, value, spelling):
    """Float gives its scores' softmax or equal weights, by the spelling and the value."""
    net = HardNet(0)
    kept = np.tri(net.size[0] * net.size[1], dtype=bool)
    kept[::2] = False
    rows = net.turned(net.flat(net.stem))
    scores = net("MatMul", net.project(rows), net.turned(net.project(rows)))
    weights = net("Softmax", net.hide(scores, f32(0.4), kept, f32(value), spelling))
    Compiled(accel, net, net("MatMul", weights, rows)).assert_right(1)


@pytest.mark.parametrize("reader", ["Sigmoid", "Softmax", "LogSoftmax", "Identity"])
def test_a_mask_outside_attention(accel, reader):
    net = HardNet(1)
    mask = np.where(net.rng.random((net.channels, *net.size)) < 0.3, -1e9, 0).astype(f32)
    mask[0] = 0
    along = {"axis": 1} if "Softmax" in reader else {}
    compiled = Compiled(accel, net, net(reader, net("Add", net.stem, mask), **along))
    (expected,), (actual,) = compiled.results([net.feed()])
    assert snr(expected[expected > -1e8], actual[expected > -1e8]) >= 25
    assert compiled.report["device_partitions"] == 1


@pytest.mark.parametrize("epsilon", [1e-5, 1e-12])
@pytest.mark.parametrize("kind", hard_graphs.GUARDS)
def test_a_guarded_pole(accel, kind, epsilon):
    net = HardNet(2)
    Compiled(accel, net, net.mix(net.guarded(net.stem, kind, epsilon))).assert_right()


@pytest.mark.parametrize("op", ["Log", "Reciprocal"])
def test_a_pole_that_only_rounding_reaches(accel, op):
    """The samples keep away from it, but other inputs come within a step."""
    net = HardNet(3)
    small = net("Mul", net("Softplus", net.stem), net("Softplus", net.mix(net.stem)))
    compiled = Compiled(accel, net, net(op, net("Max", net("Floor", net("Neg", small)), small)))
    (expected,), (actual,) = compiled.results([{"x": 4 * net.feed()["x"]}])
    assert np.isfinite(expected).all() and np.isfinite(actual).all()


def test_a_logit_reads_the_tails_of_its_sigmoid(accel):
    """A sigmoid of 16 bits would leave it 36 dB."""
    net = HardNet(2)
    assert Compiled(accel, net, net.guarded(net.stem, "logit", 1e-12)).snr() >= 40


@pytest.mark.parametrize("factor", [300, 3000, 1e6])
@pytest.mark.parametrize("kind", hard_graphs.NORMS)
def test_outliers_before_a_norm(accel, kind, factor):
    net = HardNet(4)
    Compiled(accel, net, net.mix(net.outliers(net.stem, factor, kind))).assert_right()


SIZE_CANCELS = {"mean", "pool", "pool-left", "unit-grid", "waves", "gate"}


@pytest.mark.parametrize("kind", hard_graphs.SIZED)
def test_a_range_that_follows_the_size(accel, kind):
    net = HardNet(5, open_size=True)
    compiled = Compiled(accel, net, net.mix(net.sized(net.stem, kind)))
    assert min(compiled.snr(size) for size in [None, *OTHER_SIZES, (96, 128)]) >= 25
    if kind in SIZE_CANCELS:
        compiled.assert_right()


@pytest.mark.parametrize("kind", ["grid", "heat", "gram"])
def test_a_fixed_size_needs_no_float(accel, kind):
    net = HardNet(5)
    Compiled(accel, net, net.mix(net.sized(net.stem, kind))).assert_right(1)


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("then", ["Identity", "Transpose"])
def test_scores_that_are_joined_to_pixels(accel, axis, then):
    net = HardNet(6)
    positions = net.size[0] * net.size[1]
    boxes = net("Add", net.flat(net.mix(net.stem, outputs=4)), net.normal(4, positions) * 20)
    scores = net("Sigmoid", net("Sub", net.flat(net.mix(net.stem, outputs=5)), f32(5)))
    parts = [net("Mul", boxes, f32(32)), scores]
    parts = [net.turned(part) if axis == 2 else part for part in parts]
    compiled = Compiled(accel, net, net(then, net("Concat", *parts, axis=axis)))
    compiled.assert_right(1)
    (expected,), (actual,) = compiled.results([net.feed()])
    in_rows = (axis == 1) == (then == "Identity")
    expected, actual = (
        a.reshape(9, -1) if in_rows else a.reshape(-1, 9).T for a in (expected, actual)
    )
    assert snr(expected[4:], actual[4:]) >= 25
    assert np.abs(expected[:4] - actual[:4]).std() < 2


@pytest.mark.parametrize("shape", [(8, 2), (8, 4), (16,)], ids=["pairs", "fours", "flat"])
def test_a_batch_that_cannot_be_one(accel, shape):
    net = HardNet(7)
    net.inputs[0].type.tensor_type.shape.dim[0].dim_param = "n"
    pairs = net("Reshape", net.stem, ints(-1, 2, net.channels, *net.size))
    model = net.model(net("ReduceMean", pairs, ints(1), keepdims=0))
    samples = accel.new_path(".npy")
    np.save(samples, net.normal(*shape, 3, *net.size))
    compiled = accel.compile(model, samples)
    assert accel.inspect(compiled)["inputs"][0]["shape"][0] == (*shape, 2)[1]
    feed = {"x": net.normal(6, 3, *net.size)}
    assert snr(onnxruntime_session(model).run(None, feed)[0], accel.run(compiled, feed)[0]) >= 25
    accel("compare", model, compiled, "--inputs", samples)


@pytest.mark.parametrize("seed", sorted({*range(MIXTURES), *ALWAYS_MIXED}))
def test_the_aim_is_met_or_a_warning_says_that_it_is_not(accel, seed):
    net = HardNet(1000 + seed, open_size=seed % 2)
    x = net.stem
    for _ in range(net.choose([1, 2, 2, 3])):
        x = net.any_block(x)
    compiled = Compiled(accel, net, net.choose([x, net.mix(x)]))
    met = "is missed" not in compiled.messages
    if met:
        assert measure.worst_snr(*compiled.results(compiled.samples)) >= AIM - 0.2
    short = {}
    for size in [None, *OTHER_SIZES] if net.open_size else [None]:
        feeds = [net.feed(size) for _ in range(4)]
        expected, actual = compiled.results(feeds)
        if not np.isfinite(expected[0]).all():
            continue
        assert np.isfinite(actual[0]).all()
        # The aim is for the samples. New inputs may fall somewhat short of it, and far short if
        # they bring events that are too rare for eight small samples to show.
        judged = met and not net.has_rare_events and compiled.is_well_conditioned(feeds)
        if judged and (decibels := measure.worst_snr(expected, actual)) < 20:
            short[size] = decibels
    if short and seed in SHORT_ON_NEW_INPUTS:
        pytest.xfail(f"{SHORT_ON_NEW_INPUTS[seed]}: {short}")
    assert not short
