# SPDX-License-Identifier: MIT
"""What the training benchmark asks of both sides, and how each reports."""

import json
import statistics
import time
from dataclasses import dataclass

from tests.bench.peer import megabytes


@dataclass(frozen=True)
class Task:
    batch: int
    optimiser: str
    # One without classes is held to a disparity map at each scale, by mean squared error.
    classes: int = 0
    # To compare gradients on. With Relu, the agreement differs much from one to the next.
    photos: int = 1


TASKS = {
    "resnet18": Task(16, "Momentum", 1000, photos=7),
    "monodepth": Task(8, "Adam"),
    "flax-classifier": Task(4, "Adam", 10),
}
RATE = 1e-4
MOMENTUM = 0.9
EPSILON = 1e-8


def report_steps(step, count, baseline):
    """Prints the figures of `count` steps, after one that warms up."""
    losses, times, start = [step()], [], time.process_time()
    for _ in range(count):
        before = time.perf_counter()
        losses.append(step())
        times.append((time.perf_counter() - before) * 1e3)
    figures = {
        "median_ms": statistics.median(times),
        "min_ms": min(times),
        "cpu_ms": (time.process_time() - start) * 1e3 / count,
        "memory": megabytes("VmHWM") - baseline,
        "losses": losses,
    }
    print(json.dumps(figures))
