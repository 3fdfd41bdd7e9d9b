# SPDX-License-Identifier: MIT
"""Runs the kernel tester here, and under QEMU as the two kinds of core that boards have."""

import subprocess

import pytest

from tests.support.command import BUILD


def levels_passed(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout[-200:] + result.stderr
    return {line.split()[0] for line in result.stdout.splitlines()}


def test_this_machine():
    assert "scalar" in levels_passed(BUILD / "tests/kernels")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "core"), [("aarch64-linux-gnu", "cortex-a53"), ("arm-linux-gnueabihf", "cortex-a9")]
)
def test_arm(target, core):
    emulator = f"qemu-{target.split('-')[0]}"
    assert "neon" in levels_passed(emulator, "-cpu", core, BUILD / target / "tests/kernels")
