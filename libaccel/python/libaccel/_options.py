# SPDX-License-Identifier: MIT
"""Opens a model with the command's options for shapes, preprocessing and answers."""

import json
import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, pointer, sizeof
from typing import Any

import numpy as np

from ._library import InputShape, Preprocessing, Recipe, library, sized
from ._model import Network, Source, decode, encode, to_shape

Channels = float | Sequence[float]
Labels = Sequence[str] | Mapping[Any, str]

ELF_MAGIC = b"\x7fELF"
CHOICES = {
    "resize": ["stretch", "crop", "letterbox"],
    "anchor": ["centre", "top-left"],
}


def to_preprocessing(base: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of `base`, with the changes that are not None."""
    result = Preprocessing.from_buffer_copy(base)
    result.size = sizeof(result)
    for name, value in changes.items():
        if name == "size" or not hasattr(Preprocessing, name):
            raise TypeError(f"there is no option {name!r}")
        if value is None:
            continue
        if name in CHOICES:
            value = choose(name, "centre" if value == "center" else value)
        elif name in ("mean", "std", "fill"):
            value = tuple(np.broadcast_to(value, 3).tolist())
        setattr(result, name, value)
    return result


def choose(name: str, value: str) -> int:
    if value not in CHOICES[name]:
        raise ValueError(f"{name} must be one of {CHOICES[name]}, not {value!r}")
    return CHOICES[name].index(value)


def list_labels(by_number: Mapping[Any, str]) -> list[str]:
    """From a dictionary such as transformers' id2label, whose numbers JSON turns into text."""
    names = {str(number): name for number, name in by_number.items()}
    try:
        return [names[str(number)] for number in range(len(names))]
    except KeyError as error:
        raise ValueError(f"the labels have no name for the class {error.args[0]}") from None


def to_recipe(
    labels: Labels | None,
    task: str | None,
    threshold: float | None,
    settings: Mapping[str, Any] | None,
) -> Any:
    """A pointer to the changes, or None if there are none."""
    if all(each is None for each in (labels, task, threshold, settings)):
        return None
    recipe = sized(Recipe, threshold=threshold or 0, has_threshold=threshold is not None)
    if isinstance(labels, str | os.PathLike):
        raise TypeError("labels must be a list of names, such as a file's lines")
    if isinstance(labels, Mapping):
        labels = list_labels(labels)
    if labels is not None:
        names = [encode(str(label)) for label in labels]
        recipe.labels, recipe.label_count = (c_char_p * len(names))(*names), len(names)
    if task is not None:
        recipe.task = task.encode()
    if settings is not None:
        recipe.settings = json.dumps(dict(settings)).encode()
    return pointer(recipe)


def is_compiled(model: Source) -> bool:
    if isinstance(model, bytes):
        return model.startswith(ELF_MAGIC)
    try:
        with open(model, "rb") as file:
            return file.read(len(ELF_MAGIC)) == ELF_MAGIC
    except OSError:
        return False


def stores_preprocessing(network: Network) -> bool:
    """As an ONNX file from train() does."""
    properties = json.loads(decode(library.accel_model_properties(network.handle)))
    return "accel.preprocessing" in properties.get("custom", ())


def open_network(
    source: Source,
    device: str,
    threads: int,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    labels: Labels | None = None,
    boxes: str | None = None,
    task: str | None = None,
    threshold: float | None = None,
    settings: Mapping[str, Any] | None = None,
    **preprocessing: Any,
) -> Network:
    """A model keeps what it has stored, but for the keywords that are not None."""
    if boxes and task:
        raise ValueError("give either boxes or task")
    outputs = [outputs] if isinstance(outputs, str) else outputs
    usual = [InputShape(encode(name), to_shape(dims)) for name, dims in (shapes or {}).items()]
    fields = {
        "shapes": (InputShape * len(usual))(*usual),
        "shape_count": len(usual),
        "outputs": (c_char_p * len(outputs))(*map(encode, outputs)),
        "output_count": len(outputs),
        "recipe": to_recipe(labels, task or boxes, threshold, settings),
    }
    if all(value is None for value in preprocessing.values()):
        return Network(source, device, threads, **fields)

    def open_changed(base: Any) -> Network:
        changed = pointer(to_preprocessing(base, preprocessing))
        return Network(source, device, threads, preprocessing=changed, **fields)

    if not is_compiled(source):
        network = open_changed(Preprocessing())
        if not stores_preprocessing(network):
            return network
    earlier = Network(source, device)
    return open_changed(library.accel_model_preprocessing(earlier.handle).contents)
