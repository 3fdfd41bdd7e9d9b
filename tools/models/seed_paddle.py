# SPDX-License-Identifier: MIT
"""Gives seeded weights to the PicoDet and LaTeX-OCR programs, which come without any.

They keep activations at a steady size, so they show speed and agreement, but not accuracy.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from PIL import Image

from tools.models.builder import Array
from tools.models.paddle_program import Json, Program, attribute, set_attribute, shape_of

DETECTOR_SIDE = 640
DETECTOR_STRIDES = [8, 16, 32, 64]
IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FORMULA_MEAN, FORMULA_STD = 0.7931, 0.1738
FORMULA_TOKENS, END_TOKEN, VOCABULARY_SIZE = 24, 2, 8000

DETECTOR_CONFIG = f"""\
Preprocess:
- {{type: Resize, target_size: [{DETECTOR_SIDE}, {DETECTOR_SIDE}], keep_ratio: false}}
- {{type: NormalizeImage, mean: {IMAGENET_MEAN}, std: {IMAGENET_STD}, is_scale: true}}
- {{type: Permute}}
"""


def recogniser_config(tokens: int) -> str:
    """JSON is YAML too. The vocabulary is made up, like the weights."""
    names = ["[PAD]", "[BOS]", "[EOS]", *(f"Ġx_{{{index}}}" for index in range(3, tokens))]
    tokenizer = {"model": {"vocab": {name: index for index, name in enumerate(names)}}}
    return json.dumps({"PostProcess": {"name": "LaTeXOCRDecode", "character_dict": tokenizer}})


def page_inputs(paths: list[Path]) -> dict[str, Array]:
    pages = [Image.open(path).convert("RGB") for path in paths]
    pixels = np.array([page.resize((DETECTOR_SIDE, DETECTOR_SIDE)) for page in pages]) / 255
    images = ((pixels - IMAGENET_MEAN) / IMAGENET_STD).transpose(0, 3, 1, 2)
    scales = [[DETECTOR_SIDE / page.height, DETECTOR_SIDE / page.width] for page in pages]
    return {"image": np.ascontiguousarray(images, "f4"), "scale_factor": np.array(scales, "f4")}


def formula_inputs(path: Path, height: int = 64, width: int = 256) -> dict[str, Array]:
    pixels = np.asarray(Image.open(path).convert("L").resize((width, height))) / 255
    return {"x": ((pixels - FORMULA_MEAN) / FORMULA_STD)[None, None].astype("f4")}


def anchors() -> tuple[Array, Array]:
    """The centre of each cell of each level, in cells, and that level's stride."""
    sides = [DETECTOR_SIDE // stride for stride in DETECTOR_STRIDES]
    points = np.array([(x, y) for side in sides for y in range(side) for x in range(side)]) + 0.5
    return points, np.repeat(DETECTOR_STRIDES, np.square(sides))[:, None]


def seed_for_reader(rng: np.random.Generator, shape: list[int], reader: Json, slot: int) -> Array:
    kind = reader["#"].split(".")[-1]
    if kind == "batch_norm_" and attribute(reader, "trainable_statistics")["D"]:
        return np.full(shape, float(slot in (2, 3)))  # it only standardises weights
    if kind == "batch_norm_" and slot == 2:
        return np.ones(shape)
    if (kind, slot) in [("batch_norm_", 3), ("group_norm", 1), ("layer_norm", 1)]:
        return rng.uniform(0.5, 1, shape)
    if kind == "batch_norm_" and slot == 4:
        return rng.uniform(0, 1, shape)
    if kind == "matmul" and len(shape) == 1:
        return np.arange(shape[0])  # the distances that a box side's distribution is over
    if kind == "matmul":
        return rng.normal(0, 1 / math.sqrt(shape[0]), shape)
    if len(shape) == 4:
        return rng.normal(0, 1 / math.sqrt(math.prod(shape[1:])), shape)
    return rng.normal(0, 0.1 if len(shape) == 1 else 0.5, shape)


def parameter_names(program: Program) -> dict[int, str]:
    return {operation["O"]["%"]: operation["A"][3] for operation in program.operations("p")}


def seed_parameters(program: Program) -> dict[str, Array]:
    rng = np.random.default_rng(0)
    readers = {
        value["%"]: (operation, slot)
        for operation in program.operations()
        for slot, value in enumerate(operation.get("I", []))
    }
    return {
        operation["A"][3]: seed_for_reader(
            rng, shape_of(operation["O"]), *readers.get(operation["O"]["%"], (operation, 0))
        )
        for operation in program.operations("p")
    }


def measure_batch_norms(path: Path, parameters: dict[str, Array], inputs: dict[str, Array]) -> None:
    """Sets each batch norm's mean and variance to those of these inputs, as training would."""
    program = Program(path)
    names = parameter_names(program)
    norms = list(program.operations("batch_norm_"))
    for norm in norms:
        set_attribute(norm, "use_global_stats", False)
        set_attribute(norm, "trainable_statistics", True)
        set_attribute(norm, "momentum", 0.0)
    program.fetch([value for norm in norms for value in norm["O"][1:3]])
    statistics = [names[value["%"]] for norm in norms for value in norm["I"][1:3]]
    parameters.update(zip(statistics, program.run(parameters, inputs), strict=True))


def seed_detector(path: Path, pages: list[Path]) -> dict[str, Array]:
    parameters = seed_parameters(Program(path))
    known = {value.shape: value for value in anchors()}
    parameters = {name: known.get(value.shape, value) for name, value in parameters.items()}
    measure_batch_norms(path, parameters, page_inputs(pages))
    return parameters


def seed_recogniser(path: Path) -> dict[str, Array]:
    """Late positions point at the end token, or each run would go on for 512 tokens."""
    program = Program(path)
    parameters, names = seed_parameters(program), parameter_names(program)
    positions = parameters[names[list(program.operations("embedding"))[-1]["I"][1]["%"]]]
    to_logits = parameters[names[list(program.operations("matmul"))[-1]["I"][1]["%"]]]
    positions[FORMULA_TOKENS:] += 1000 * to_logits[:, END_TOKEN]
    return parameters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="its inference.json")
    parser.add_argument("output", type=Path, help="the model's folder; an example run goes beside")
    parser.add_argument("pages", type=Path, nargs="+", help="pictures; the last is the example")
    arguments = parser.parse_args()
    program = Program(arguments.program)
    if any(program.operations("multiclass_nms3")):
        parameters = seed_detector(arguments.program, arguments.pages[:4])
        inputs = page_inputs(arguments.pages[-1:])
        program.save(arguments.output, parameters)
        (arguments.output / "inference.yml").write_text(DETECTOR_CONFIG)
    else:
        parameters = seed_recogniser(arguments.program)
        inputs = formula_inputs(arguments.pages[-1])
        program.save(arguments.output, parameters)
        (arguments.output / "inference.yml").write_text(recogniser_config(VOCABULARY_SIZE))
        program.make_greedy()
    np.savez(arguments.output.with_suffix(".input.npz"), **inputs)  # type: ignore[arg-type]
    np.savez(arguments.output.with_suffix(".expected.npz"), *program.run(parameters, inputs))


if __name__ == "__main__":
    main()
