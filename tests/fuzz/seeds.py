# SPDX-License-Identifier: MIT
"""Writes the valid inputs that the fuzzers start from, in a folder for each."""

import contextlib
import copy
import io
import itertools
import json
import math
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from PIL import Image

from tests.gradients.cases import CASES, Draw
from tests.support.command import Accel
from tests.support.training import add_gradient, set_outputs
from tools.models.builder import GraphBuilder
from tools.models.paddle_program import Json

MOST_BYTES = 4096
TEXTS = [
    """{"images": [{"id": 1, "file_name": "a"}, {"id": "b", "file_name": "b"}],
    "categories": [{"id": 1, "name": "c"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "iscrowd": 1}]}""",
    "cat\r\ncafé\r\n",
    json.dumps({"id2label": {"1": "Ġ\\", "0": "alpha"}}),
    "Preprocess:\n- {type: Resize, keep_ratio: true, target_size: &a [8, 8]}\n"
    "- {type: Pad, size: *a}\nlabel_list: [text]\ndraw_threshold: 0.5\n",
    "PreProcess:\n  transform_ops:\n  - ResizeImage: {resize_short: 9}\n  - CropImage: {size: 8}\n"
    "  - NormalizeImage: {scale: 1./255., std: [1, 2, 3]}\n  - DetResizeForTest: null\n",
    "Preprocess: [{type: Resize, target_size: 9, interp: 4}, {type: PadStride, stride: 8}]\n",
    "PreProcess: [MinMaxResize: {min_dimensions: 2, max_dimensions: 9}]\n"
    "PostProcess: {name: DBPostProcess, thresh: 0.2}\n",
    "PreProcess: {transform_ops: [DecodeImage: {img_mode: BGR}, RecResizeImg: null]}\n",
    "PostProcess: {name: LaTeXOCRDecode, character_dict: {model: {vocab: {a: 1, b: 0}}}}\n",
]


def saved(save, *arguments, **options) -> bytes:
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def files() -> Iterator[bytes]:
    pixels = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
    exif = Image.Exif()
    exif[0x112] = 6
    for mode in ("L", "RGB", "CMYK"):
        yield saved(Image.fromarray(pixels).convert(mode).save, "JPEG", exif=exif, progressive=True)
    for mode in ("1", "LA", "RGBA"):
        yield saved(Image.fromarray(pixels).convert(mode).save, "PNG", exif=exif)
    yield from (saved(np.save, x) for x in (pixels, pixels.T.astype(">f8"), pixels.astype("f2")))
    for mode in ("1", "P", "RGB", "RGBA"):
        picture = Image.fromarray(pixels).convert(mode)
        yield from (saved(picture.save, kind, exif=exif) for kind in ("BMP", "TIFF", "WEBP"))
    yield saved(Image.fromarray(np.tile(pixels, (2, 300, 1))).save, "PNG")
    yield from (saved(save, x=pixels, y=1.0) for save in (np.savez, np.savez_compressed))
    yield from (text.encode(encoding) for text in TEXTS for encoding in ("utf-8", "utf-16"))


