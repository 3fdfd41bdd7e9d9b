# SPDX-License-Identifier: MIT
"""What the libraries export and import. tests/unit/test_abi.c guards the structs."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.command import BUILD, ROOT

RELEASED = Path(__file__).with_name("released.h")
HEADER = ROOT / "libaccel/include/accel.h"
LIBRARY = BUILD / "lib/libaccel.so"


def output_of(*command):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)


def symbols(*options):
    lines = output_of("nm", "--portability", *options).splitlines()
    return {line.split()[0] for line in lines if not line.endswith(":") and " A " not in line}


def functions(text):
    return set(re.findall(r"(accel_\w+)\((?!\))", text))


def test_each_function_is_exported_in_its_version():
    _, *parts = re.split(r"/\* (ACCEL_[\d.]+) \*/", RELEASED.read_text())
    expected = {
        f"{name}@@{version}"
        for version, text in zip(parts[::2], parts[1::2], strict=True)
        for name in functions(text)
    }
    assert symbols("--dynamic", "--defined-only", LIBRARY) == expected
    assert "[libaccel.so.0]" in output_of("readelf", "--dynamic", LIBRARY)


def test_the_static_library_has_the_headers_names_and_no_others():
    names = symbols("--extern-only", "--defined-only", BUILD / "lib/libaccel.a")
    assert names == functions(HEADER.read_text())


def test_the_header_agrees_with_the_released_functions():
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", f"-I{HEADER.parent}"]
    assert subprocess.run(["cc", *flags, "-x", "c", RELEASED]).returncode == 0


def test_the_library_does_not_print_exit_or_handle_signals():
    imported = {name.split("@")[0] for name in symbols("--dynamic", "--undefined-only", LIBRARY)}
    forbidden = "abort exit _exit __assert_fail stdout stderr printf puts perror signal sigaction"
    assert not imported & {*forbidden.split(), "setlocale", "setenv", "rand", "strtok"}
