# SPDX-License-Identifier: MIT
"""Applies each board's overlay to a tree like its processor's, and holds it to the binding."""

import re
import subprocess

import pytest
import yaml

from tests.support.command import ROOT

CLOCK_HZ = 99_999_001
RISING_EDGE = 1
ALLOWED_IN_EVERY_BINDING = {"interrupt-parent", "assigned-clocks", "assigned-clock-rates"}
BASE = """
/dts-v1/;
/ {{
    #address-cells = <{cells}>; #size-cells = <{cells}>;
    fpga_full: fpga-region {{ }};
    {clocks}: clock-controller {{ #clock-cells = <1>; }};
    zynqmp_reset: reset-controller {{ #reset-cells = <1>; }};
    {interrupts}: interrupt-controller {{ interrupt-controller; #interrupt-cells = <3>; }};
    amba: axi {{ #address-cells = <{cells}>; #size-cells = <{cells}>; ranges; }};
}};
"""
ZYNQMP = BASE.format(cells=2, clocks="zynqmp_clk", interrupts="gic"), "/axi/npu@a0000000"
ZYNQ = BASE.format(cells=1, clocks="clkc", interrupts="intc"), "/axi/npu@43c00000"
BOARDS = {"kv260": ZYNQMP, "zcu104": ZYNQMP, "pynq-z2": ZYNQ}

pytestmark = pytest.mark.slow


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.check_output(words, text=True, stderr=subprocess.STDOUT, **options)


def register_constant(name):
    header = (ROOT / "uapi/odpu_registers.h").read_text()
    return int(re.search(rf"#define ODPU_{name} (\w+)", header)[1], 0)


def build_overlay(board, build):
    """By the real rule, with the rate that Vivado would have left beside the bitstream."""
    folder = build / f"boards/{board}-100"
    folder.mkdir(parents=True)
    (folder / "clock-hz").write_text(str(CLOCK_HZ))
    overlay = folder / "odpu/odpu.dtbo"
    settings = [f"BUILD={build}", f"BOARD={board}", "CLOCK_MHZ=100"]
    run("make", "-C", ROOT, f"--old-file={folder}/odpu.bit", overlay, *settings)
    return overlay


@pytest.mark.parametrize("board", BOARDS)
def test_overlay_follows_the_binding(board, tmp_path):
    (base, node), tree = BOARDS[board], tmp_path / "tree.dtb"
    run("dtc", "-q", "-@", "-o", tree, input=base)
    run("fdtoverlay", "-i", tree, "-o", tree, build_overlay(board, tmp_path))

    def numbers(name):
        return [int(word) for word in run("fdtget", "-tu", tree, node, name).split()]

    binding = yaml.safe_load((ROOT / "driver/accel,odpu.yaml").read_text())
    rules, names = binding["properties"], set(run("fdtget", "-p", tree, node).split())
    assert set(binding["required"]) <= names <= set(rules) | ALLOWED_IN_EVERY_BINDING
    assert run("fdtget", tree, node, "compatible").strip() == rules["compatible"]["const"]
    regions = [item["const"] for item in rules["reg-names"]["items"]]
    assert run("fdtget", tree, node, "reg-names").split() == regions

    cells = len(numbers("reg")) // 4
    control, control_bytes, doorbell, _ = numbers("reg")[cells - 1 :: cells]
    assert control_bytes == register_constant("CONTROL_REGION_BYTES")
    assert doorbell - control == register_constant("DOORBELL_OFFSET")
    assert f"address {control:#x} " in (ROOT / "firmware/boards/build.tcl").read_text()
    assert numbers("interrupts")[2:] == [RISING_EDGE]
    assert numbers("assigned-clocks") == numbers("clocks")
    assert numbers("assigned-clock-rates") == [CLOCK_HZ]
