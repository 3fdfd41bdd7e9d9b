# SPDX-License-Identifier: MIT
"""Prints our speed and memory beside the peers', as the tables of docs/performance.md."""

import argparse
import math
import os
import platform
import statistics
import subprocess
import tempfile
import timeit
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.bench.a53 import gemm_estimates
from tests.bench.measure import PEERS, Stopwatch, available_threads, cost_of_accel, peak_gmacs
from tests.bench.networks import CALIBRATION_SAMPLES, find_networks, paddle_networks
from tests.bench.quantised import SUFFIXES, quantise, quantised_file
from tests.bench.tables import number, pair, print_head, print_row
from tests.bench.training import agreement_table, dense_table, first_gradient_table, step_table
from tests.support.command import Accel
from tools.models.builder import GraphBuilder

TIMES = {"median": "the median", "min": "the shortest", "cpu": "the mean CPU time"}


def cpu_levels():
    words = set(Path("/proc/cpuinfo").read_text().split())
    return words & {"avx2", "avx_vnni", "avx512f", "avx512_vnni", "asimd"}


class Ratios:
    """The time columns of a table, and their summary. A ratio is ours over the faster peer's."""

    def __init__(self, threads):
        self.threads = threads
        self.rows = []

    def columns(self):
        return [name for n in self.threads for name in (f"{n} thread{'s' * (n > 1)}, ms", "ratio")]

    def cells(self, network, results):
        times = [[side["ms"] for side in sides] for sides in results]
        ratios = [ours / min(peers) for ours, *peers in times]
        self.rows.append((network, ratios))
        return [
            c for t, ratio in zip(times, ratios, strict=True) for c in (pair(*t), f"{ratio:.2f}")
        ]

    def print_summary(self):
        print()
        for index, count in enumerate(self.threads if self.rows else []):
            core = [ratios[index] for network, ratios in self.rows if network.core]
            worst, name = max((ratios[index], network.name) for network, ratios in self.rows)
            mean = f"{statistics.geometric_mean(core):.2f}" if core else "not measured"
            print(
                f"- {count} thread{'s' * (count > 1)}: geometric mean {mean} over the {len(core)}"
                f" main networks; highest ratio of all {worst:.2f} ({name})."
            )


def sides_title(title, watch):
    level = "" if watch.simd == "best" else f", held to {watch.simd.upper()}"
    return f"{title}{level}: {' / '.join(['ours', *(PEERS[name] for name in watch.peers)])}"


def float_table(watch, networks, threads):
    peak, ratios = peak_gmacs(), Ratios(threads)
    print_head(
        sides_title("Float on the CPU", watch),
        "network",
        *ratios.columns(),
        f"share of {peak:.0f} GMAC/s",
        "peak memory, MB",
    )
    for network in networks:
        if network.model.quantised:
            continue
        (feed,) = network.feeds(1)
        options = ["--device", "cpu", *network.model.shape_options()]
        sides = [watch.ours(network.path, feed, *options)]
        sides += [watch.peer(name, network.path, feed) for name in watch.peers]
        results = [watch.compare(count, *sides) for count in threads]
        macs = watch.accel.inspect(network.path, *options)["macs"]
        print_row(
            network.name,
            *ratios.cells(network, results),
            f"{macs / results[0][0]['ms'] / 1e6 / peak / threads[0]:.0%}",
            pair(*(side["memory"] for side in results[0])),
        )
    ratios.print_summary()


def first_result_table(watch, networks, threads):
    """Our whole process, against ONNX Runtime's session and first run alone."""
    ratios = Ratios(threads)
    print_head("The first result: ours / ONNX Runtime", "network", *ratios.columns())
    for network in networks:
        if network.model.quantised:
            continue
        (feed,) = network.feeds(1)
        command = ["run", network.path, "--device", "cpu", *watch.accel.input_options(feed)]
        peer = watch.peer("onnxruntime", network.path, feed)
        results = []
        for count in threads:
            rounds = []
            for _ in range(watch.rounds):
                seconds, theirs = cost_of_accel(*command, "--threads", count)[0], peer(count, 1)
                rounds.append((seconds * 1e3, theirs["load_ms"] + theirs["first_run_ms"]))
            results.append([{"ms": statistics.median(ms)} for ms in zip(*rounds, strict=True)])
        print_row(network.name, *ratios.cells(network, results))
    ratios.print_summary()


def paddle_table(watch, _networks, threads):
    ratios = Ratios(threads)
    print_head(
        "Float on the CPU, beside Paddle",
        "network",
        *ratios.columns(),
        "first result, ms",
        "peak memory, MB",
        "peer's kernels",
    )
    for name, folder, feed in paddle_networks(watch.models, watch.accel):
        peers = {
            "plain": watch.peer("paddle", folder, feed),
            "oneDNN": watch.peer("paddle", folder, feed, "--onednn"),
        }
        times = {kernels: time_or_infinity(peer) for kernels, peer in peers.items()}
        kernels = min(times, key=times.get)
        sides = watch.ours(folder, feed, "--device", "cpu"), peers[kernels]
        results = [watch.compare(count, *sides) for count in threads]
        ours, peer = results[0]
        print_row(
            name,
            *ratios.cells(None, results),
            pair(ours["first"], peer["first"]),
            pair(ours["memory"], peer["memory"]),
            kernels + "".join(f"; {k} fails" for k, ms in times.items() if ms == math.inf),
        )


def time_or_infinity(side):
    try:
        return side(1, 1)["median_ms"]
    except RuntimeError:
        return math.inf


def int8_table(watch, networks, threads):
    ratios = Ratios(threads)
    title = sides_title("Int8 on the software device", watch)
    print_head(title, "network", *ratios.columns(), "load, ms", "peak memory, MB")
    has_vnni = watch.simd == "best" and {"avx512_vnni", "avx_vnni"} & cpu_levels()
    for network in networks:
        if not (network.exported or network.model.quantised):
            continue
        (feed,) = network.feeds(1)
        sides = [watch.ours(quantised_file(watch, "ours", network), feed, "--device", "sim")]
        for name in watch.peers:
            path = quantised_file(watch, name, network)
            sides.append(watch.peer(name, path, feed, *([] if has_vnni else ["--no-vnni"])))
        results = [watch.compare(count, *sides) for count in threads]
        print_row(
            network.name,
            *ratios.cells(network, results),
            *(pair(*(side[key] for side in results[0])) for key in ("load", "memory")),
        )
    ratios.print_summary()


def int8_avx2_table(watch, networks, threads):
    """A CPU that has no more than AVX2 would repeat the table before."""
    if {"avx512f", "avx_vnni"} & cpu_levels():
        int8_table(replace(watch, simd="avx2"), networks, threads)


def compile_table(watch, networks, _threads):
    print_head(sides_title("Quantising", watch), "network", "seconds")
    for network in networks:
        if network.exported and not network.model.quantised:
            outputs = {
                side: watch.accel.new_path(SUFFIXES[side]) for side in ("ours", *watch.peers)
            }
            seconds = [
                quantise(watch.accel, side, network, output, CALIBRATION_SAMPLES)
                for side, output in outputs.items()
            ]
            print_row(network.name, pair(*seconds))


def conv_chain(layers, rng):
    graph = GraphBuilder()
    x = graph.input("x", [1, 32, "height", "width"])
    for _ in range(layers):
        weights = rng.normal(0, (2 / 288) ** 0.5, (32, 32, 3, 3)).astype(np.float32)
        x = graph.node("Relu", graph.node("Conv", x, weights, pads=[1] * 4))
    return graph.model(x)


def growth_table(watch, _networks, threads):
    accel, rng = watch.accel, np.random.default_rng(0)
    print_head(
        "Growth of the compiler's work",
        "chain of 3x3 convolutions",
        "compile, s",
        "peak memory, MB",
        "streams for a new shape, ms",
        "one run, ms",
    )
    for layers, height in (50, 32), (500, 32), (50, 320):
        model, compiled = accel.save(conv_chain(layers, rng)), accel.new_path(".accel")
        feeds = [{"x": rng.standard_normal((1, 32, height, 64), np.float32)} for _ in range(8)]
        options = ["--calibrate", accel.samples(feeds), "--shape", f"x=1x32x{height}x64"]
        options += ["--threads", threads[0]]
        seconds, memory = cost_of_accel("compile", model, "-o", compiled, *options)
        side = watch.ours(compiled, {"x": feeds[0]["x"][..., 1:].copy()}, "--device", "sim")
        (new,) = watch.compare(threads[0], side)
        figures = seconds, memory, new["first"] - new["load"] - new["ms"], new["ms"]
        print_row(f"{layers} layers, {height}x64 pixels", *map(number, figures))


