# SPDX-License-Identifier: MIT
"""Runs the cmocka programs, so that pytest schedules and reports every test."""

import subprocess
from pathlib import Path

import pytest

from tests.support.command import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("test_*.c")))
def test_program(name):
    result = subprocess.run(
        [BUILD / "tests" / name],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        cwd=ROOT,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout
