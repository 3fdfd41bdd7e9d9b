# SPDX-License-Identifier: MIT
"""The peer's side of a measurement, in a process of its own, as `accel bench --json` is."""

import argparse
import json
import os
import statistics
import sys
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


def turn_telemetry_off():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # OpenVINO and NNCF use a stub that sends nothing if they cannot import this.
    sys.modules["openvino_telemetry"] = None


def onnxruntime_loader(arguments, _feed):
    """A function that opens the model, and gives one that runs it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    if arguments.no_vnni:
        # Its default kernels saturate on such a CPU. It has no setting that turns AVX-512 off.
        options.add_session_config_entry("session.x64quantprecision", "1")

    def load():
        session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
        return partial(session.run, None)

    return load


def read_for_openvino(path, feed):
    import openvino

    model = openvino.Core().read_model(path)
    model.reshape({name: list(array.shape) for name, array in feed.items()})
    return model


def openvino_loader(arguments, feed):
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": arguments.threads,
        "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than it is given
        "INFERENCE_PRECISION_HINT": "f32",  # or it computes in bfloat16 where it can
    }

    def load():
        model = read_for_openvino(arguments.model, feed)
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        return partial(request.infer, share_inputs=True, share_outputs=True)

    return load


def paddle_loader(arguments, _feed):
    from paddle import inference

    from tools.models.paddle_program import cpu_config, predict

    config = cpu_config(Path(arguments.model), arguments.threads, onednn=arguments.onednn)
    return lambda: partial(predict, inference.create_predictor(config))


LOADERS = {"onnxruntime": onnxruntime_loader, "openvino": openvino_loader, "paddle": paddle_loader}


def bench(arguments):
    feed = dict(np.load(arguments.inputs))
    # Python and NumPy are not the peer's to answer for.
    baseline = megabytes("VmRSS")
    load, run = timed(LOADERS[arguments.peer](arguments, feed))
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


def onnxruntime_quantiser(path, feeds, output):
    """Static, per channel, uint8 activations: the form that it runs fastest."""
    import onnx
    from onnxruntime import quantization

    remaining = iter(feeds)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(remaining, None)

    model = onnx.load(path)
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

    return work


def openvino_quantiser(path, feeds, output):
    """NNCF's defaults, and its recipe for transformers if most of the layers are products."""
    import nncf
    import openvino

    def work():
        model = read_for_openvino(path, feeds[0])
        kinds = [node.get_type_name() for node in model.get_ops()]
        transformer = "Softmax" in kinds and kinds.count("MatMul") > kinds.count("Convolution")
        quantised = nncf.quantize(
            model,
            nncf.Dataset(feeds),
            subset_size=len(feeds),
            model_type=nncf.ModelType.TRANSFORMER if transformer else None,
        )
        openvino.save_model(quantised, output, compress_to_fp16=False)

    return work


def quantise(arguments):
    feeds = [dict(np.load(path)) for path in sorted(Path(arguments.inputs).iterdir())]
    quantiser = {"onnxruntime": onnxruntime_quantiser, "openvino": openvino_quantiser}
    work = quantiser[arguments.peer](arguments.model, feeds, arguments.quantise)
    return {"compile_ms": timed(work)[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("model", help="a file, or a folder for Paddle")
    parser.add_argument("inputs", help="an .npz file, or to quantise a folder of them")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--no-vnni", action="store_true", help="ONNX Runtime's exact int8 kernels")
    parser.add_argument("--onednn", action="store_true", help="Paddle on oneDNN's kernels")
    parser.add_argument("--quantise", metavar="OUTPUT")
    arguments = parser.parse_args()
    turn_telemetry_off()
    print(json.dumps(quantise(arguments) if arguments.quantise else bench(arguments)))


if __name__ == "__main__":
    main()
