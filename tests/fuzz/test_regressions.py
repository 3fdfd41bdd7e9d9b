# SPDX-License-Identifier: MIT
"""Replays each fuzzer's seeds, and the inputs that once made it fail."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.fuzz.seeds import SEEDS, write
from tests.support.command import BUILD


@pytest.mark.parametrize("name", SEEDS)
def test_replay(name, tmp_path):
    inputs = [*write(tmp_path, SEEDS[name]()), *Path(__file__).parent.glob(f"regressions/{name}-*")]
    options = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=512"}
    result = subprocess.run(
        [BUILD / "tests" / f"fuzz_{name}", *inputs],
        capture_output=True,
        errors="replace",
        env=os.environ | options,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
