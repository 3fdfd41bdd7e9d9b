# SPDX-License-Identifier: MIT
"""`make modules` and `make modules_install`, as for a board's kernel."""

import os
import subprocess

from tests.driver.image import TRIPLETS, System
from tests.support.command import BUILD, ROOT


def make(*arguments):
    system = System(os.environ["ODPU_KERNEL"])
    settings = [
        f"BUILD={os.path.relpath(BUILD, ROOT)}",
        f"KDIR={system.folder}/kernel/headers",
        f"MODULE_DIR={system.folder}/module",
        f"ARCH={'x86' if system.arch == 'amd64' else system.arch}",
        f"CROSS_COMPILE={TRIPLETS[system.arch]}-",
        "KCFLAGS=-Werror",
    ]
    environment = {**os.environ, "MAKEFLAGS": "", "PATH": os.environ["PATH"] + ":/sbin"}
    return subprocess.run(
        ["make", "-s", *settings, *arguments],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_missing_option_is_named():
    result = make("modules", "CONFIG_DRM_SCHED=")
    assert result.returncode
    assert "lacks CONFIG_DRM_SCHED: rebuild it with driver/odpu.config" in result.stderr


def test_install(tmp_path):
    result = make("modules_install", f"INSTALL_MOD_PATH={tmp_path}")
    assert result.returncode == 0, result.stderr
    names = {path.name.removesuffix(".xz") for path in tmp_path.rglob("*odpu*") if path.is_file()}
    assert names == {"odpu.ko", "odpu.bin", "70-odpu.rules"}
