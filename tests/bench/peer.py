# SPDX-License-Identifier: MIT
"""The peer's side of a measurement, in a process of its own, as `accel bench --json` is."""

import argparse
import json
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def timed(function):
    start = time.perf_counter()
    result = function()
    return (time.perf_counter() - start) * 1e3, result


def onnxruntime_loader(arguments):
    """A function that opens the model, and gives one that runs it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    if arguments.exact:
        options.add_session_config_entry("session.x64quantprecision", "1")

    def load():
        session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
        return partial(session.run, None)

    return load


def paddle_loader(arguments):
    from paddle import inference

    from tools.models.paddle_program import cpu_config, predict

    config = cpu_config(Path(arguments.model), arguments.threads, onednn=arguments.onednn)
    return lambda: partial(predict, inference.create_predictor(config))


def bench(arguments):
    feed = dict(np.load(arguments.inputs))
    # Python and NumPy are not the peer's to answer for.
    baseline = megabytes("VmRSS")
    loader = paddle_loader if Path(arguments.model).is_dir() else onnxruntime_loader
    load, run = timed(loader(arguments))
    first, _ = timed(lambda: run(feed))
    start = time.process_time()
    times = [timed(lambda: run(feed))[0] for _ in range(arguments.runs)]
    return {
        "cpu_ms": (time.process_time() - start) * 1e3 / arguments.runs,
        "median_ms": statistics.median(times),
        "min_ms": min(times),
        "load_ms": load,
        "first_run_ms": first,
        "peak_rss_mb": megabytes("VmHWM") - baseline,
    }


def quantise(arguments):
    """Static, per channel, uint8 activations: the form that it runs fastest."""
    import onnx
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        feeds = (dict(np.load(path)) for path in sorted(Path(arguments.inputs).iterdir()))

        def get_next(self):
            return next(self.feeds, None)

    output = arguments.quantise
    model = onnx.load(arguments.model)
    # Scales for each channel came with this opset.
    if max(entry.version for entry in model.opset_import if not entry.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, output)

    def work():
        quantization.quant_pre_process(output, output, skip_symbolic_shape=True)
        quantization.quantize_static(
            output,
            output,
            Reader(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )

    return {"compile_ms": timed(work)[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a file for ONNX Runtime, or a folder for Paddle")
    parser.add_argument("inputs", help="an .npz file, or to quantise a folder of them")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--exact", action="store_true", help="int8 kernels that never saturate")
    parser.add_argument("--onednn", action="store_true", help="Paddle on oneDNN's kernels")
    parser.add_argument("--quantise", metavar="OUTPUT")
    arguments = parser.parse_args()
    print(json.dumps(quantise(arguments) if arguments.quantise else bench(arguments)))


if __name__ == "__main__":
    main()
