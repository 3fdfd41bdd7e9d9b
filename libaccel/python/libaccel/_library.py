# SPDX-License-Identifier: MIT
"""The part of accel.h that the package uses. A sized struct may stop short of the header's."""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path
from typing import Any

MAX_RANK = 8
NO_TIMEOUT = -1
TIMEOUT = 7
CANCELLED = 9


class Error(RuntimeError):
    """A failure in the library. `status` is the accel_status."""

    status = 0


class InvalidArgument(Error):
    """Fix the call or its inputs."""


class InvalidModel(Error):
    """The file is damaged, or of another kind."""


class Unsupported(Error):
    """The request is valid, but beyond this version or a limit."""


class FileError(Error):
    """A file cannot be read or written."""


ERRORS = {1: InvalidArgument, 2: InvalidModel, 3: Unsupported, 5: FileError}


class Message(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char * 1024),)


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("dims", c_int64 * MAX_RANK))


class Tensor(ctypes.Structure):
    _fields_ = (("dtype", c_int), ("shape", Shape), ("data", c_void_p), ("bytes", c_size_t))


class Port(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("shape", Shape),
        ("dim_names", c_char_p * MAX_RANK),
    )


class InputShape(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("shape", Shape))


class Preprocessing(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("mean", c_float * 3),
        ("std", c_float * 3),
        ("bgr", c_int),
        ("resize", c_int),
        ("anchor", c_int),
        ("fill", c_uint8 * 3),
        ("crop_fraction", c_float),
        ("max_side", c_int),
        ("size_multiple", c_int),
    )


class Recipe(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("task", c_char_p),
        ("labels", POINTER(c_char_p)),
        ("label_count", c_int),
        ("top", c_int),
        ("threshold", c_float),
        ("has_threshold", c_int),
        ("settings", c_char_p),
    )


class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("shapes", POINTER(InputShape)),
        ("outputs", POINTER(c_char_p)),
        ("preprocessing", POINTER(Preprocessing)),
        ("shape_count", c_int),
        ("output_count", c_int),
        ("threads", c_int),
        ("recipe", POINTER(Recipe)),
    )


class WarningReport(ctypes.Structure):
    _fields_ = (("kind", c_int), ("tensor", c_char_p), ("message", c_char_p))


Fetch = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, POINTER(Message))


class Samples(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("fetch", Fetch),
        ("progress", c_void_p),
        ("user", c_void_p),
        ("count", c_int),
        ("cancel", POINTER(c_int)),
    )


class Pin(ctypes.Structure):
    _fields_ = (("layer", c_char_p), ("bits", c_int))


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("target", c_char_p),
        ("calibration", POINTER(Samples)),
        ("metadata", c_char_p),
        ("snr", ctypes.c_double),
        ("summary", POINTER(c_void_p)),
        ("ep_context", c_int),
        ("sweep", c_int),
        ("max_cycles", ctypes.c_int64),
        ("pins", POINTER(Pin)),
        ("pin_count", c_size_t),
    )


Report = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class TrainOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("labels", POINTER(c_char_p)),
        ("samples", POINTER(Samples)),
        ("classes", POINTER(c_int)),
        ("validation", POINTER(Samples)),
        ("validation_classes", POINTER(c_int)),
        ("start", c_char_p),
        ("device", c_char_p),
        ("report", Report),
        ("seed", ctypes.c_uint64),
        ("rate", ctypes.c_double),
        ("label_count", c_int),
        ("epochs", c_int),
        ("batch", c_int),
        ("augment", c_int),
        ("keep_last_layer", c_int),
        ("resume", c_int),
    )


class Image(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("data", c_void_p),
        ("stride", c_size_t),
        ("width", c_int),
        ("height", c_int),
        ("format", c_int),
        ("encoding", c_int),
    )


class ClassScore(ctypes.Structure):
    _fields_ = (("score", c_float), ("label", c_int))


class BoxScore(ctypes.Structure):
    _fields_ = (("edges", c_float * 4), ("score", c_float), ("label", c_int))


