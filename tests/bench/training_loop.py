# SPDX-License-Identifier: MIT
"""Our side of a training step: a loop on the C API, which updates the weights in place."""

import argparse
from pathlib import Path

import numpy as np
import onnx

from tests.bench.peer import megabytes
from tests.bench.training_tasks import RATE, report_steps
from tests.conformance.library import NO_TIMEOUT, Library


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    arguments = parser.parse_args()
    model = onnx.load(arguments.folder / "step.onnx")
    baseline = megabytes("VmRSS")
    feed = {"rate": np.array(RATE, np.float32), "count": np.array(0)}
    feed |= {**np.load(arguments.folder / "weights.npz"), **np.load(arguments.folder / "batch.npz")}
    for port in model.graph.input:
        if port.name not in feed:
            shape = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
            feed[port.name] = np.zeros(shape, np.float32)
    library = Library()
    with library.session(model, arguments.threads) as session:
        library.set_inputs(session, feed)
        for index, port in enumerate(model.graph.output[1:], 1):
            library.set_output(session, index, feed[port.name.removeprefix("new ")])

        def step():
            feed["count"] += 1
            library.call("session_run", session, NO_TIMEOUT)
            return float(library.output(session, 0))

        report_steps(step, arguments.steps, baseline)


if __name__ == "__main__":
    main()
