# SPDX-License-Identifier: MIT
"""The tables of docs/training.md: gradients and training steps, beside PyTorch."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx

from tests.bench.measure import cost_of_accel
from tests.bench.tables import number, pair, print_head, print_row
from tests.bench.training_graphs import Trainable, make_batch
from tests.bench.training_tasks import TASKS
from tests.support.command import BUILD, ROOT
from tests.support.graphs import Graph
from tests.support.reference import snr
from tests.support.training import add_gradient, set_outputs

PEER_PYTHON = Path(os.environ.get("FRAMEWORKS_VENV", BUILD / "venv-frameworks")) / "bin/python"
STEPS = 3
DENSE_LAYERS = (4000, 20, 600), (6400, 128, 128), (1576, 384, 1536), (64, 512, 1000)


def tasks_among(networks):
    if not PEER_PYTHON.exists():
        print(f"PyTorch is not in {PEER_PYTHON.parents[1]}: see `make models`.", file=sys.stderr)
        return []
    return [name for name in TASKS if any(network.name == name for network in networks)]


def write_task(trainable, folder):
    folder.mkdir()
    np.savez(folder / "weights.npz", **trainable.values)
    np.savez(folder / "batch.npz", **trainable.batch)
    onnx.save(trainable.step_model(), folder / "step.onnx")
    return folder


def peer_command(watch, *arguments):
    """-E, as the environment may forbid bytecode files, without which PyTorch starts slowly."""
    python = PEER_PYTHON, "-E", "-X", f"pycache_prefix={watch.cache / 'bytecode'}"
    return [*python, "-m", "tests.bench.training_peer", *map(str, arguments)]


def figures_of(command):
    return json.loads(subprocess.check_output(list(map(str, command)), cwd=ROOT))


def seconds_to_first_line(command):
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - start
    assert process.returncode == 0
    return seconds


def first_gradient_table(watch, networks, threads):
    """Our time includes writing the gradients to files, and PyTorch's ends once it has them."""
    if "monodepth" not in tasks_among(networks):
        return
    trainable = Trainable(watch.models, "monodepth", 1)
    folder = write_task(trainable, watch.accel.new_path())
    ours = "run", watch.accel.save(trainable.gradient_model())
    ours += (*watch.accel.input_options(trainable.batch), "--device", "cpu")
    print_head("From a process's start to monodepth's first gradient", "threads", "s", "ratio")
    for count in threads:
        peer = peer_command(watch, "monodepth", folder, "--threads", count)
        # The first round fills the caches.
        _, *rounds = (
            (
                cost_of_accel(*ours, "--threads", count, "--out-dir", watch.accel.new_path())[0],
                seconds_to_first_line(peer),
            )
            for _ in range(1 + watch.rounds)
        )
        times = [statistics.median(side) for side in zip(*rounds, strict=True)]
        print_row(str(count), pair(*times), f"{times[0] / times[1]:.3f}")


def step_cells(watch, name, folder, threads):
    """PyTorch runs in both its layouts, and each figure is that of the better one."""
    options = "--threads", threads, "--steps", STEPS
    peer = peer_command(watch, name, folder, *options)
    commands = [sys.executable, "-m", "tests.bench.training_loop", folder, *options], peer
    commands += ([*peer, "--channels-last"],)
    sides = list(zip(*([*map(figures_of, commands)] for _ in range(watch.rounds)), strict=True))
    pick = min if watch.statistic == "min" else statistics.median
    ours, *peers = (pick(run[f"{watch.statistic}_ms"] for run in side) for side in sides)
    memory, *others = (max(run["memory"] for run in side) for side in sides)
    losses = (number(side[0]["losses"][-1]) for side in sides[:2])
    ratio = f"{ours / min(peers):.2f}"
    return pair(ours, min(peers)), ratio, pair(memory, min(others)), " / ".join(losses)


def step_table(watch, networks, threads):
    columns = "batch", "optimiser", "threads", "ms", "ratio", "MB", f"loss of step {STEPS + 1}"
    print_head("A training step", "network", *columns)
    for name in tasks_among(networks):
        task = TASKS[name]
        folder = write_task(Trainable(watch.models, name, task.batch), watch.accel.new_path())
        for count in threads:
            cells = step_cells(watch, name, folder, count)
            print_row(name, str(task.batch), task.optimiser, str(count), *cells)


def agreements(watch, name, threads):
    """For each photo, the three columns of the table."""

    def joined(arrays):
        return np.concatenate([array.ravel() for array in arrays])

    def peer(*options):
        path = folder / "gradients.npz"
        command = peer_command(watch, name, folder, "--threads", threads, "--save", path, *options)
        subprocess.check_output(command, cwd=ROOT)
        return joined(np.load(path).values())

    task, trainable = TASKS[name], Trainable(watch.models, name, 1)
    folder = write_task(trainable, watch.accel.new_path())
    model = watch.accel.save(trainable.gradient_model())
    photos = make_batch(trainable.model, task, task.photos)
    for index in range(task.photos):
        batch = {key: array[index : index + 1] for key, array in photos.items()}
        np.savez(folder / "batch.npz", **batch)
        ours = joined(watch.accel.run(model, batch, threads=threads))
        single, double = peer(), peer("--float64")
        yield snr(single, ours), snr(double, ours), snr(double, single)


def agreement_table(watch, networks, threads):
    columns = "photos", "ours to PyTorch's", "ours to float64", "PyTorch's to float64"
    print_head("The gradients of all weights, in dB: median / worst", "network", *columns)
    for name in tasks_among(networks):
        by_column = zip(*agreements(watch, name, max(threads)), strict=True)
        cells = (pair(statistics.median(ratios), min(ratios)) for ratios in by_column)
        print_row(name, str(TASKS[name].photos), *cells)


def dense_table(watch, _networks, _threads):
    """The same product in a model that only infers never goes to OpenBLAS."""
    title = "The weight gradient of a dense layer, on one thread"
    print_head(title, "rows x inputs x outputs", "ms, as planned / our kernel alone", "ratio")
    for rows, inputs, outputs in DENSE_LAYERS:
        g = Graph()
        x, dy = g.data(rows, inputs), g.data(rows, outputs)
        plain = g.model(g.Gemm(x, dy, transA=1))
        weights = g.data(inputs, outputs)
        backward = g.model(y := g.Mul(g.MatMul(x, weights), dy))
        set_outputs(backward, add_gradient(backward, y, [weights]))
        times = [
            watch.ours(watch.accel.save(model), {}, "--device", "cpu")(1, 20)["min_ms"]
            for model in (backward, plain)
        ]
        print_row(f"{rows} x {inputs} x {outputs}", pair(*times), f"{times[0] / times[1]:.2f}")
