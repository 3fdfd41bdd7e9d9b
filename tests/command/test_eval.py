# SPDX-License-Identifier: MIT
"""`accel eval`, held to ONNX Runtime's classes and to pycocotools."""

import copy
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support.reference import run_onnxruntime
from tests.support.shared import YOLOX_OPTIONS, shared_path
from tools.models import fashion
from tools.models.builder import GraphBuilder

SIDE = 64
CATEGORY_IDS = [2, 3, 7, 10, 40]


def evaluate(accel, *arguments, status=0):
    result = accel("eval", *arguments, "--json", "--threads=1", status=status)
    warnings = [line for line in result.stderr.splitlines() if line.startswith("accel: warning:")]
    return json.loads(result.stdout), "\n".join(warnings)


class Wardrobe:
    """Fashion-MNIST pictures in class folders, with every fourth in a wrong one."""

    def __init__(self, folder):
        self.folder = folder
        self.images, classes = fashion.load("t10k", 60)
        self.classes = np.where(np.arange(60) % 4, classes, np.arange(60) % 10)
        (folder / "labels.txt").write_text("\n".join(fashion.LABELS))

    def fill(self, names):
        """`names` has the folder of each class to write. Gives the figures to expect."""
        chosen = np.flatnonzero(np.isin(self.classes, list(names)))
        for index in chosen:
            path = self.folder / "data" / names[self.classes[index]] / f"{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(self.images[index]).save(path)
        (logits,) = run_onnxruntime(fashion.MODEL, {"image": fashion.as_input(self.images[chosen])})
        hits = np.argsort(-logits, 1) == self.classes[chosen, np.newaxis]
        return {
            "samples": len(chosen),
            "top1": hits[:, 0].mean(),
            "top5": hits[:, :5].any(1).mean(),
        }


@pytest.fixture
def wardrobe(tmp_path):
    return Wardrobe(tmp_path)


CLASSIFIER = [fashion.MODEL, "--data=data", "--std=255"]


def test_folders_in_sorted_order(accel, wardrobe, tmp_path):
    expected = wardrobe.fill(dict(enumerate("ABCDEabcde")))
    (tmp_path / "data/__MACOSX").mkdir()
    assert 0.5 < expected["top1"] < expected["top5"] < 1
    assert evaluate(accel, *CLASSIFIER) == (pytest.approx(expected), "")
    assert evaluate(accel, *CLASSIFIER, "--labels=labels.txt") == (pytest.approx(expected), "")
    assert f"top-5: {expected['top5']:.1%}" in accel("eval", *CLASSIFIER).stdout
    assert evaluate(accel, *CLASSIFIER, "--max-samples=7")[0]["samples"] == 7
    compiled = accel.compile(fashion.MODEL, tmp_path / "data/A", "--std=255")
    found, _ = evaluate(accel, compiled, "--data=data", "--device=sim,sim")
    assert found == pytest.approx(expected, abs=0.04)


def test_folders_named_as_labels(accel, wardrobe, tmp_path):
    expected = wardrobe.fill({9: "Ankle_Boot", 0: "t shirt", 6: "shirt", 4: "coat", 8: "n08"})
    labels = [*fashion.LABELS[:4], "coat, jacket", *fashion.LABELS[5:8], "n08 bag", "ankle boot"]
    (tmp_path / "long.txt").write_text("\n".join(labels))
    assert evaluate(accel, *CLASSIFIER, "--labels=long.txt") == (pytest.approx(expected), "")
    assert '"n08" is not' in accel.fails("eval", *CLASSIFIER, "--labels=labels.txt")
    (tmp_path / "twice.txt").write_text("\n".join(["coat", *labels[1:4], "coat", *labels[5:]]))
    assert "2 labels fit" in accel.fails("eval", *CLASSIFIER, "--labels=twice.txt")
    assert (
        "10 classes, and the folders are taken for its first 5" in evaluate(accel, *CLASSIFIER)[1]
    )


def test_doubtful_folders(accel, wardrobe, tmp_path):
    wardrobe.fill({label: str(label + 1) for label in range(10)})
    Image.new("L", (28, 28)).save(tmp_path / "data/loose.png")
    _, warnings = evaluate(accel, *CLASSIFIER)
    assert "data/1 is class 0" in warnings and "have no class" in warnings
    (tmp_path / "data/more").mkdir()
    assert "11 folders, but the model has 10" in accel.fails("eval", *CLASSIFIER)
    assert "has no folders" in accel.fails("eval", fashion.MODEL, "--data=data/1")
    assert "not a folder" in accel.fails("eval", fashion.MODEL, "--data=absent")


def test_bad_files_are_left_out(accel, wardrobe, tmp_path):
    expected = wardrobe.fill(dict(enumerate("abcdefghij")))
    (tmp_path / "data/c/empty.jpg").touch()
    assert evaluate(accel, *CLASSIFIER, status=1)[0] == pytest.approx(expected)


