# SPDX-License-Identifier: MIT
"""Asks llvm-mca about the inner loops of the arm64 gemm. It assumes that every load hits."""

import re
import subprocess

from tests.support.command import ROOT

TILES = (5, 4), (6, 3), (8, 2), (8, 1)  # the tallest of each width in vectors
ITERATIONS = 100


def busiest_loop(assembly, function):
    body = assembly.partition(f"\n{function}:")[2].partition(".cfi_endproc")[0]
    # From a label to a branch back to it, with no other label between.
    loops = re.findall(
        r"^((\.L\d+):\n(?:(?!\.L\d+:).*\n)*?\tc?b\w*\t(?:\w+, )?\2\n)", body, re.MULTILINE
    )
    return max((text for text, _ in loops), key=lambda text: text.count("fmla"))


def gemm_estimates():
    flags = ["-std=c11", "-O2", "-D_GNU_SOURCE", "-I.", "-S", "-o", "-"]
    command = ["aarch64-linux-gnu-gcc", *flags, "libaccel/kernels/f32/f32_neon.c"]
    assembly = subprocess.check_output(command, cwd=ROOT, text=True)
    for rows, vectors in TILES:
        loop = busiest_loop(assembly, f"f32_gemm_{rows}x{vectors}v__neon")
        command = ["llvm-mca", "-mtriple=aarch64", "-mcpu=cortex-a53", f"-iterations={ITERATIONS}"]
        report = subprocess.check_output(command, input=loop, text=True)
        cycles = int(re.findall(r"Total Cycles: *(\d+)", report)[0])
        yield rows, vectors, loop.count("fmla"), cycles / ITERATIONS
