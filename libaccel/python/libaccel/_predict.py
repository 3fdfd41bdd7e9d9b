# SPDX-License-Identifier: MIT
"""From a picture to an answer."""

import copy
import os
import warnings
from pathlib import Path
from typing import Any

from ._answer import Answer, get_answer
from ._image import Picture, set_picture
from ._library import NO_TIMEOUT, Recipe, call, library, sized
from ._model import Network, Source, decode
from ._options import is_compiled, open_network, stores_preprocessing
from ._warning import get_warning


def refuse_paddle_config(source: Source) -> None:
    """Only the command reads it, and without it the answers would be wrong."""
    if isinstance(source, bytes):
        return
    path = Path(os.fspath(source))
    config = (path.parent if path.suffix.lower() == ".json" else path) / "inference.yml"
    if config.exists():
        raise ValueError(
            f"the preprocessing of this model is in {config}; store it with "
            "`accel compile` (--target cpu stays in float), or give mean and std"
        )


def warn_of_raw_pixels(network: Network) -> None:
    stored = library.accel_model_preprocessing(network.handle).contents
    takes_floats = any("float" in port.type for port in network.inputs[:1])
    if takes_floats and not any(stored.mean) and set(stored.std) == {1}:
        warnings.warn(
            "pixels go in as 0 to 255, as there is no mean or std; most models want something "
            "else, such as std=255 for 0 to 1 (std=1 says that this is right)",
            RuntimeWarning,
            stacklevel=3,
        )


class Model:
    """A model that answers for pictures, as `accel run` does. Threads may share it.

    The keywords are those of compile() for shapes, outputs, preprocessing, labels and boxes. They
    change what a compiled model has stored.
    """

    def __init__(
        self, source: Source, *, device: str = "auto", threads: int = 0, **options: Any
    ) -> None:
        guessing = not options.keys() & {"mean", "std"} and not is_compiled(source)
        if guessing:
            refuse_paddle_config(source)
        self._network = open_network(source, device, threads, **options)
        if guessing and not stores_preprocessing(self._network):
            warn_of_raw_pixels(self._network)
        recipe = library.accel_model_recipe(self._network.handle).contents
        self.labels = [decode(recipe.labels[index]) for index in range(recipe.label_count)]

    @property
    def device(self) -> str:
        """Where it runs."""
        return self._network.device

    def to(self, device: str) -> "Model":
        """A copy on another device."""
        moved = copy.copy(self)
        moved._network = self._network.to(device)
        return moved

    def predict(
        self,
        image: Picture,
        *,
        top: int | None = None,
        threshold: float | None = None,
        bgr: bool = False,
    ) -> Answer:
        """Takes a path, a file's bytes, a Pillow image or an array of uint8 pixels.

        `bgr` says that an array has blue first, as OpenCV's do. A reason to doubt the answer is
        issued as a RunWarning.
        """
        if top is not None and top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        changes = sized(Recipe, top=top or 0, threshold=threshold or 0)
        changes.has_threshold = threshold is not None
        names = [output.name for output in self._network.outputs]
        with self._network.session() as session:
            _pixels = set_picture(self._network, session, image, bgr)
            call(library.accel_session_run, session, NO_TIMEOUT)
            if warning := get_warning(session):
                warnings.warn(warning, stacklevel=2)
            return get_answer(session, changes, self.labels, names)
