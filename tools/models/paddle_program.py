# SPDX-License-Identifier: MIT
"""Reads, edits and writes Paddle 3 inference programs, and runs them with Paddle itself."""

import json
import struct
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tools.models.builder import Array

Json = dict[str, Any]
FLOAT32_CODE = 5


def attribute(operation: Json, name: str) -> Json:
    """Its value is at the key "D"."""
    found: Json = next(entry for entry in operation["A"] if entry["N"] == name)["AT"]
    return found


def set_attribute(operation: Json, name: str, value: object) -> None:
    attribute(operation, name)["D"] = value


def shape_of(value: Json) -> list[int]:
    return list(value["TT"]["D"][1])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Program:
    def __init__(self, path: Path) -> None:
        self.json = json.loads(path.read_text())
        self.top: list[Json] = self.json["program"]["regions"][0]["blocks"][0]["ops"]

    def operations(self, kind: str = "", within: list[Json] | None = None) -> Iterator[Json]:
        """Those of nested regions too, in order. A kind is a name such as "conv2d"."""
        for operation in self.top if within is None else within:
            if not kind or operation["#"].split(".")[-1] == kind:
                yield operation
            for region in operation.get("regions", []):
                yield from self.operations(kind, region["blocks"][0]["ops"])

    def fetch(self, values: list[Json]) -> None:
        """Makes these results of top-level operations the outputs."""
        template = json.dumps(next(self.operations("fetch")))
        self.top[:] = [operation for operation in self.top if operation["#"] != "1.fetch"]
        for column, value in enumerate(values):
            fetch = json.loads(template)
            fetch["I"] = [{"%": value["%"]}]
            fetch["O"] = [{**value, "%": 1_000_000 + column}]
            set_attribute(fetch, "name", f"fetch_name_{column}")
            set_attribute(fetch, "col", column)
            self.top.append(fetch)

    def make_greedy(self) -> None:
        """Takes the likeliest class wherever the program draws one sample."""
        for operation in self.operations("multinomial"):
            # Its second input, the number of samples, is 1: that serves as the axis.
            operation["#"] = "1.argmax"
            operation["A"] = [
                {"N": "keepdims", "AT": {"#": "0.a_bool", "D": True}},
                {"N": "flatten", "AT": {"#": "0.a_bool", "D": False}},
                {"N": "dtype", "AT": {"#": "1.a_dtype", "D": "int64"}},
            ]

    def save(self, folder: Path, parameters: Mapping[str, Array]) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "inference.json").write_text(json.dumps(self.json))
        with (folder / "inference.pdiparams").open("wb") as file:
            for _, value in sorted(parameters.items()):
                header = bytes([8, FLOAT32_CODE]) + b"".join(
                    b"\x10" + varint(n) for n in value.shape
                )
                file.write(struct.pack("<IQIi", 0, 0, 0, len(header)) + header)
                file.write(value.astype("<f4").tobytes())
        return folder

    def run(self, parameters: Mapping[str, Array], inputs: Mapping[str, Array]) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            return run_paddle(self.save(Path(folder), parameters), inputs)


def cpu_config(folder: Path, threads: int, *, onednn: bool) -> Any:
    from paddle import inference

    config = inference.Config(str(folder / "inference.json"), str(folder / "inference.pdiparams"))
    config.disable_glog_info()
    if onednn:
        config.enable_mkldnn()
    else:
        config.disable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    return config


def predict(predictor: Any, inputs: Mapping[str, Array]) -> list[Array]:
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(np.ascontiguousarray(inputs[name]))
    predictor.run()
    return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


def run_paddle(folder: Path, inputs: Mapping[str, Array]) -> list[Array]:
    """With Paddle's plain CPU kernels and no graph optimisations."""
    from paddle import inference

    config = cpu_config(folder, 1, onednn=False)
    config.switch_ir_optim(False)
    return predict(inference.create_predictor(config), inputs)