def blas_table(watch, _networks, _threads):
    """NumPy's wheels carry a recent OpenBLAS. Neither side may pack an operand in advance."""
    rng = np.random.default_rng(0)
    print_head(
        "Matrix products beside OpenBLAS, one thread", "rows x depth x columns", "ms", "ratio"
    )
    for m, k, n in (197, 64, 197), (3136, 64, 256), (196, 1024, 256), (1024, 1024, 1024):
        a, b = (rng.standard_normal(shape, np.float32) for shape in ((m, k), (k, n)))
        graph = GraphBuilder()
        model = graph.model(
            graph.node("MatMul", graph.input("a", [m, k]), graph.input("b", [k, n]))
        )
        ours = watch.ours(watch.accel.save(model), {"a": a, "b": b}, "--device", "cpu")(1, 50)[
            "min_ms"
        ]
        names = {"a": a, "b": b, "c": a @ b, "np": np}
        peer = (
            min(timeit.repeat("np.matmul(a, b, out=c)", number=1, repeat=50, globals=names)) * 1e3
        )
        print_row(f"{m} x {k} x {n}", pair(ours, peer), f"{ours / peer:.2f}")


def a53_table(_watch, _networks, _threads):
    print_head(
        "Inner loops on the Cortex-A53, as llvm-mca estimates them",
        "tile, pixels x channels",
        "vector multiply-adds",
        "cycles",
        "share of peak",
    )
    for rows, vectors, multiplies, cycles in gemm_estimates():
        cells = str(multiplies), number(cycles), f"{multiplies / cycles:.0%}"
        print_row(f"{rows} x {4 * vectors}", *cells)


TABLES = {
    "float": float_table,
    "first": first_result_table,
    "paddle": paddle_table,
    "int8": int8_table,
    "int8-avx2": int8_avx2_table,
    "compile": compile_table,
    "growth": growth_table,
    "first-gradient": first_gradient_table,
    "step": step_table,
    "gradients": agreement_table,
    "dense": dense_table,
    "blas": blas_table,
    "a53": a53_table,
}


def describe_machine():
    lines = subprocess.check_output(["lscpu"], text=True, env={"LC_ALL": "C"}).splitlines()
    facts = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    family = f", family {facts['CPU family']}" if "CPU family" in facts else ""
    name, levels = facts.get("Model name", platform.machine()), ", ".join(sorted(cpu_levels()))
    return f"{name}{family} ({levels}), {available_threads()} cores"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help="'core' stands for the main ten")
    parser.add_argument("--models", type=Path, required=True, help="what `make models` made")
    parser.add_argument("--tables", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--threads", default="1,2", help="default: %(default)s")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the quantised files")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    parser.add_argument("--reuse-peers", action="store_true", help="take their last figures")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side in a round")
    parser.add_argument("--time", choices=TIMES, default="median", help="cpu suits a busy machine")
    arguments = parser.parse_intermixed_args()
    networks = find_networks(arguments.models.resolve(), arguments.networks)
    peers, cache = arguments.peers.split(","), arguments.cache.resolve()
    beside = " and ".join(f"{PEERS[name]} {version(name)}" for name in peers)
    print(f"Measured on {describe_machine()}, beside {beside}.")
    print(f"The load average at the start was {os.getloadavg()[0]:.1f}.")
    print(f"The time of a run is {TIMES[arguments.time]}.")
    if arguments.reuse_peers:
        print("The peers' figures may be those of an earlier run.")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        watch = Stopwatch(
            Accel(Path(folder), timeout=None),
            arguments.models.resolve(),
            cache,
            peers,
            arguments.rounds,
            arguments.seconds,
            arguments.time,
            arguments.reuse_peers,
        )
        for table in arguments.tables.split(","):
            TABLES[table](watch, networks, [int(n) for n in arguments.threads.split(",")])


if __name__ == "__main__":
    main()
