# SPDX-License-Identifier: MIT
"""Times both sides in fresh processes, in turns, so that a busy moment falls on both."""

import hashlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support.command import BUILD, ROOT, Accel

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
# What holds us and OpenVINO to a level. ONNX Runtime has no such setting.
SIMD_SETTINGS = {"best": {}, "avx2": {"ACCEL_SIMD": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}}


def run_peer(*arguments, env=None):
    command = [sys.executable, "-m", "tests.bench.peer", *map(str, arguments)]
    env = {**os.environ, **(env or {})}
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=env)
    if result.returncode:
        raise RuntimeError(f"The peer failed: {result.stderr.strip().splitlines()[-1]}")
    return json.loads(result.stdout.splitlines()[-1])


def cost_of_accel(*arguments):
    """The seconds and the peak megabytes of one command. GNU time is small enough to fork from."""
    start = time.perf_counter()
    command = ["time", "--format=%M", BUILD / "bin/accel", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr.strip())
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


def peak_gmacs():
    return float(subprocess.check_output([BUILD / "tests/peak"]))


@dataclass
class Stopwatch:
    accel: Accel
    models: Path
    cache: Path
    peers: list[str]
    rounds: int
    seconds: float  # of each side in a round
    statistic: str  # of the runs in a round
    reuse_peers: bool  # their figures from an earlier run, for tuning
    simd: str = "best"

    def ours(self, model, feed, *options):
        inputs = self.accel.input_options(feed)

        def side(threads, runs):
            arguments = ["--json", *inputs, "--threads", threads, "--runs", runs, *options]
            return json.loads(
                self.accel("bench", model, *arguments, env=SIMD_SETTINGS[self.simd]).stdout
            )

        return side

    def peer(self, name, model, feed, *options):
        inputs = self.accel.new_path(".npz")
        np.savez(inputs, **feed)

        def side(threads, runs):
            key = repr((name, str(model), options, self.simd, threads))
            kept = self.cache / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
            if not (self.reuse_peers and kept.exists()):
                arguments = name, model, inputs, "--threads", threads, "--runs", runs, *options
                kept.write_text(json.dumps(run_peer(*arguments, env=SIMD_SETTINGS[self.simd])))
            return json.loads(kept.read_text())

        return side

    def compare(self, threads, *sides):
        """Each side's figures, as the median over the rounds. "ms" is the time of a run."""
        once = sides[0](threads, 1)["median_ms"] / 1e3
        runs = min(max(math.ceil(self.seconds / once), 3), 1000)
        rounds = [[side(threads, runs) for side in sides] for _ in range(self.rounds)]
        pick = min if self.statistic == "min" else statistics.median
        return [
            {
                "ms": pick(result[f"{self.statistic}_ms"] for result in results),
                "load": pick(result["load_ms"] for result in results),
                "first": pick(result["load_ms"] + result["first_run_ms"] for result in results),
                "memory": max(result["peak_rss_mb"] for result in results),
            }
            for results in zip(*rounds, strict=True)
        ]


def available_threads():
    return len(os.sched_getaffinity(0))
