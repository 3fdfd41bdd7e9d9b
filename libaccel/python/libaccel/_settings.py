# SPDX-License-Identifier: MIT
"""ONNX Runtime's settings, providers and logger calls."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._model import list_boards

CPU_PROVIDER = "CPUExecutionProvider"
DEVICE_PROVIDER = "ODPUExecutionProvider"
PLUGIN_PROVIDER = "AccelExecutionProvider"

Options = Mapping[str, Any]
Providers = Sequence[str | tuple[str, Options]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class Settings:
    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0

    def _set_entry(self, key: str, value: str) -> None:
        vars(self).setdefault("_entries", {})[key] = value

    def _get_entry(self, key: str) -> str:
        try:
            return str(vars(self)["_entries"][key])
        except KeyError:
            raise RuntimeError(f"there is no configuration entry {key!r}") from None


class SessionOptions(Settings):
    """Only the thread count has an effect. ONNX Runtime's other settings are accepted."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = use_deterministic_compute = False
    optimized_model_filepath = ""

    add_session_config_entry = Settings._set_entry
    get_session_config_entry = Settings._get_entry

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """Needless here, as each run is specialised for its own shapes."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


class RunOptions(Settings):
    """Only `terminate` has an effect: setting it ends the runs that were given these options."""

    terminate = False
    only_execute_path_to_fetches = False

    add_run_config_entry = Settings._set_entry
    get_run_config_entry = Settings._get_entry


def get_available_providers() -> list[str]:
    return [DEVICE_PROVIDER, CPU_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    """ "ODPU" on a machine with a board, else "CPU"."""
    return "ODPU" if list_boards() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """The library keeps no log. Filter its warnings with the `warnings` module."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """The library keeps no log."""


def disable_telemetry_events() -> None:
    """There are none."""


def preload_dlls(*_which: object, **_named: object) -> None:
    """Scripts call it for CUDA's libraries, which are not needed here."""


def read_providers(
    providers: Providers | None, options: Sequence[Options] | None
) -> dict[str, Options]:
    """Each provider's options, whether they came beside its name or in a list of their own."""
    names = [providers] if isinstance(providers, str) else providers or []
    result = dict((each, {}) if isinstance(each, str) else each for each in names)
    return result | dict(zip(result, options or [], strict=False))


def choose_device(device: str, providers: Mapping[str, Options]) -> str:
    for name in DEVICE_PROVIDER, PLUGIN_PROVIDER:
        if device == "auto" and name in providers:
            device = (providers[name] or {}).get("device", device)
    return device


def warn_of_cpu(providers: Mapping[str, Options]) -> None:
    if wanted := [name for name in providers if name != CPU_PROVIDER]:
        warnings.warn(
            f"{wanted[0]} was asked for, but the model runs on the CPU, as it is neither "
            "quantised nor compiled for the device; use `accel compile --calibrate`",
            RuntimeWarning,
            stacklevel=3,
        )
