# SPDX-License-Identifier: MIT

import sys

import pytest

from tests.support.command import BUILD, ROOT
from tests.support.installed import run


@pytest.mark.slow
def test_demo_without_the_hub_stops_after_its_first_part(tmp_path):
    call = [sys.executable, "-m", "tools.models.demo", BUILD / "bin/accel", tmp_path]
    text = run(*call, cwd=ROOT, HF_HUB_OFFLINE=1, HF_HUB_CACHE=tmp_path / "cache")
    assert "%  ankle boot" in text.partition("garment.png\n")[2].splitlines()[0]
    assert "cycles (modelled)" in text and "stops after its first part" in text
