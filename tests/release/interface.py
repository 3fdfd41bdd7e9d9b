# SPDX-License-Identifier: MIT
"""What scripts may rely on, as sets of one-line facts. Additions leave every old fact true."""

import json
import re
from pathlib import Path

import numpy as np
from PIL import Image

from tests.release import networks
from tests.support.installed import run_python
from tools.models import fashion
from tools.models.builder import GraphBuilder

JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def option_facts(accel):
    """From the help, which is printed from the table that the parser uses."""
    for command in re.findall(r"^  (\w+)  ", accel("--help").stdout, re.MULTILINE):
        text = accel(command, "--help").stdout
        usage = text.splitlines()[0].removeprefix(f"Usage: accel {command}")
        for action in re.findall(r"(?<=[ |])[a-z]+\b", usage):
            yield f"{command} {action}"
        pattern = r"^  (?:(-\w), )?(--[\w-]+)(?: (\S+))?"
        for letter, option, value in re.findall(pattern, text, re.MULTILINE):
            values = value.split("|") if "|" in value else ["VALUE" if value else ""]
            for name in filter(None, [letter, option]):
                yield from (f"{command} {name} {each}".strip() for each in values)


def keys(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from keys(f"{path}[]", inner)
    elif value is not None:
        yield f"{path} {JSON_TYPES[type(value)]}"


def json_facts(accel):
    """`accel top` needs the driver, so tests/driver holds its keys."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    x = graph.input("x", [1, 8, 8, 8])
    layer = graph.node("Conv", x, rng.standard_normal((8, 8, 3, 3), np.float32))
    model = graph.model(graph.node("CumSum", layer, np.int64(1)))
    feed = {"x": rng.standard_normal((1, 8, 8, 8), np.float32)}
    compiled = accel.compile(model, feed)
    on_sim = ["--device", "sim"]
    for command, *arguments in [
        ["inspect", compiled, *on_sim],
        ["bench", compiled, "--runs", 2, *on_sim],
        ["compare", model, compiled, "--inputs", accel.samples(feed), *on_sim],
        ["devices"],
        ["selftest", *on_sim],
    ]:
        yield from keys(f"{command} ", json.loads(accel(command, *arguments, "--json").stdout))
    accel.run(compiled, feed, "--trace", trace := accel.new_path(".json"), *on_sim)
    yield from keys("trace ", json.loads(trace.read_text()))
    yield from answer_facts(accel)


def answer_facts(accel):
    """Of a classifier and of a detector."""
    (folder := accel.new_path("") / "0").mkdir(parents=True)
    Image.new("RGB", (8, 8), "teal").save(photo := folder / "photo.png")
    (labels := accel.new_path(".txt")).write_text("ant\nbee\n")
    truth = {
        "images": [{"id": 1, "file_name": photo.name}],
        "categories": [{"id": 1, "name": "ant"}, {"id": 2, "name": "bee"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 4]}],
    }
    (annotations := accel.new_path(".json")).write_text(json.dumps(truth))
    detector = accel.save(networks.detector()), "--boxes", "yolov8", "--labels", labels
    for command, *arguments in [
        ["run", fashion.MODEL, photo],
        ["run", *detector, photo],
        ["eval", fashion.MODEL, "--data", folder.parent],
        ["eval", *detector, "--data", folder, "--annotations", annotations],
    ]:
        yield from keys(f"{command} ", json.loads(accel(command, *arguments, "--json").stdout))


def python_facts(accel):
    script = Path(__file__).with_name("python_names.py")
    compiled = accel.compile(fashion.MODEL, {"image": np.eye(28, dtype=np.float32)[None, None]})
    return run_python(script, compiled).splitlines()


KINDS = {"option": option_facts, "json": json_facts, "python": python_facts}


def facts(kind, accel):
    return {f"{kind}: {fact}" for fact in KINDS[kind](accel)}
