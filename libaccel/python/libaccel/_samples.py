# SPDX-License-Identifier: MIT
"""Hands samples to the library, in a way that Ctrl-C can interrupt."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, pointer
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from ._image import Picture, set_picture
from ._library import CANCELLED, Fetch, Samples, call, sized
from ._model import Feed, Network

Sample = Feed | NDArray[Any] | str | os.PathLike[str] | Image


class SampleServer:
    """The library works on another thread, and has the calling one do the work of its callbacks.

    Python raises for a signal only while its main thread runs Python code, and loses what a
    callback from C raises. So the caller's thread must stay out of the library.
    """

    def __init__(self, model: Network) -> None:
        self.model = model
        self.cancel = c_int()
        self.requests: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self.replies: SimpleQueue[int] = SimpleQueue()

    def describe(self, samples: Iterable[Any], bind: Callable[[int, Any], None]) -> Any:
        """A pointer to an accel_samples, or None without samples. `bind` sets a session to one."""
        if isinstance(samples, str | os.PathLike):
            raise TypeError("list the samples, such as with a folder's glob('*.jpg')")
        items = samples if isinstance(samples, Sequence) else list(samples)

        def fetch(_user: object, index: int, session: int, _message: object) -> int:
            return self.ask(lambda: bind(session, items[index]))

        fields = {"fetch": Fetch(fetch), "cancel": pointer(self.cancel)}
        return pointer(sized(Samples, count=len(items), **fields)) if items else None

    def ask(self, request: Callable[[], object]) -> int:
        """For the library's thread. Gives a status."""
        if self.cancel.value:
            return CANCELLED
        self.requests.put(request)
        return self.replies.get()

    def set_sample(self, session: int, sample: Sample) -> None:
        if isinstance(sample, str | os.PathLike | Image):
            self.set_picture(session, sample)
        else:
            self.set_arrays(session, sample)

    def set_picture(self, session: int, picture: Picture) -> None:
        self.pixels = set_picture(self.model, session, picture)

    def set_arrays(self, session: int, sample: Feed | NDArray[Any]) -> None:
        if not isinstance(sample, Mapping):
            port = self.model.inputs[0]
            # Going through an array of stacked samples takes their batch axis away.
            lacks_batch = np.ndim(sample) == len(port.shape) - 1
            sample = {port.name: np.expand_dims(sample, 0) if lacks_batch else sample}
        self.arrays = self.model.set_inputs(session, sample)

    def work(self, function: Any, *arguments: object) -> None:
        try:
            call(function, self.model.handle, *arguments)
        finally:
            self.requests.put(None)

    def serve(self, function: Any, *arguments: object) -> None:
        """Calls a function of the library on the model, and answers it until it returns."""
        with ThreadPoolExecutor(1) as pool:
            try:
                outcome = pool.submit(self.work, function, *arguments)
                while request := self.requests.get():
                    request()
                    self.replies.put(0)
            except BaseException:
                self.cancel.value = 1
                self.replies.put(CANCELLED)
                raise
        outcome.result()