def network() -> onnx.ModelProto:
    """A little of everything that the device does."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder(opset=19)
    node = graph.node

    def weights(*shape):
        return rng.normal(size=shape).astype(np.float32)

    x = node(
        "Relu", node("Conv", graph.input("x", [1, 2, 6, 6]), weights(4, 2, 3, 3), pads=[1] * 4)
    )
    y = node("Conv", x, weights(4, 1, 3, 3), group=4, pads=[2] * 4, dilations=[2, 2])
    x = node("Add", x, node("Mul", y, node("Sigmoid", node("GlobalAveragePool", y))))
    x = node("InstanceNormalization", x, weights(4), weights(4))
    y = node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = node("Resize", y, "", np.float32([1, 1, 2, 2]), mode="linear")
    x = node("ConvTranspose", node("Concat", x, y, axis=1), weights(8, 2, 2, 2), strides=[2, 2])
    return graph.model(node("Softmax", node("MatMul", x, node("Transpose", x, perm=[0, 1, 3, 2]))))


def network_files() -> Iterator[bytes]:
    yield network().SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        accel, feed = Accel(Path(folder)), {"x": np.ones((1, 2, 6, 6), np.float32)}
        yield accel.compile(network(), feed).read_bytes()
        yield accel.compile(network(), target="cpu").read_bytes()


def node_tests() -> Iterator[bytes]:
    """With all inputs but the first as constants, as they are in networks."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        if not case.model or not case.data_sets:
            continue
        graph = case.model.graph
        for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(value, np.ndarray):
                graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
                graph.input.remove(port)
        if case.model.ByteSize() <= MOST_BYTES:
            yield case.model.SerializeToString()


def with_tensors(model: onnx.ModelProto, sizes: dict[int, int], dtype=np.float32) -> bytes:
    """The model with some sizes replaced wherever they occur, and another type for its floats."""
    model = copy.deepcopy(model)
    for port in model.graph.input:
        tensor = port.type.tensor_type
        for dim in tensor.shape.dim:
            dim.dim_value = sizes.get(dim.dim_value, dim.dim_value)
        if tensor.elem_type == onnx.TensorProto.FLOAT:
            tensor.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            shape = [sizes.get(dim, dim) for dim in tensor.dims]
            if math.prod(shape) <= MOST_BYTES and math.prod(filter(None, shape)) < 2**56:
                values = np.resize(onnx.numpy_helper.to_array(tensor), shape).astype(dtype)
                tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model.SerializeToString()


def extremes(models: list[Path]) -> Iterator[bytes]:
    """Empty tensors and other types need several changes that agree, which chance seldom makes."""
    seen = set()
    for model in map(onnx.load, models):
        graph = model.graph
        names = (attribute.name for attribute in graph.node[0].attribute)
        kind = (graph.node[0].op_type, len(graph.node[0].input), len(graph.output), *names)
        if len(graph.node) > 1 or kind in seen:
            continue
        seen.add(kind)
        sizes = {dim.dim_value for port in graph.input for dim in port.type.tensor_type.shape.dim}
        sizes.update(*(each.dims for each in graph.initializer))
        yield from (with_tensors(model, {size: 0}) for size in sizes)
        pairs = itertools.permutations(sizes, 2)
        yield from (with_tensors(model, {empty: 0, long: 2**36}) for empty, long in pairs)
        yield from (with_tensors(model, {}, dtype) for dtype in ("?", "i1", "u8", "f8"))


def gradients() -> Iterator[bytes]:
    """The small cases of each rule: as they are, in float64, and with one size made 0."""
    for build in CASES.values():
        g = Draw(np.float32)
        model = g.model(y := build(g))
        if sum(x.nbytes for x in g.feed.values()) > 4 * MOST_BYTES:
            continue
        set_outputs(model, add_gradient(model, y, list(g.feed)))
        yield from (with_tensors(model, {}, dtype) for dtype in ("f4", "f8"))
        sizes = {size for x in g.feed.values() for size in x.shape}
        yield from (with_tensors(model, {size: 0}) for size in sizes)


def compiled(models: list[Path]) -> Iterator[bytes]:
    """One small file for each operator, so that changes meet its graph and not its weights."""
    seen = set()
    with tempfile.TemporaryDirectory() as folder:
        accel = Accel(Path(folder))
        for path in models:
            graph = onnx.load(path).graph
            kind = tuple(node.op_type for node in graph.node)
            if len(graph.input) != 1 or len(kind) != 1 or kind in seen:
                continue
            port = graph.input[0].type.tensor_type
            if port.elem_type == onnx.TensorProto.FLOAT:
                x = np.full([dim.dim_value for dim in port.shape.dim], 0.5, np.float32)
                with contextlib.suppress(AssertionError):
                    yield accel.compile(path.resolve(), {graph.input[0].name: x}).read_bytes()
                    seen.add(kind)


