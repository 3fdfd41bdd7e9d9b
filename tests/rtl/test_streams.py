# SPDX-License-Identifier: MIT
"""Runs test_rtl.c."""

import subprocess

import pytest

from tests.support.command import BUILD


@pytest.mark.slow
def test_streams_and_faults(target, streams):
    result = subprocess.run(
        [BUILD / "tests/rtl", BUILD / f"lib/odpu/rtl-{target}.so", target, str(streams)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=3600,
    )
    assert result.returncode == 0, result.stdout
