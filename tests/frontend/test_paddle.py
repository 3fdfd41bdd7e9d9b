# SPDX-License-Identifier: MIT
"""The Paddle importer, against Paddle itself."""

import json
import shutil

import numpy as np
import pytest

from tests.support.reference import assert_snr
from tests.support.shared import photos, shared_path
from tools.models import seed_paddle
from tools.models.paddle_program import Program, attribute, run_paddle

paddle = pytest.importorskip("paddle")
F, nn = paddle.nn.functional, paddle.nn
pytestmark = pytest.mark.filterwarnings("ignore")


def windows(x):
    w = paddle.sin(paddle.arange(144, dtype="float32")).reshape([4, 4, 3, 3])
    last = x.transpose([0, 2, 3, 1])
    return [
        F.conv2d(x, w, stride=2, padding="SAME"),
        F.conv2d(x, w[:, :2], padding=[1, 0, 2, 1], dilation=[1, 2], groups=2),
        F.conv2d(last, w, padding="VALID", data_format="NHWC"),
        F.conv2d_transpose(x, w, stride=2, padding=1, output_padding=1),
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, padding=1),
        F.avg_pool2d(x, 3, 1, padding=1, exclusive=False),
        F.adaptive_avg_pool2d(x, [4, 3]),
        F.adaptive_avg_pool2d(last, [3, 4], data_format="NHWC"),
        F.adaptive_max_pool2d(x, [3, 2]),
        F.pixel_shuffle(x, 2),
        F.channel_shuffle(x, 2),
        F.prelu(x, w[:, 0, 0, 0]),
        F.group_norm(x, 2),
        F.instance_norm(x),
        F.layer_norm(x, [6, 8], w.flatten()[:48]),
        F.batch_norm(x + 1, w[0, :, 0, 0] + 1, w[1, :, 0, 0].exp(), w[2, :, 0, 0], w[3, :, 0, 0]),
        paddle.vision.ops.deform_conv2d(x, x.tile([1, 5, 1, 1])[:, :18], w, padding=1),
    ]


def resampling(x):
    boxes = paddle.to_tensor([[0.5, 1, 5, 4], [2, 0, 7, 5.5], [1, 1, 3, 3]])
    return [
        F.interpolate(x, scale_factor=2),
        F.interpolate(x, size=[9, 5]),
        F.interpolate(x, size=paddle.shape(x)[2:] * 2, mode="bilinear"),
        F.interpolate(x, size=[7, 11], mode="bilinear", align_corners=True),
        F.interpolate(x, scale_factor=1.5, mode="bilinear", align_mode=1),
        F.interpolate(x, size=[8, 9], mode="bicubic"),
        F.grid_sample(x, x[..., :2].tanh(), align_corners=False),
        paddle.vision.ops.roi_align(x, boxes, paddle.to_tensor([2, 1], "int32"), 2),
        *(
            F.pad(x, [1, 2, 0, 3], mode, 1.5)
            for mode in ["constant", "reflect", "replicate", "circular"]
        ),
        F.pad(x, [0, 0, 1, 0, 0, 2, 1, 1]),
    ]


def arithmetic(x):
    y, n = x.flip([1, 3]), (x * 5).astype("int64")
    three = paddle.full([], 3, "int64")
    activations = "relu6 leaky_relu elu selu celu silu swish mish softplus hardtanh hardsigmoid"
    return [
        *(getattr(F, name)(x) for name in activations.split()),
        F.gelu(x, True), F.log_softmax(x, 1), F.normalize(x), x.clip(-1, 0.5), x.abs().rsqrt(),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
        x**3, x.square(), paddle.maximum(x, y), x % y, n // three, n % three, 2 - x,
        (n != 0) & ~(x > y), paddle.where(x <= y, x, y), x.masked_fill(x > 0, 2.0),
        paddle.add_n([x, y, x]), x.sum([1, 3]), x.mean(), x.max(2, keepdim=True), x.prod(0),
        (x > 1).any(3), (x > 0).sum(1), x.logsumexp(1), x.argmax(1), x.argmin(), x.cumsum(2),
        paddle.matmul(x, y, transpose_x=True), paddle.bmm(x[0], y[0].transpose([0, 2, 1])),
        paddle.einsum("bchw,bdhw->bcd", x, y),
    ]  # fmt: skip


