# SPDX-License-Identifier: MIT
"""Runs a model through libaccel's C API, which takes types that .npy files cannot hold."""

import ctypes
import enum
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np
import onnx

from tests.support.command import BUILD
from tools.models.builder import Array

MAX_RANK = 8
NO_TIMEOUT = ctypes.c_int64(-1)


class Status(enum.IntEnum):
    OK = 0
    INVALID_ARGUMENT = enum.auto()
    INVALID_MODEL = enum.auto()
    UNSUPPORTED = enum.auto()
    NO_MEMORY = enum.auto()
    IO_ERROR = enum.auto()
    DEVICE_ERROR = enum.auto()
    TIMEOUT = enum.auto()
    INTERNAL_ERROR = enum.auto()
    CANCELLED = enum.auto()


class LibraryError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Tensor(ctypes.Structure):
    class Shape(ctypes.Structure):
        _fields_ = (("rank", ctypes.c_int), ("dims", ctypes.c_int64 * MAX_RANK))

    _fields_ = (
        ("dtype", ctypes.c_int),
        ("shape", Shape),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
    )


class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("device", ctypes.c_char_p),
        ("unused_lists", ctypes.c_void_p * 3),
        ("unused_counts", ctypes.c_int * 2),
        ("threads", ctypes.c_int),
    )


class Library:
    def __init__(self) -> None:
        self.functions = ctypes.CDLL(str(BUILD / "lib" / "libaccel.so"))

    def call(self, name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(1024)
        if status := self.functions[f"accel_{name}"](*arguments, error):
            raise LibraryError(Status(status), error.value.decode(errors="replace"))

    def output(self, session: ctypes.c_void_p, index: int) -> Array:
        tensor = Tensor()
        self.call("session_get_output", session, index, ctypes.byref(tensor))
        data = ctypes.string_at(tensor.data, tensor.bytes)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.dtype)
        return np.frombuffer(data, dtype).reshape(tensor.shape.dims[: tensor.shape.rank])

    @contextmanager
    def session(self, proto: onnx.ModelProto, threads: int = 1) -> Iterator[ctypes.c_void_p]:
        """On the CPU, as the model is written."""
        model, session = ctypes.c_void_p(), ctypes.c_void_p()
        options = ModelOptions(size=ctypes.sizeof(ModelOptions), device=b"cpu", threads=threads)
        source = proto.SerializeToString()
        with ExitStack() as stack:
            stack.callback(self.functions.accel_model_close, model)
            stack.callback(self.functions.accel_session_destroy, session)
            size = ctypes.c_size_t(len(source))
            self.call("model_open_memory", source, size, ctypes.byref(options), ctypes.byref(model))
            self.call("session_create", model, ctypes.byref(session))
            yield session

    def set_inputs(self, session: ctypes.c_void_p, arrays: Mapping[str, Array]) -> None:
        """They must be contiguous, and are read in place by every later run."""
        for name, array in arrays.items():
            dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = Tensor.Shape(array.ndim, array.shape)
            tensor = Tensor(dtype, shape, array.ctypes.data, array.nbytes)
            self.call("session_set_input", session, name.encode(), ctypes.byref(tensor))

    def set_output(self, session: ctypes.c_void_p, index: int, array: Array) -> None:
        memory = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self.call("session_set_output", session, index, *memory)

    def run(self, proto: onnx.ModelProto, inputs: Mapping[str, Array]) -> list[Array]:
        with self.session(proto) as session:
            arrays = {name: np.asarray(value, order="C") for name, value in inputs.items()}
            self.set_inputs(session, arrays)
            self.call("session_run", session, NO_TIMEOUT)
            return [self.output(session, index) for index in range(len(proto.graph.output))]
