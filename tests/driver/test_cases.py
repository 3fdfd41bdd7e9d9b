# SPDX-License-Identifier: MIT
"""Runs the cases of the C program."""

import re
from pathlib import Path

import pytest

SKIPPED = 77
CASES = [
    name
    for source in sorted(Path(__file__).parent.glob("case_*.c"))
    for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)
]
# Reloading is there because with one device it takes less time.
ONLY_BOUNCING = ["bouncing_needs_every_sync", "reloading_leaks_nothing"]
ELSEWHERE = [*ONLY_BOUNCING, "long_soak", "frame_cost"]
ALSO_BOUNCING = [
    "large_buffer",
    "udmabuf_as_input",
    "camera_frame_as_input",
    "buffer_shared_by_two_files",
    "frames_are_read_in_place",
    "frames_are_converted_by_the_device",
    "the_back_end_keeps_its_fences",
    "camera_frame_through_the_library",
    "exported_buffers_sync_by_their_own_ioctl",
]


def run_case(guest, name):
    status, output = guest.attempt(f"driver-suite {name}", seconds=1800)
    if status == SKIPPED:
        pytest.skip("the case needs a kernel with other options")
    assert status == 0, output


@pytest.mark.parametrize("name", [name for name in CASES if name not in ELSEWHERE])
def test_case(guest, name):
    run_case(guest, name)


@pytest.mark.parametrize("name", ALSO_BOUNCING + ONLY_BOUNCING)
def test_case_with_bounce_buffers(bouncing_guest, name):
    run_case(bouncing_guest, name)


def test_kmemleak_finds_nothing(guest):
    """It comes after the other cases in this guest. An object is reported at its second scan."""
    if guest.attempt("test -e /sys/kernel/debug/kmemleak")[0]:
        pytest.skip("this kernel has no kmemleak")
    scan = "echo scan >kmemleak"
    leaks = guest.run(f"cd /sys/kernel/debug; sleep 5 && {scan} && {scan} && cat kmemleak")
    assert "unreferenced object" not in leaks, leaks