def test_scores_that_are_not_finite_are_wrong(accel, identity, tmp_path):
    for name, scores in {"a": [np.nan, 0], "b": [0, 1]}.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        np.save(tmp_path / "data" / name / "x.npy", np.float32([scores]))
    found, warnings = evaluate(accel, identity([1, 2]), "--data=data")
    assert found == {"samples": 2, "top1": 0.5, "top5": 0.5} and "NaN" in warnings


class Survey:
    """Seeded objects and detections. Coarse boxes and scores make ties of every kind."""

    def __init__(self, folder, seed, count=14):
        self.folder, self.rng = folder, np.random.default_rng(seed)
        ids = self.rng.permutation(count * 3)[:count].tolist()
        self.truth = {
            "images": [
                {"id": id, "file_name": f"{index}.png", "width": SIDE, "height": SIDE}
                for index, id in enumerate(ids)
            ],
            "categories": [{"id": id, "name": f"kind {id}"} for id in CATEGORY_IDS[::-1]],
            "annotations": [],
        }
        self.rows = np.full((count, 200, 6), -1, np.float32)
        self.results = []
        for index, id in enumerate(ids):
            Image.new("L", (SIDE, SIDE), index).save(folder / f"{index}.png")
            # The last category has no objects, and the first is never detected.
            objects = [(self.rng.integers(4), self.box()) for _ in range(index % 7 * 2)]
            for label, box in objects:
                self.annotate(id, label, box)
            found = [(label, self.near(box)) for label, box in objects * 2 if label]
            found += [(self.rng.integers(1, 5), self.box()) for _ in range(4)]
            found += [(1, self.box()) for _ in range(130 * (index == 6))]
            self.detect(index, id, found * (index % 5 != 4))

    def box(self):
        return np.concatenate([self.rng.integers(1, 8, 2) * 4, self.rng.integers(2, 7, 2) * 4])

    def near(self, box):
        return box + self.rng.choice([-2, 0, 0, 0, 2], 4)

    def annotate(self, image, label, box):
        annotations = self.truth["annotations"]
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": image,
                "category_id": CATEGORY_IDS[label],
                "bbox": box.tolist(),
                "area": int(box[2] * box[3]),
                "iscrowd": int(self.rng.random() < 0.2),
            }
        )

    def detect(self, index, image, found):
        for row, (label, box) in enumerate(found):
            score = float(self.rng.integers(1, 9)) / 8
            self.rows[index, row] = [label, score, *box[:2], *(box[:2] + box[2:])]
            entry = {"category_id": CATEGORY_IDS[label], "bbox": box.tolist(), "score": score}
            self.results.append({"image_id": image, **entry})

    def model(self):
        """Gives the rows of a Paddle detector, chosen by the image's grey level."""
        graph = GraphBuilder(opset=17)
        level = graph.node("ReduceMax", graph.input("image", [1, 3, 4, 4]), keepdims=0)
        rows = graph.node("Gather", self.rows, graph.node("Cast", level, to=7))
        return graph.model(rows, graph.node("Identity", np.int32([200])))

    def call(self, encoding="utf-8"):
        (self.folder / "truth.json").write_text(json.dumps(self.truth), encoding=encoding)
        return [self.model(), "--data=.", "--annotations=truth.json"]


