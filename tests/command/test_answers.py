# SPDX-License-Identifier: MIT
"""Boxes, text and pictures from a model's outputs."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support.graphs import constant_model, with_config
from tests.support.shared import YOLOX_OPTIONS, shared_path
from tools.models.builder import GraphBuilder
from tools.models.seed_paddle import recogniser_config


def drawn(accel, *arguments):
    result = accel("run", *arguments, "--draw", "drawn.png")
    return result.stdout.splitlines(), np.asarray(Image.open(accel.folder / "drawn.png"))


def test_box_rows(accel, tmp_path):
    Image.new("RGB", (100, 50)).save(tmp_path / "page.png")
    (tmp_path / "labels").write_text("text\ntable\n")
    rows = np.float32([[0, 0.3, -9, 0, 500, 500], [1, 0.9, 10, 5, 60, 40]])
    call = [constant_model(rows, np.int32([2])), "page.png", "--labels", "labels"]
    lines, picture = drawn(accel, *call)
    assert [line.split() for line in lines[1:]] == [
        ["90.0%", "table", "(10,", "5)", "to", "(60,", "40)"]
    ]
    outline = np.zeros((50, 100), bool)
    outline[5:41, 10:61] = True
    outline[6:40, 11:60] = False
    np.testing.assert_array_equal(picture.any(2)[14:], outline[14:])
    label = picture[:14, 12:60].reshape(-1, 3)
    assert len(np.unique(label, axis=0)) > 10 and not picture[:14, 90:].any()
    lines, _ = drawn(accel, *call, "--threshold", 0.2)
    assert [" ".join(line.split()) for line in lines[2:]] == ["30.0% text (0, 0) to (100, 50)"]
    assert drawn(accel, *call, "--threshold", 0.95)[0][1] == "  no boxes"


def test_page_to_labelled_boxes(accel, tmp_path):
    """The score is the image's mean, and the corners are divided by scale_factor."""
    graph = GraphBuilder()
    image, scale = graph.input("image", ["n", 3, "h", "w"]), graph.input("scale_factor", ["n", 2])
    grey = graph.node("Conv", image, np.full((1, 3, 1, 1), 1 / 3, np.float32))
    score = graph.node("Flatten", graph.node("GlobalAveragePool", grey))
    divisors = graph.node("Gather", scale, np.int64([1, 0, 1, 0]), axis=1)
    corners = graph.node("Div", np.float32([[8, 4, 32, 16]]), divisors)
    rows = graph.node("Concat", np.float32([[1]]), score, corners, axis=1)
    config = """
        Preprocess:
        - {type: Resize, target_size: [32, 64], keep_ratio: false}
        - {type: NormalizeImage, is_scale: true, norm_type: none}
        label_list: [text, table]"""
    model = with_config(tmp_path, graph.model(rows, graph.node("Identity", np.int32([1]))), config)
    Image.new("RGB", (128, 320), (204, 204, 204)).save(tmp_path / "page.png")
    for path in (model, accel.compile(model, tmp_path / "page.png")):
        score, *words = accel("run", path, "page.png").stdout.splitlines()[1].split()
        assert abs(float(score[:-1]) - 80) < 1 and " ".join(words) == "table (16, 40) to (64, 160)"


def test_formula_to_latex(accel, tmp_path):
    graph = GraphBuilder()
    graph.input("image", [1, 1, "h", "w"])
    scores = np.float32([[-99, -99, -99, 0, 0.1]])
    tokens = graph.node("Multinomial", scores, sample_size=24, dtype=onnx.TensorProto.INT64)
    model = with_config(tmp_path, graph.model(tokens), recogniser_config(5))
    Image.new("L", (90, 40)).save(tmp_path / "formula.png")
    greedy, first, again, other = (
        accel("run", model, "formula.png", option).stdout.split()[1]
        for option in ("--greedy", "--seed=1", "--seed=1", "--seed=2")
    )
    assert greedy == "x_{4}" * 24
    assert first == again != other and first.replace("3", "4") == greedy


def test_yolo_boxes_are_mapped_to_the_image(accel, tmp_path):
    Image.new("RGB", (128, 64)).save(tmp_path / "wide.png")
    output = np.zeros((1, 6, 20), np.float32)
    output[0, :, 3] = [32, 32, 20, 10, 0.1, 0.8]
    options = ["--boxes", "yolov8", "--resize", "letterbox", "--anchor", "center"]
    compiled = accel.compile(constant_model(output), None, *options, target="cpu")
    line = accel("run", compiled, "wide.png").stdout.splitlines()[1]
    assert " ".join(line.split()) == "80.0% class 1 (44, 22) to (84, 42)"


def with_metadata(model, **entries):
    onnx.helper.set_model_props(model, entries)
    return model


@pytest.mark.parametrize("name", ["cat", "it's", "\"a\" 'b'", "a\\", "}, 2: 字"])
def test_names_in_the_metadata_serve_a_named_task(accel, name):
    Image.new("RGB", (64, 64)).save(accel.folder / "a.png")
    output = np.zeros((1, 6, 4), np.float32)  # with two labels, a line of text has this shape too
    output[0, :, 3] = [32, 32, 20, 10, 0.1, 0.8]
    model = with_metadata(constant_model(output), names=str({0: "dog", 1: name}))
    assert "outputs" in json.loads(accel("run", model, "a.png", "--json").stdout)
    compiled = accel.compile(model, None, "--boxes=yolov8", target="cpu")
    assert json.loads(accel("run", compiled, "a.png", "--json").stdout)["boxes"][0]["label"] == name


