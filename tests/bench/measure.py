# SPDX-License-Identifier: MIT
"""Times both sides in fresh processes, in turns, so that a busy moment falls on both."""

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

SECONDS_A_ROUND = 0.5


def run_peer(*arguments):
    command = [sys.executable, "-m", "tests.bench.peer", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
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
    rounds: int
    statistic: str  # of the runs in a round

    def ours(self, model, feed, *options):
        inputs = self.accel.input_options(feed)

        def side(threads, runs):
            counts = ["--threads", threads, "--runs", runs]
            return json.loads(
                self.accel("bench", model, "--json", *inputs, *counts, *options).stdout
            )

        return side

    def peer(self, model, feed, *options):
        inputs = self.accel.new_path(".npz")
        np.savez(inputs, **feed)
        return lambda threads, runs: run_peer(
            model, inputs, "--threads", threads, "--runs", runs, *options
        )

    def compare(self, threads, *sides):
        """Each side's figures, as the median over the rounds. "ms" is the time of a run."""
        once = sides[0](threads, 1)["median_ms"] / 1e3
        runs = min(max(math.ceil(SECONDS_A_ROUND / once), 3), 1000)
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
