# SPDX-License-Identifier: MIT
"""Compiles vision networks for the ODPU, and runs them on pictures and NumPy arrays.

A script for ONNX Runtime moves over with `import libaccel as onnxruntime`.
"""

from . import capi
from ._answer import Answer, Box, Class, TextBox
from ._binding import IOBinding, OrtValue
from ._compile import compile
from ._library import Error, library
from ._model import NodeArg, list_boards
from ._predict import Model
from ._session import InferenceSession, ModelMetadata
from ._settings import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._train import train
from ._warning import RunWarning

__version__ = library.accel_version().decode()
__all__ = [
    "Answer",
    "Box",
    "Class",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "RunWarning",
    "SessionOptions",
    "TextBox",
    "capi",
    "compile",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "list_boards",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "train",
]
