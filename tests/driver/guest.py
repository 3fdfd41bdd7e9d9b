# SPDX-License-Identifier: MIT
"""A QEMU guest, in software emulation and with no network, and the ODPUs that it is given."""

import os
import select
import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from tests.driver.image import System
from tests.driver.tree import BOARDS, write_device_tree
from tests.support.command import BUILD

MIB = 1 << 20
# Addresses and sizes. On x86 half of the RAM lies above 4 GiB, to use the MMU's upper bits.
ARM_BANKS = [(1 << 30, 1024 * MIB)]
BANKS = {"amd64": [(0, 512 * MIB), (1 << 32, 512 * MIB)], "arm64": ARM_BANKS, "armhf": ARM_BANKS}
VIRT = ["-M", "virt,gic-version=2,highmem=off"]
MACHINES = {
    "amd64": ["qemu-system-x86_64", "-M", "q35,max-ram-below-4g=512M", "-cpu", "max,la57=off"],
    "arm64": ["qemu-system-aarch64", *VIRT, "-cpu", "cortex-a53"],
    "armhf": ["qemu-system-arm", *VIRT, "-cpu", "cortex-a15"],
}
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0", "armhf": "ttyAMA0"}
# The device process may have to wait for a CPU, so no job is timed unless a test says so.
TIMEOUT_MS = 600_000


class Guest:
    """With `share` it gives a shell on this terminal, and otherwise takes commands from run()."""

    def __init__(
        self,
        system: System,
        initramfs: Path,
        targets: Sequence[str],
        arguments: str = "",
        cpus: int = 2,
        share: Path | None = None,
        device_process: Path = BUILD / "tests/odpu-device",
        counts_instructions: bool = False,
    ) -> None:
        self.system = system
        self.devices: list[subprocess.Popen[str]] = []
        self.unread = b""
        banks = BANKS[system.arch]
        size = sum(size for _, size in banks)
        ram = os.memfd_create("guest-ram")
        os.ftruncate(ram, size)

        command = [*MACHINES[system.arch], "-accel", "tcg", "-smp", str(cpus), "-m", f"{size}B"]
        command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        # Only then does an Arm guest's PMU have that event.
        command += ["-icount", "shift=0"] if counts_instructions else []
        if board := BOARDS.get(system.arch):
            tree, lines = write_device_tree(command, board, len(targets), initramfs.parent)
            command += ["-dtb", str(tree)]
            arguments += f" INTERRUPTS={','.join(map(str, lines))}"
        backend = f"memory-backend-file,id=ram,size={size},mem-path=/proc/self/fd/{ram},share=on"
        command += ["-object", backend, "-M", "memory-backend=ram"]

        descriptors = [ram]
        for index, target in enumerate(targets):
            link = self.start_device(device_process, target, ram)
            descriptors.append(link)
            command += ["-chardev", f"socket,id=odpu{index},fd={link}"]
            command += ["-device", f"ivshmem-doorbell,chardev=odpu{index},addr={index + 1:x}"]

        arguments += f" console={CONSOLES[system.arch]} quiet panic=-1 oops=panic mitigations=off"
        arguments += f" rcupdate.rcu_expedited=1 TIMEOUT_MS={TIMEOUT_MS}"
        # A busy host looks like a stuck CPU.
        arguments += " rcupdate.rcu_cpu_stall_suppress=1 nowatchdog no_timer_check"
        if share:
            arguments += " INTERACTIVE=1"
            folder = str(share).replace(",", ",,")
            bus = "device" if board else "pci"
            command += ["-fsdev", f"local,id=share,path={folder},security_model=none,readonly=on"]
            command += ["-device", f"virtio-9p-{bus},fsdev=share,mount_tag=share"]
        command += ["-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"]
        command += ["-kernel", str(system.folder / "kernel/vmlinuz"), "-initrd", str(initramfs)]
        pipe = None if share else subprocess.PIPE
        self.qemu = subprocess.Popen(
            [*command, "-append", arguments],
            stdin=pipe,
            stdout=pipe,
            pass_fds=descriptors,
            bufsize=0,
        )
        for descriptor in descriptors:
            os.close(descriptor)

    def start_device(self, program: Path, target: str, ram: int) -> int:
        """Returns QEMU's end of the connection."""
        near, far = socket.socketpair()
        banks = [number for bank in BANKS[self.system.arch] for number in bank]
        with near:
            process = subprocess.Popen(
                [str(word) for word in [program, target, near.fileno(), ram, *banks]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[near.fileno(), ram],
                text=True,
                bufsize=1,
            )
        self.devices.append(process)
        return far.detach()

    def inject(self, device: int, fault: str) -> str:
        print(fault, file=self.devices[device].stdin)
        return self.devices[device].stdout.readline()

    def read_line(self, deadline: float) -> str | None:
        while b"\n" not in self.unread:
            ready, _, _ = select.select([self.qemu.stdout], [], [], max(deadline - time.time(), 0))
            data = self.qemu.stdout.read(65536) if ready else b""
            if not data:
                return None
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode(errors="replace").rstrip("\r")

    def wait(self, seconds: float = 600) -> tuple[int, str]:
        """The status and output of the boot or of a command. Serves its requests for faults."""
        deadline = time.time() + seconds
        lines = []
        while (line := self.read_line(deadline)) is not None:
            words = line.split()
            if line.startswith("@done "):
                return int(words[1]), "\n".join(lines)
            if line.startswith("@inject "):
                self.qemu.stdin.write(self.inject(int(words[1]), words[2]).encode())
            else:
                lines.append(line)
        self.close()
        raise RuntimeError("the guest has hung or died:\n" + "\n".join(lines))

    def attempt(self, command: str, seconds: float = 600) -> tuple[int, str]:
        self.qemu.stdin.write(command.encode() + b"\n")
        return self.wait(seconds)

    def run(self, command: str, status: int = 0, seconds: float = 600) -> str:
        """Asserts the exit status, and returns the output."""
        actual, output = self.attempt(command, seconds)
        assert actual == status, f"{command}\n{output}"
        return output

    def close(self) -> None:
        for process in [self.qemu, *self.devices]:
            process.kill()
            process.wait()