def values_read(operation: Json) -> set[int]:
    blocks = [region["blocks"][0] for region in operation.get("regions", [])]
    inner = [values_read(each) for block in blocks for each in block["ops"]]
    return {value["%"] for value in operation.get("I", [])}.union(*inner)


def needed_for(fetch: Json, operations: list[Json]) -> list[Json]:
    """Every parameter stays, since the parameter file has them all."""
    kept, needed = [fetch], values_read(fetch)
    for operation in reversed(operations):
        if operation["#"] == "p" or needed & {value["%"] for value in operation["O"]}:
            kept.insert(0, operation)
            needed |= values_read(operation)
    return kept


def without_remarks(item: Json) -> Json:
    """Drops what only training and debugging read, which is most of a program."""
    if "A" in item and item["#"] != "p":
        item["A"] = [each for each in item["A"] if each["N"] != "struct_name"]
    return {key: value for key, value in item.items() if key not in ("OA", "DA", "QA")}


def paddle_programs() -> Iterator[bytes]:
    """One for each output of the networks that the importer is tested on."""
    from tests.frontend.test_paddle import NETWORKS, export

    for each in NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            export(each, Path(folder))
            text = Path(folder, "inference.json").read_text()
            parameters = b"".join(path.read_bytes() for path in Path(folder).glob("*.pdiparams"))
        program = json.loads(text, object_hook=without_remarks)
        block = program["program"]["regions"][0]["blocks"][0]
        operations = block["ops"]
        for fetch in (operation for operation in operations if operation["#"] == "1.fetch"):
            block["ops"] = needed_for(fetch, operations)
            yield json.dumps(program, separators=(",", ":")).encode() + b"\0" + parameters


def tflite_files() -> Iterator[bytes]:
    """One for each result of the tests' models, with only the operators that it needs."""
    from tests.frontend import test_tflite, test_tflite_operators
    from tests.support.litert import Lite, pack

    for group in test_tflite_operators.GROUPS:
        m = Lite()
        outputs, operators = group(m), m.graph.operators
        for output in outputs:
            needed, m.graph.operators, m.graph.outputs = {output}, [], [output]
            for operator in reversed(operators):
                if needed & set(operator.outputs):
                    needed |= set(operator.inputs)
                    m.graph.operators.insert(0, operator)
            yield pack(m.model)
    with tempfile.TemporaryDirectory() as folder:
        for build in (
            lambda m: [test_tflite.quantised_network(m, np.int8)],
            lambda m: test_tflite_operators.detector(m, use_regular_nms=True),
            test_tflite_operators.detector,
        ):
            m = Lite()
            path = test_tflite.describe(m, Path(folder, "seed"), build(m), [1], [2], "a\nb")
            yield path.read_bytes()


def write(folder: Path, seeds: Iterator[bytes], prefix: str = "seed") -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, seed in enumerate(seeds):
        paths.append(folder / f"{prefix}-{index}")
        paths[-1].write_bytes(seed)
    return paths


def streams() -> Iterator[bytes]:
    yield from (bytes([seed, 0, seed, 0, 5 * seed, seed]) for seed in range(20))


SEEDS = {"files": files, "model": network_files, "device": streams}

if __name__ == "__main__":
    for name, seeds in SEEDS.items():
        write(Path(sys.argv[1], name), seeds())
    corpus = Path(sys.argv[1], "model")
    warnings.simplefilter("ignore")
    nodes = write(corpus, node_tests(), "node")
    write(corpus, extremes(nodes), "extreme")
    write(corpus, compiled(nodes), "compiled")
    write(corpus, gradients(), "gradient")
    write(corpus, paddle_programs(), "paddle")
    write(corpus, tflite_files(), "tflite")
