# SPDX-License-Identifier: MIT
"""Running, in the shape of ONNX Runtime's interface."""

import json
import os
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ._binding import IOBinding, OrtValue
from ._library import CANCELLED, NO_TIMEOUT, TIMEOUT, Error, call, failure, library
from ._model import Feed, Network, NodeArg, Source, copy_output, decode, report
from ._settings import (
    Options,
    Providers,
    RunOptions,
    SessionOptions,
    choose_device,
    get_available_providers,
    read_providers,
    warn_of_cpu,
)
from ._warning import RunWarning, get_warning

Arrays = list[NDArray[Any]]

TERMINATE_CHECK_NS = 20_000_000


@dataclass
class ModelMetadata:
    """What an ONNX file says about itself. Compiling keeps it."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def run_until_terminated(session: c_void_p, options: RunOptions) -> None:
    """A run that is cut short takes its session with it, and leaves the handle null."""
    call(library.accel_session_start, session, None)
    try:
        while not options.terminate:
            try:
                call(library.accel_session_wait, session, TERMINATE_CHECK_NS)
                return
            except Error as error:
                if error.status != TIMEOUT:
                    raise
        raise failure(CANCELLED, "the run was ended, as its RunOptions.terminate is set")
    except BaseException:
        library.accel_session_destroy(session)
        session.value = None
        raise


class InferenceSession:
    """An ONNX, TFLite, Paddle or compiled model. Several threads may run it at once.

    `device` is as for `accel run --device`. It chooses where the model runs; the providers only
    draw a warning if they ask for more than the CPU, and the model stays there.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        *,
        device: str = "auto",
        **_ignored: object,
    ) -> None:
        self._options = sess_options or SessionOptions()
        asked = read_providers(providers, provider_options)
        chosen = choose_device(device, asked)
        self._network = Network(path_or_bytes, chosen, self._options.intra_op_num_threads)
        self._pools: dict[int, ThreadPoolExecutor] = {}
        if self.device == "cpu" != chosen:
            warn_of_cpu(asked)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pools": {}}

    @property
    def device(self) -> str:
        """Where it runs."""
        return self._network.device

    def get_inputs(self) -> list[NodeArg]:
        return list(self._network.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._network.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        found = json.loads(decode(library.accel_model_properties(self._network.handle)))
        texts = "producer_name", "graph_name", "domain", "description", "graph_description"
        return ModelMetadata(
            **{key: found.get(key, "") for key in texts},
            version=int(found.get("version", 0)),
            custom_metadata_map=found.get("custom", {}),
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return get_available_providers()[self.device == "cpu" :]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        asked = read_providers(providers, provider_options)
        if (device := choose_device("auto", asked)) != "auto":
            self._network = self._network.to(device)
        elif self.device == "cpu":
            warn_of_cpu(asked)

    def disable_fallback(self) -> None:
        """A run that fails is never tried again elsewhere."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """No profile is kept, so there is no file to name. `accel run --trace` writes one."""
        return ""

    def inspect(self) -> Any:
        """What `accel inspect --json` prints."""
        return report(library.accel_model_inspect, self._network.handle)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: RunOptions | None = None,
    ) -> Arrays:
        """The named outputs, or all of them."""
        return self._run(output_names, input_feed, run_options, checked=False)[0]

    def run_checked(
        self, output_names: Sequence[str] | None, input_feed: Feed
    ) -> tuple[Arrays, RunWarning | None]:
        """As `run`, with the first reason to doubt the results, if there is one."""
        return self._run(output_names, input_feed, None, checked=True)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[Arrays, Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`; the error is "" if none."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            try:
                callback(outputs, user_data, message)
            except Exception:
                traceback.print_exc()

        # Two runs in flight keep a device busy. A forked child has none of its parent's threads.
        in_flight = 2 * len(self.device.split(","))
        self._pools.setdefault(os.getpid(), ThreadPoolExecutor(in_flight)).submit(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Feed,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise ValueError("no output is bound")
        iobinding._deliver(self.run(list(iobinding._targets), iobinding._inputs, run_options))

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        options: RunOptions | None,
        *,
        checked: bool,
    ) -> tuple[Arrays, RunWarning | None]:
        network = self._network
        names = [output.name for output in network.outputs]
        if unknown := [name for name in output_names or [] if name not in names]:
            raise ValueError(f"there are no outputs {unknown}; the model has {names}")
        with network.session() as session:
            _inputs = network.set_inputs(session, input_feed)
            if isinstance(options, RunOptions):
                run_until_terminated(session, options)
            else:
                call(library.accel_session_run, session, NO_TIMEOUT)
            outputs = [copy_output(session, names.index(name)) for name in output_names or names]
            return outputs, get_warning(session) if checked else None