def by_pycocotools(truth, results):
    coco = COCO()
    coco.dataset = {"info": {}, **copy.deepcopy(truth)}
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    figures = dict(zip(["map", "map50"], evaluation.stats, strict=False))
    return pytest.approx({"samples": len(truth["images"]), **figures}, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_map_is_that_of_pycocotools(accel, tmp_path, seed):
    survey = Survey(tmp_path, seed)
    found, warnings = evaluate(accel, *survey.call())
    assert (found, warnings) == (by_pycocotools(survey.truth, survey.results), "")
    assert 0 < found["map"] < found["map50"] < 1
    confident = [result for result in survey.results if result["score"] >= 0.5]
    found, _ = evaluate(accel, *survey.call(), "--threshold=0.5")
    assert found == by_pycocotools(survey.truth, confident)


def test_categories_are_matched_to_labels_by_name(accel, tmp_path):
    """DETR's classes are COCO's ids, gaps and all, and annotations may have only a few of them."""
    survey = Survey(tmp_path, 0)
    labels = ["N/A"] * 50
    places = np.array([41, 7, 30, 1, 2])
    for place, id in zip(places, CATEGORY_IDS, strict=True):
        labels[place] = f"Kind {id}"
    (tmp_path / "labels").write_text("\n".join(labels))
    classes = survey.rows[..., 0]
    classes[classes >= 0] = places[classes[classes >= 0].astype(int)]
    survey.truth["categories"] = [each for each in survey.truth["categories"] if each["id"] != 40]
    found = evaluate(accel, *survey.call(), "--labels=labels")
    assert found == (by_pycocotools(survey.truth, survey.results), "")


def test_annotations_as_other_tools_write_them(accel, tmp_path):
    survey = Survey(tmp_path, 0)
    for entry, key in [
        *((image, "id") for image in survey.truth["images"]),
        *((entry, "image_id") for entry in survey.truth["annotations"] + survey.results),
    ]:
        entry[key] = f"photo {entry[key]}"
    expected = by_pycocotools(survey.truth, survey.results)
    for annotation in survey.truth["annotations"]:
        del annotation["area"], annotation["id"]
        if annotation.pop("iscrowd"):
            annotation["iscrowd"] = True
    for encoding in ("utf-8-sig", "utf-16"):
        assert evaluate(accel, *survey.call(encoding)) == (expected, "")


def test_an_id_of_zero_counts_as_in_pycocotools(accel, tmp_path):
    survey = Survey(tmp_path, 0)
    detected = [a for a in survey.truth["annotations"] if a["category_id"] != CATEGORY_IDS[0]]
    next(annotation for annotation in detected if not annotation["iscrowd"])["id"] = 0
    found, warnings = evaluate(accel, *survey.call())
    assert found == by_pycocotools(survey.truth, survey.results) and "id is 0" in warnings


def test_missing_and_bad_images_are_left_out(accel, tmp_path):
    survey = Survey(tmp_path, 1)
    call = survey.call()
    (tmp_path / "2.png").unlink()
    (tmp_path / "3.png").write_bytes((tmp_path / "3.png").read_bytes()[:60])
    gone = [survey.truth["images"].pop(2)["id"] for _ in range(2)]
    results = [result for result in survey.results if result["image_id"] not in gone]
    found, warnings = evaluate(accel, *call, status=1)
    assert found == by_pycocotools(survey.truth, results) and "lacks 1 of the 14" in warnings


@pytest.mark.parametrize(
    ("spoil", "status", "words"),
    [
        (lambda truth: truth["images"][0].update(width=32), 0, "annotated at 32x64"),
        (lambda truth: truth["categories"].append({"id": 99}), 0, "5 classes, but the annotations"),
        (lambda truth: truth["categories"][0].update(name="kind 2"), 0, "is taken for class 4"),
        (lambda truth: truth["annotations"][3].update(image_id=-1), 0, "annotations[3]"),
        (lambda truth: truth["annotations"][3].update(bbox=[1, 2, "3", 4]), 1, "annotations[3]"),
        (lambda truth: truth["annotations"][3].update(iscrowd="1"), 1, "iscrowd"),
        (lambda truth: truth["annotations"].clear(), 1, "no objects"),
        (lambda truth: truth["categories"][0].update(id=2), 1, "two categories have the id 2"),
        (lambda truth: truth.pop("categories"), 1, 'no list "categories"'),
        (lambda truth: [i.update(file_name="x.jpg") for i in truth["images"]], 1, '"x.jpg"'),
    ],
)
def test_doubtful_annotations(accel, tmp_path, spoil, status, words):
    survey = Survey(tmp_path, 0, count=4)
    (tmp_path / "labels").write_text("\n".join(f"kind {id}" for id in CATEGORY_IDS))
    spoil(survey.truth)
    assert words in accel("eval", *survey.call(), "--labels=labels", status=status).stderr


def test_the_wrong_kind_of_model(accel, wardrobe, tmp_path):
    wardrobe.fill({0: "a"})
    detector, *data = Survey(tmp_path, 0, count=2).call()
    assert "give --boxes" in accel.fails("eval", fashion.MODEL, *data)
    assert "give --annotations" in accel.fails("eval", detector, "--data=data", "--std=255")


@pytest.mark.slow
def test_trained_detector_on_coco(accel):
    model, coco = shared_path("models/yolox-nano.onnx"), shared_path("images/coco")
    annotations, folder = coco / "instances_val2017.json", coco / "val2017"
    truth = json.loads(annotations.read_text())
    ids = {str(folder / image["file_name"]): image["id"] for image in truth["images"]}
    categories = sorted(category["id"] for category in truth["categories"])
    options = [*YOLOX_OPTIONS, "--boxes=yolox", "--threshold=0.01"]
    lines = accel("run", model, folder, *options, "--json", "--threads=1").stdout.splitlines()
    results = [
        {
            "image_id": ids[line["file"]],
            "category_id": categories[box["index"]],
            "score": box["score"],
            "bbox": [*box["box"][:2], *np.subtract(box["box"][2:], box["box"][:2])],
        }
        for line in map(json.loads, lines)
        for box in line["boxes"]
    ]
    found, _ = evaluate(accel, model, *options, "--data", folder, "--annotations", annotations)
    assert found == by_pycocotools(truth, results) and found["map"] > 0.3
