# SPDX-License-Identifier: MIT
"""Compiling."""

import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_char_p, pointer
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._library import (
    INVALID_ARGUMENT,
    CompileOptions,
    Error,
    Fetch,
    InputShape,
    ModelOptions,
    Preprocessing,
    Samples,
    call,
    library,
    sized,
)
from ._model import Feed, Model, Source, encode, to_shape

Sample = Feed | NDArray[Any]
Channels = float | Sequence[float]

RESIZE_MODES = ["stretch", "crop", "letterbox"]
ANCHORS = ["centre", "top-left"]


class Calibration:
    """Hands samples to the library. An exception cannot cross it, so it is kept for later."""

    def __init__(self, model: Model, samples: Iterable[Sample]) -> None:
        self.model = model
        self.samples = samples if isinstance(samples, Sequence) else list(samples)
        self.failure: BaseException | None = None

    def fetch(self, _user: object, index: int, session: int, _message: object) -> int:
        try:
            sample = self.samples[index]
            feed = sample if isinstance(sample, Mapping) else {self.model.inputs[0].name: sample}
            self.arrays = self.model.set_inputs(session, feed)
        except BaseException as failure:
            self.failure = failure
            return INVALID_ARGUMENT
        return 0


def channels(value: Channels) -> tuple[Any, ...]:
    return tuple(np.broadcast_to(value, 3).tolist())


def compile(
    model: Source,
    output: str | os.PathLike[str],
    calibration: Iterable[Sample] = (),
    *,
    target: str = "odpu-2048",
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    mean: Channels = 0,
    std: Channels = 1,
    bgr: bool = False,
    resize: Literal["stretch", "crop", "letterbox"] = "stretch",
    anchor: Literal["centre", "top-left"] = "centre",
    fill: int | Sequence[int] = 0,
    snr: float = 0,
    threads: int = 0,
) -> None:
    """Writes a compiled model, as `accel compile` does.

    Each calibration sample is a feed as for run(), or the array of a model's only input. The
    preprocessing is not applied to them: it is stored for programs that give the model images.
    """
    preprocessing = sized(
        Preprocessing,
        mean=channels(mean),
        std=channels(std),
        bgr=bgr,
        resize=RESIZE_MODES.index(resize),
        anchor=ANCHORS.index(anchor),
        fill=channels(fill),
    )
    usual = [InputShape(encode(name), to_shape(dims)) for name, dims in (shapes or {}).items()]
    model_options = sized(
        ModelOptions,
        device=b"cpu",
        shapes=(InputShape * len(usual))(*usual),
        shape_count=len(usual),
        outputs=(c_char_p * len(outputs))(*map(encode, outputs)),
        output_count=len(outputs),
        preprocessing=pointer(preprocessing),
        threads=threads,
    )
    opened = Model(model, model_options)
    source = Calibration(opened, calibration)
    options = sized(CompileOptions, target=target.encode(), snr=snr)
    if source.samples:
        options.calibration = pointer(
            sized(Samples, fetch=Fetch(source.fetch), count=len(source.samples))
        )
    try:
        call(library.accel_compile, opened.handle, options, os.fsencode(output))
    except Error as error:
        raise source.failure or error from None
