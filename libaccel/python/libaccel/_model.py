# SPDX-License-Identifier: MIT
"""What running and compiling share: a model's handle, its ports, and arrays as tensors."""

import itertools
import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._library import MAX_RANK, Shape, Tensor, call, library

Source = str | os.PathLike[str] | bytes
Feed = Mapping[str, ArrayLike]

# By the number of the accel_dtype. NumPy has no bfloat16.
DTYPES = {
    code: np.dtype(name)
    for code in range(32)
    if (name := (library.accel_dtype_name(code) or b"").decode()) in np.sctypeDict
    and name != "bfloat16"
}
CODES = {dtype: code for code, dtype in DTYPES.items()}
ONNX_NAMES = {"float32": "float", "float64": "double"}


@dataclass
class NodeArg:
    """An input or output. A dimension is a number, a symbol, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def decode(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def to_shape(dims: Sequence[int]) -> Shape:
    if len(dims) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} dimensions, not {len(dims)}")
    return Shape(len(dims), tuple(dims))


def to_dtype(code: int) -> np.dtype[Any]:
    if code not in DTYPES:
        raise TypeError(f"NumPy has no {library.accel_dtype_name(code).decode()}")
    return DTYPES[code]


def describe(port: Any) -> NodeArg:
    dtype = library.accel_dtype_name(port.dtype).decode()
    dims = zip(port.shape.dims[: max(port.shape.rank, 0)], port.dim_names, strict=False)
    shape = [dim if dim >= 0 else symbol and decode(symbol) for dim, symbol in dims]
    return NodeArg(decode(port.name), f"tensor({ONNX_NAMES.get(dtype, dtype)})", shape)


class Model:
    def __init__(self, source: Source, options: Any) -> None:
        self.handle = c_void_p()
        if isinstance(source, bytes):
            call(library.accel_model_open_memory, source, len(source), options, self.handle)
        else:
            call(library.accel_model_open, os.fsencode(source), options, self.handle)
        # At exit another thread may still be using it.
        weakref.finalize(self, library.accel_model_close, self.handle).atexit = False
        inputs = self.ports(library.accel_model_input)
        self.input_types = {decode(port.name): port.dtype for port in inputs}
        self.inputs = [describe(port) for port in inputs]
        self.outputs = [describe(port) for port in self.ports(library.accel_model_output)]

    def ports(self, getter: Any) -> list[Any]:
        pointers = (getter(self.handle, index) for index in itertools.count())
        return [pointer.contents for pointer in itertools.takewhile(bool, pointers)]

    def set_inputs(self, session: object, feed: Feed) -> list[NDArray[Any]]:
        """The result must be kept for as long as the session reads the inputs."""
        # A session would go on reading an earlier array, which may be gone.
        if missing := [name for name in self.input_types if name not in feed]:
            raise ValueError(f"the inputs {missing} are missing from the feed {list(feed)}")
        arrays = []
        for name, value in feed.items():
            if isinstance(value, list | tuple) and name in self.input_types:
                value = np.array(value, to_dtype(self.input_types[name]))
            array = np.asarray(value)
            array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
            if array.dtype not in CODES:
                raise TypeError(f"the input {name!r} is an array of {array.dtype}")
            tensor = Tensor(
                CODES[array.dtype], to_shape(array.shape), array.ctypes.data, array.nbytes
            )
            call(library.accel_session_set_input, session, encode(name), tensor)
            arrays.append(array)
        return arrays
