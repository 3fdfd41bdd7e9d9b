# SPDX-License-Identifier: MIT
"""Builds the shared library, and puts it in the Python package."""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = os.environ.get("ACCEL_BUILD", "build")
        library = f"{build}/lib/libaccel.so"
        make = ["make", "--silent", f"-j{os.cpu_count()}", f"BUILD={build}", library]
        if subprocess.run(make, cwd=self.root, check=False).returncode:
            raise SystemExit("cannot build libaccel; 'tools/setup/install.sh build' gets its needs")
        build_data["force_include"][str(Path(self.root, library).resolve())] = (
            "libaccel/libaccel.so"
        )
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