def indexing(x):
    picks, order = paddle.to_tensor([3, 0, 0]), x.argsort(2, descending=True)
    changed = x.clone()
    changed[:, 1:3, ::2] = 7
    changed[:, -1] = x[:, 0] * 2
    return [
        x[:, -1], x[1:, ::2, None, 4:0:-1], changed, x.flatten(1, 2), x[:, :1].squeeze([1, 2]),
        x.unsqueeze([0, -1]), *x.split([1, -1, 2], 3), *x.unbind(1), paddle.stack([x, x], -1),
        x[:, :1].expand([-1, 3, -1, -1]), x[:1].expand_as(x), x.tile([2, 1]),
        x.roll([2, -1], [2, 3]),
        x.tril(1), x.triu(), x.gather(picks, 1), x.index_select(picks, 3), order,
        x.take_along_axis(order, 2), *x.topk(2, 1, largest=False), x.repeat_interleave(2, 1),
        paddle.nonzero(x > 1), x.masked_select(x < 0), F.one_hot(picks, 5),
        F.embedding(picks, x[0, 0], padding_idx=3), paddle.scatter(x[0], picks, x[1, :3], False),
        paddle.scatter_nd_add(x[0], picks.unsqueeze(1), x[1, :3]), paddle.linspace(0, 2, 7),
        *paddle.meshgrid(picks, paddle.arange(paddle.shape(x)[0])), x.numel(),
    ]  # fmt: skip


def detection(x):
    heads, sizes = (
        paddle.concat([x, -x, x * 2, x[:, :2]], 1),
        paddle.to_tensor([[90, 130], [50, 40]]),
    )
    decode = paddle.vision.ops.yolo_box
    return decode(heads, sizes.astype("int32"), [10, 13, 30, 22], 2, 0.3, 16, scale_x_y=1.05)


def control(x):
    def step(count, total):
        return count + 1, paddle.static.nn.cond(
            total.sum() > 0, lambda: total - x.abs(), lambda: total + 1
        )

    return paddle.static.nn.while_loop(
        lambda count, _: count < 5, step, [paddle.zeros([], "int64"), x]
    )


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 5, num_layers=2, direction="bidirectional")
        self.gru, self.plain, self.head = nn.GRU(8, 3), nn.SimpleRNN(8, 3), nn.Linear(10, 2)

    def forward(self, x):
        sequence, states = self.lstm(x[:, 0])
        return [self.head(sequence), *states, self.gru(x[:, 1])[0], self.plain(x[:, 2])[0]]


NETWORKS = [windows, resampling, arithmetic, indexing, detection, control, Recurrent]


def export(network, folder):
    paddle.seed(0)
    network = network() if isinstance(network, type) else network
    spec = [paddle.static.InputSpec([None, 4, 6, 8], name="x")]
    static = paddle.jit.to_static(network, input_spec=spec, full_graph=True)
    paddle.jit.save(static, str(folder / "inference"))


@pytest.mark.parametrize("network", NETWORKS)
def test_operations(accel, tmp_path, rng, network):
    x = rng.standard_normal((2, 4, 6, 8), np.float32)
    export(network, tmp_path / "model")
    expected = [
        output.numpy() for output in paddle.jit.load(str(tmp_path / "model" / "inference"))(x)
    ]
    assert_snr(expected, accel.run(tmp_path / "model", {"x": x}), 90)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("PP-LCNet_x0_25_textline_ori", [(160, 80)]), ("PP-OCRv6_tiny_det", [(320, 320), (256, 96)])],
)
def test_trained(accel, name, sizes):
    folder = shared_path(f"paddle/{name}")
    pages = seed_paddle.page_inputs([p for p in photos("documents") if "page" in p.name][:2])[
        "image"
    ]
    for width, height in sizes:
        feed = {"x": np.ascontiguousarray(pages[:, :, 100 : 100 + height, 100 : 100 + width])}
        assert_snr(run_paddle(folder, feed), accel.run(folder, feed), 70)