class Mask(ctypes.Structure):
    _fields_ = (
        ("left", c_int),
        ("top", c_int),
        ("width", c_int),
        ("height", c_int),
        ("pixels", POINTER(c_uint8)),
    )


class AnswerReport(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("count", c_int),
        ("model_classes", c_int),
        ("classes", POINTER(ClassScore)),
        ("boxes", POINTER(BoxScore)),
        ("text", c_char_p),
        ("masks", POINTER(Mask)),
        ("points", POINTER(c_float * 3)),
        ("embedding", POINTER(c_float)),
        ("points_per_box", c_int),
        ("text_score", c_float),
        ("image_width", c_int),
        ("image_height", c_int),
    )


# The result, then the arguments. A result of Error is a status, with a message as last argument.
PROTOTYPES: dict[str, list[Any]] = {
    "version": [c_char_p],
    "dtype_name": [c_char_p, c_int],
    "free": [None, c_void_p],
    "model_open": [Error, c_char_p, POINTER(ModelOptions), POINTER(c_void_p)],
    "model_open_memory": [Error, c_char_p, c_size_t, POINTER(ModelOptions), POINTER(c_void_p)],
    "model_close": [None, c_void_p],
    "model_input": [POINTER(Port), c_void_p, c_int],
    "model_output": [POINTER(Port), c_void_p, c_int],
    "model_device": [c_char_p, c_void_p],
    "model_preprocessing": [POINTER(Preprocessing), c_void_p],
    "model_target": [c_char_p, c_void_p],
    "model_properties": [c_char_p, c_void_p],
    "model_recipe": [POINTER(Recipe), c_void_p],
    "model_inspect": [Error, c_void_p, POINTER(c_void_p)],
    "session_create": [Error, c_void_p, POINTER(c_void_p)],
    "session_destroy": [None, c_void_p],
    "session_set_input": [Error, c_void_p, c_char_p, POINTER(Tensor)],
    "session_set_image": [Error, c_void_p, c_char_p, POINTER(Image)],
    "session_run": [Error, c_void_p, c_int64],
    "session_start": [Error, c_void_p, POINTER(c_int)],
    "session_wait": [Error, c_void_p, c_int64],
    "session_get_answer": [Error, c_void_p, POINTER(Recipe), POINTER(POINTER(AnswerReport))],
    "session_get_output": [Error, c_void_p, c_int, POINTER(Tensor)],
    "session_get_warning": [Error, c_void_p, POINTER(POINTER(WarningReport))],
    "compile": [Error, c_void_p, POINTER(CompileOptions), c_char_p],
    "compile_memory": [
        Error,
        c_void_p,
        POINTER(CompileOptions),
        POINTER(c_void_p),
        POINTER(c_size_t),
    ],
    "train": [Error, c_void_p, POINTER(TrainOptions), c_char_p],
    "list_devices": [Error, POINTER(c_void_p)],
}


def load() -> ctypes.CDLL:
    bundled = Path(__file__).parent / "lib/libaccel.so.0"
    loaded = ctypes.CDLL(str(bundled) if bundled.exists() else "libaccel.so.0")
    for name, (result, *arguments) in PROTOTYPES.items():
        function = getattr(loaded, f"accel_{name}")
        function.restype = c_int if result is Error else result
        function.argtypes = [*arguments, POINTER(Message)] if result is Error else arguments
    return loaded


library = load()


def call(function: Any, *arguments: object) -> None:
    message = Message()
    if status := function(*arguments, message):
        raise failure(status, message.text.decode(errors="replace"))


def failure(status: int, text: str) -> Error:
    error = ERRORS.get(status, Error)(text)
    error.status = status
    return error


def take(pointer: c_void_p, size: int = -1) -> bytes:
    """Copies text, or `size` bytes, that the library has allocated, and releases them."""
    try:
        return ctypes.string_at(pointer, size)
    finally:
        library.accel_free(pointer)


def sized(structure: Any, **fields: object) -> Any:
    return structure(size=ctypes.sizeof(structure), **fields)
