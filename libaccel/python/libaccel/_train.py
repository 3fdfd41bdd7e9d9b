# SPDX-License-Identifier: MIT
"""Fine-tuning a classifier."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from ctypes import c_char_p, c_int
from typing import Any, Literal

import numpy as np

from ._classes import Classes, find_splits, read_classes
from ._image import Picture
from ._library import Report, TrainOptions, library, sized
from ._model import encode
from ._options import Channels, is_compiled, open_network
from ._samples import SampleServer

AUGMENTATIONS = {"flip": 1, "crop": 2, "light": 4}


def describe_classes(
    server: SampleServer, classes: Mapping[str, Sequence[Picture]], labels: list[str]
) -> tuple[Any, Any]:
    """The accel_samples, and the class of each."""

    def bind(session: int, sample: Picture) -> None:
        if isinstance(sample, np.ndarray) and sample.dtype != np.uint8:
            server.set_arrays(session, sample)
        else:
            server.set_picture(session, sample)

    numbers = []
    for label, samples in classes.items():
        if label not in labels:
            raise ValueError(f"the class {label!r} is not among those that are trained")
        numbers += [labels.index(label)] * len(samples)
    flat = [sample for samples in classes.values() for sample in samples]
    return server.describe(flat, bind), (c_int * len(numbers))(*numbers)


def train(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    data: Classes,
    validation: Classes | None = None,
    *,
    start: str | None = None,
    all_layers: bool = False,
    keep_last_layer: bool = False,
    epochs: int = 0,
    rate: float = 0,
    batch: int = 0,
    seed: int = 0,
    augment: Collection[Literal["flip", "crop", "light"]] = (),
    resume: bool = False,
    report: Callable[[dict[str, Any]], object] | None = None,
    device: str = "auto",
    threads: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    mean: Channels | None = None,
    std: Channels | None = None,
    bgr: bool | None = None,
    resize: Literal["stretch", "crop", "letterbox"] | None = None,
    anchor: Literal["centre", "center", "top-left"] | None = None,
    fill: int | Sequence[int] | None = None,
    crop_fraction: float | None = None,
) -> list[dict[str, Any]]:
    """Teaches an ONNX classifier new classes, as `accel train` does. Returns each epoch's figures.

    `data` and `validation` are folders with a folder for each class, or mappings from a class's
    name to its pictures. An array of floats is taken as the model's input, with no preprocessing.
    `start` is the command's --from. `report` gets each note, warning and epoch as it comes.
    """
    if start is not None and all_layers:
        raise ValueError("give either start or all_layers")
    if not set(augment) <= AUGMENTATIONS.keys():
        raise ValueError(f"augment must be a list of {list(AUGMENTATIONS)}, not {augment!r}")
    if os.path.exists(output) and os.path.samefile(model, output):
        raise ValueError(f"{output} is the model itself; give the output another name")
    opened = open_network(
        model,
        "auto" if is_compiled(model) else "cpu",
        threads,
        shapes=shapes,
        mean=mean,
        std=std,
        bgr=bgr,
        resize=resize,
        anchor=anchor,
        fill=fill,
        crop_fraction=crop_fraction,
    )
    server = SampleServer(opened)
    history = []

    def take(event: dict[str, Any]) -> None:
        if "warning" in event:
            warnings.warn(event["warning"], RuntimeWarning, stacklevel=5)
        if "epoch" in event:
            history.append(event)
        if report:
            report(event)

    def relay(_user: object, text: bytes) -> None:
        server.ask(lambda: take(json.loads(text)))

    training, held_out = map(read_classes, find_splits(data, validation))
    labels = list(training)
    stored = library.accel_model_recipe(opened.handle).contents
    if keep_last_layer and stored.label_count:
        labels = [stored.labels[index].decode() for index in range(stored.label_count)]
    options = sized(TrainOptions, epochs=epochs, rate=rate, batch=batch, seed=seed, resume=resume)
    options.labels = (c_char_p * len(labels))(*map(encode, labels))
    options.label_count, options.keep_last_layer = len(labels), keep_last_layer
    options.samples, options.classes = describe_classes(server, training, labels)
    options.validation, options.validation_classes = describe_classes(server, held_out, labels)
    start = opened.inputs[0].name if all_layers else start
    options.start = None if start is None else encode(start)
    options.augment = sum(AUGMENTATIONS[name] for name in set(augment))
    options.device, options.report = device.encode(), Report(relay)
    server.serve(library.accel_train, options, os.fsencode(output))
    return history