@pytest.mark.parametrize(
    "names", ["{", "{0", "{0:", "{0: 'a", "{0: 'a\\", "{0: 'a'", "{1: 'a', 0: 'b'}", "['a', 'b']"]
)
def test_odd_names_are_passed_over(accel, names):
    Image.new("RGB", (64, 64)).save(accel.folder / "a.png")
    model = with_metadata(constant_model(np.float32([[0.75, 0.25]])), names=names)
    assert "class 0" in accel("run", model, "a.png", "--task=classes").stdout


def test_characters_in_the_metadata(accel, identity):
    x = np.eye(5, dtype=np.float32)[np.newaxis, [1, 2, 0, 2, 4, 3]]
    model = with_metadata(onnx.load(identity(x.shape)), character="a\r\nl\né\n")
    assert accel("run", model, *accel.input_options({"x": x})).stdout == "  all é\n"
    (accel.folder / "others").write_text("x\ny\nz\n")
    assert "xyy z" in accel("run", model, *accel.input_options({"x": x}), "--labels=others").stdout


def test_a_character_that_no_font_has_draws_one_warning(accel):
    for name in "ab":
        Image.new("RGB", (64, 64)).save(accel.folder / f"{name}.png")
    model = constant_model(np.float32([[1, 0]]))
    for label, warnings in ("é", 0), ("\U0010fffd", 1):
        (accel.folder / "labels").write_text(f"{label}\nother\n", "utf-8")
        told = accel("run", model, "a.png", "b.png", "--labels=labels", "--draw=drawn").stderr
        assert told.count("no font has") == told.count("U+10FFFD") == warnings


def test_detector_with_the_wrong_options(accel, tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    (tmp_path / "labels").write_text("background\ncat\ndog\n")
    output = np.zeros((1, 6, 84), np.float32)
    output[0, :, 4] = [32, 32, 20, 10, 0.1, 0.8]
    output[0, :, 5] = [12, 12, 20, 10, 0.7, 0.1]
    call = ["run", accel.save(constant_model(output)), "a.png"]
    assert "1x6x84 is not what --boxes says" in accel.fails(*call, "--boxes=yolov5")
    assert "3 labels, but the model has 2" in accel.fails(
        *call, "--boxes=yolov8", "--labels=labels"
    )
    assert "give --boxes" in accel.fails(*call, "--draw=drawn.png")


def test_class_map_lies_on_the_photo_and_has_a_legend(accel, tmp_path):
    Image.new("RGB", (64, 32), (100, 100, 100)).save(tmp_path / "a.png")
    (tmp_path / "labels").write_text("sky\ncat\ndog\n")
    classes = np.zeros((1, 8, 8), np.int64)
    classes[:, :, 2:] = 2
    result = accel("run", constant_model(classes), "a.png", "--labels=labels", "--draw=drawn.png")
    dog, sky = (line.split()[1:] for line in result.stderr.splitlines()[-2:])
    assert (dog[1:], sky) == (["75.0%", "dog"], ["#000000", "25.0%", "sky"])
    picture = Image.open(tmp_path / "drawn.png")
    assert picture.size == (64, 32) and picture.getpixel((0, 0)) == (50, 50, 50)
    assert picture.getpixel((63, 31)) == tuple((c + 100) // 2 for c in bytes.fromhex(dog[0][1:]))


def test_class_map_in_either_layout(accel, identity, rng):
    classes = rng.integers(0, 4, (12, 16))
    scores = np.eye(4, dtype=np.float32)[classes][np.newaxis]
    for x in (scores, scores.transpose(0, 3, 1, 2), classes[np.newaxis]):
        _, picture = drawn(accel, identity(x.shape, x.dtype), *accel.input_options({"x": x}))
        pairs = {
            (label, *colour)
            for label, colour in zip(classes.flat, picture.reshape(-1, 3), strict=True)
        }
        assert len(pairs) == len({pair[1:] for pair in pairs}) == 4


def test_channels_are_not_passed_off_as_classes(accel, identity, rng):
    x = rng.random((1, 4, 12, 16), np.float32)
    legend = accel("run", identity(x.shape), *accel.input_options({"x": x}), "--draw=a.png").stderr
    assert "%  channel 3" in legend and "%  class" not in legend


def test_depth_map_grows_lighter(accel, identity):
    x = np.linspace(3, 7, 32, dtype=np.float32).reshape(1, 1, 4, 8)
    _, picture = drawn(accel, identity(x.shape), *accel.input_options({"x": x}))
    assert np.all(np.diff(picture.reshape(-1, 3) @ [0.3, 0.59, 0.11]) > 0)


def test_text_line(accel, identity, tmp_path):
    (tmp_path / "characters").write_text("a\nl\né\n", encoding="utf-8")
    x = np.eye(5, dtype=np.float32)[np.newaxis, [0, 1, 1, 2, 0, 2, 2, 4, 3, 0]]
    options = [*accel.input_options({"x": x}), "--labels", "characters"]
    assert accel("run", identity(x.shape), *options).stdout == "  all é\n"


def test_trained_detector_finds_the_people(accel):
    options = [*YOLOX_OPTIONS, "--boxes=yolox"]
    model, photo = (
        shared_path("models/yolox-nano.onnx"),
        shared_path("images/scenes/five-people.jpg"),
    )
    assert accel("run", model, photo, *options).stdout.count("class 0 ") == 5