@pytest.mark.slow
def test_picodet(accel, tmp_path):
    path, pages = shared_path("paddle/picodet-layout/inference.json"), photos("documents")
    parameters = seed_paddle.seed_detector(path, pages[5:6])
    program, feed = Program(path), seed_paddle.page_inputs(pages[6:8])
    folder = program.save(tmp_path / "model", parameters)
    (boxes, counts), (our_boxes, our_counts) = run_paddle(folder, feed), accel.run(folder, feed)
    assert counts.tolist() == our_counts.tolist() == [100, 100]
    # Boxes whose scores are all but equal may swap places.
    distances = np.abs(boxes[:, None] - our_boxes).max(2)
    assert distances.min(0).max() < 0.05 and distances.min(1).max() < 0.05

    attribute(next(program.operations("multiclass_nms3")), "score_threshold")["D"] = 2.0
    folder, feed = program.save(tmp_path / "strict", parameters), seed_paddle.page_inputs(pages[:1])
    boxes, counts = accel.run(folder, feed)
    assert (boxes.shape, counts.tolist()) == ((0, 6), [0])


@pytest.mark.slow
def test_latex_ocr(accel, tmp_path):
    path = shared_path("paddle/latex-ocr/inference.json")
    parameters, program = seed_paddle.seed_recogniser(path), Program(path)
    loop = next(program.operations("while"))
    encoded = [op for op in program.top if op["#"] == "1.layer_norm"][-1]["O"][0]
    tokens, last_logits = loop["O"][3], loop["O"][5]
    program.fetch([encoded, tokens, last_logits])
    limits = [attribute(op, "values")["D"][0] for op in program.operations("assign_value_")]
    limits = [limit for limit in limits if limit["D"] == 512]
    for steps, size in enumerate([(32, 32), (48, 160), (64, 96)], 1):
        for limit in limits:
            limit["D"] = float(steps)
        folder = program.save(tmp_path / "model", parameters)
        greedy = Program(folder / "inference.json")
        greedy.make_greedy()
        feed = seed_paddle.formula_inputs(photos("documents")[1], *size)
        actual = accel.run(folder, feed, "--greedy")
        assert_snr(greedy.run(parameters, feed), actual, 70)
        assert actual[1].shape == (1, steps + 1)


def test_a_program_that_an_editor_saved(accel, tmp_path):
    export(detection, tmp_path)
    path = tmp_path / "inference.json"
    before = accel.inspect(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert accel.inspect(path) == before


def test_damaged_model(accel, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    assert "no inference.json" in accel.fails("inspect", folder)
    source = shared_path("paddle/PP-LCNet_x0_25_textline_ori")
    text, weights = (source / "inference.json").read_text(), folder / "inference.pdiparams"
    (folder / "inference.json").write_text(text)
    assert "cannot read 'inference.pdiparams'" in accel.fails("inspect", folder)
    weights.write_bytes((source / weights.name).read_bytes()[:-1])
    assert "truncated" in accel.fails("inspect", folder)
    assert "Paddle parameter file" in accel.fails("inspect", weights)
    shutil.copyfile(shared_path("paddle/PP-OCRv6_tiny_det") / weights.name, weights)
    assert "another model" in accel.fails("inspect", folder)
    (folder / "inference.json").write_text(text[:-100])
    assert "truncated" in accel.fails("inspect", folder)
    (folder / "inference.json").write_text(
        text.replace("1.relu", "1.new").replace("1.softmax", "1.odd")
    )
    assert "unsupported operators: new, odd" in accel.fails("inspect", folder)
