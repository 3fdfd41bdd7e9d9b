# SPDX-License-Identifier: MIT
"""Boots a guest with the module loaded, and gives a shell in it."""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from tests.driver.guest import Guest
from tests.driver.image import System, build_initramfs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel")
    parser.add_argument("share", type=Path, help="a folder for the guest to read")
    parser.add_argument("targets", nargs="+", help="one for each device")
    options = parser.parse_args()
    system = System(options.kernel)
    with tempfile.TemporaryDirectory() as folder:
        initramfs = build_initramfs(system, Path(folder))
        with closing(Guest(system, initramfs, options.targets, share=options.share)) as guest:
            guest.qemu.wait()


if __name__ == "__main__":
    main()
