# SPDX-License-Identifier: MIT
"""Each side's int8 form of a network, made once and kept in a folder."""

import onnx

from tests.bench.measure import cost_of_accel, run_peer
from tests.bench.networks import CALIBRATION_SAMPLES

SUFFIXES = {"ours": ".accel", "onnxruntime": ".onnx", "openvino": ".xml"}
# Calibration chooses our precisions, but changes nothing in a peer's speed.
PEER_SAMPLES = 4


def with_own_zero_points(path):
    """The same model. ONNX Runtime's exact mode fails if two weights share a zero point."""
    model = onnx.load(path)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for index, node in enumerate(model.graph.node):
        if (
            node.op_type == "DequantizeLinear"
            and len(node.input) > 2
            and node.input[0] in constants
        ):
            copy = model.graph.initializer.add()
            copy.CopyFrom(constants[node.input[2]])
            copy.name = node.input[2] = f"{copy.name}/{index}"
    return model


def quantise(accel, side, network, output, count):
    """Writes the file from `count` samples, and gives the seconds that it took."""
    samples = None if network.model.quantised else accel.samples(network.feeds(count))
    if side != "ours":
        return run_peer(side, network.path, samples, "--quantise", output)["compile_ms"] / 1e3
    options = network.model.shape_options() + (["--calibrate", samples] if samples else [])
    return cost_of_accel("compile", network.path, "-o", output, *options)[0]


def quantised_file(watch, side, network):
    if network.model.quantised and side == "openvino":
        return network.path
    path = watch.cache / f"{network.name}{SUFFIXES[side]}"
    if path.exists() and path.stat().st_mtime > network.path.stat().st_mtime:
        return path
    # In a folder of its own at first, so that an interrupted run leaves no half of a file.
    draft = watch.accel.new_path()
    draft.mkdir()
    if network.model.quantised and side == "onnxruntime":
        onnx.save(with_own_zero_points(network.path), draft / path.name)
    else:
        count = CALIBRATION_SAMPLES if side == "ours" else PEER_SAMPLES
        quantise(watch.accel, side, network, draft / path.name, count)
    for file in sorted(draft.iterdir()):
        file.replace(watch.cache / file.name)
    return path
