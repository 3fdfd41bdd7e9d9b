# SPDX-License-Identifier: MIT
"""Past a limit, or short of memory or disk, the command stops cleanly."""

import re
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support.command import BUILD
from tests.support.graphs import Graph
from tools.models import fashion
from tools.models.builder import GraphBuilder
from tools.models.paddle_program import varint

# The sanitizers reserve terabytes of addresses, so they cannot run under a cap.
needs_plain_build = pytest.mark.slow


def run_limited(folder, limit, amount, *words, **options):
    def set_limits():
        resource.setrlimit(limit, (amount, amount))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return subprocess.run(
        [BUILD / "bin/accel", *words],
        preexec_fn=set_limits,
        capture_output=True,
        text=True,
        cwd=folder,
        timeout=120,
        **options,
    )


@pytest.fixture
def refusal(tmp_path):
    """The message of a command that has 1 GB of memory."""

    def run(*words):
        result = run_limited(tmp_path, resource.RLIMIT_AS, 10**9, *words, "--threads=1")
        assert result.returncode == 1, result.stderr
        return result.stderr

    return run


def write_sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


@needs_plain_build
def test_large_files(refusal, identity, tmp_path):
    model = identity([1, 3, 8, 8])
    write_sparse(tmp_path / "video.mp4", b"\0\0\0\x18ftypmp42", 3 << 30)
    assert "video.mp4: not a JPEG, PNG, BMP, TIFF or WebP" in refusal("run", model, "video.mp4")
    assert "this is not a model" in refusal("inspect", "video.mp4")
    write_sparse(tmp_path / "large.onnx", b"\x08\x08", 3 << 30)
    assert f"out of memory for its {3 << 30} bytes" in refusal("inspect", "large.onnx")
    assert "limit of 64 MiB" in refusal("run", model, "--labels", "video.mp4")
    write_sparse(tmp_path / "inference.json", b'{"base_code":{"magic":"pir"', 300 << 20)
    assert "limit of 256 MiB" in refusal("inspect", "inference.json")
    write_sparse(tmp_path / "inference.yml", b"Global:", 3 << 30)
    assert "limit of 16 MiB" in refusal("inspect", "inference.json")
    (tmp_path / "inference.yml").write_text("[" * 100_000)
    assert "more than 32 deep" in refusal("inspect", "inference.json")
    Image.new("L", (40_000, 2)).save(tmp_path / "long.png")
    assert "from 1 to 32768" in refusal("run", model, "long.png")


@needs_plain_build
def test_large_graphs(refusal, identity, tmp_path):
    assert "limit of 8" in refusal("inspect", identity([1] * 9))
    assert "limit is 2^40 elements" in refusal("inspect", identity([1 << 21, 1 << 21]))
    # Protocol buffers that follow each other are merged, which is quicker than building one.
    model = onnx.load(identity([4]))
    node = onnx.GraphProto(
        node=[onnx.NodeProto(input=["x"], output=["y"], op_type="Relu")]
    ).SerializeToString()
    graph = model.graph.SerializeToString() + node * 5_000_000
    model.ClearField("graph")
    field = bytes([model.GRAPH_FIELD_NUMBER << 3 | 2]) + varint(len(graph)) + graph
    (tmp_path / "many.onnx").write_bytes(model.SerializeToString() + field)
    assert "limit of 1000000 nodes" in refusal("inspect", "many.onnx")


@needs_plain_build
def test_tensor_larger_than_the_memory(refusal, accel):
    graph = GraphBuilder()
    wide = graph.node("Expand", graph.input("x", [4]), np.int64([1 << 30, 4]))
    model = accel.save(graph.model(graph.node("Softmax", wide, axis=0)))
    assert re.search(r"out of memory for \d{11} bytes", refusal("bench", model))


@needs_plain_build
@pytest.mark.parametrize("side", [8192, 16384], ids=["all-tensors", "one-tensor"])
@pytest.mark.parametrize("command", ["bench", "run"])
def test_shape_past_the_devices_memory(refusal, accel, command, side):
    """The input alone would not fit the cap, so the refusal comes before it is made."""
    g = Graph()
    x = g.conv(g.data(1, 3, 8, 8, unknown=(2, 3)), 3, 12)
    compiled = accel.compile(g.model(g.conv(x, 12, 12)), g.feed)
    Image.new("RGB", (8, 8)).save(image := accel.new_path(".png"))
    words = [compiled, f"--input={image}", f"--shape=1x3x{side}x{side + 4096}", "--device=sim"]
    assert "2048 MB" in refusal(command, *words)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        "compile --target=cpu -o output_0.npy",
        "inspect --html output_0.npy",
        "run --input=x.npy --out-dir .",
        "run --input=x.npy --trace output_0.npy",
    ],
)
def test_interrupted_write_leaves_the_old_file_and_no_other(tmp_path, call, killed):
    """A write past the limit raises SIGXFSZ. Python ignores that, and then the write fails."""
    np.save(tmp_path / "x.npy", np.zeros((1, 1, 28, 28), np.float32))
    (tmp_path / "output_0.npy").write_text("precious")
    words = [*call.split(), fashion.MODEL]
    result = run_limited(tmp_path, resource.RLIMIT_FSIZE, 100, *words, restore_signals=killed)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1), result.stderr
    assert killed or "cannot write" in result.stderr
    assert (tmp_path / "output_0.npy").read_text() == "precious"
    assert {path.name for path in tmp_path.iterdir()} == {"x.npy", "output_0.npy"}
