# SPDX-License-Identifier: MIT
"""Compiling."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_void_p, pointer
from typing import Any, Literal

from ._library import CompileOptions, Pin, library, sized, take
from ._model import Feed, Source, encode
from ._options import Channels, Labels, is_compiled, open_network
from ._samples import Sample, SampleServer


def compile(
    model: Source,
    output: str | os.PathLike[str],
    calibration: Iterable[Sample] | Feed = (),
    *,
    target: str = "odpu-2048",
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    mean: Channels | None = None,
    std: Channels | None = None,
    bgr: bool | None = None,
    resize: Literal["stretch", "crop", "letterbox"] | None = None,
    anchor: Literal["centre", "center", "top-left"] | None = None,
    fill: int | Sequence[int] | None = None,
    crop_fraction: float | None = None,
    max_side: int | None = None,
    size_multiple: int | None = None,
    labels: Labels | None = None,
    boxes: str | None = None,
    task: str | None = None,
    threshold: float | None = None,
    settings: Mapping[str, Any] | None = None,
    snr: float = 0,
    max_cycles: int = 0,
    pins: Mapping[str, Literal[8, 16, "float"]] | None = None,
    sweep: bool = False,
    threads: int = 0,
    ep_context: bool = False,
) -> Any:
    """Writes a compiled model, as `accel compile` does, and returns the summary as a dictionary.

    Each of the summary's warnings is also issued as a RuntimeWarning.

    Each calibration sample is a picture's path or a Pillow image, which goes through the
    preprocessing; or a feed as for run() or the array of a model's only input, which do not.
    A model that is already compiled keeps what it has stored, but for the keywords given.
    """
    # The CPU saves work, but refuses a model that is already compiled for a device.
    device = "auto" if is_compiled(model) else "cpu"
    opened = open_network(
        model,
        device,
        threads,
        shapes=shapes,
        outputs=outputs,
        mean=mean,
        std=std,
        bgr=bgr,
        resize=resize,
        anchor=anchor,
        fill=fill,
        crop_fraction=crop_fraction,
        max_side=max_side,
        size_multiple=size_multiple,
        labels=labels,
        boxes=boxes,
        task=task,
        threshold=threshold,
        settings=settings,
    )
    server = SampleServer(opened)
    text = c_void_p()
    options = sized(CompileOptions, target=target.encode(), snr=snr, summary=pointer(text))
    options.ep_context = ep_context
    widths = [
        Pin(encode(name), 32 if bits == "float" else bits) for name, bits in (pins or {}).items()
    ]
    options.pins, options.pin_count = (Pin * len(widths))(*widths), len(widths)
    options.max_cycles, options.sweep = max_cycles, sweep
    options.calibration = server.describe(
        [calibration] if isinstance(calibration, Mapping) else calibration, server.set_sample
    )
    server.serve(library.accel_compile, options, os.fsencode(output))
    summary = json.loads(take(text))
    for item in summary["warnings"]:
        place = "" if item["sample"] is None else f"calibration[{item['sample']}]: "
        warnings.warn(place + item["message"], RuntimeWarning, stacklevel=2)
    return summary
