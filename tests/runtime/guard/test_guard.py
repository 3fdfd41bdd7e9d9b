# SPDX-License-Identifier: MIT
"""A file of each format version must always open, and give what it gave when it was written."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.command import ROOT
from tests.support.reference import assert_snr

HEADER = (ROOT / "compiler/file/file.h").read_text()
VERSION = int(re.findall(r"#define MODEL_FILE_VERSION (\d+)", HEADER)[0])


@pytest.fixture(params=range(1, VERSION + 1))
def guard(request):
    return Path(__file__).with_name(f"version-{request.param}.accel")


@pytest.mark.parametrize("device", ["sim", "sim:odpu-256", "reference"])
@pytest.mark.parametrize("batch", [1, 2], ids=["stored-shape", "new-shape"])
def test_the_results_are_as_recorded(accel, guard, device, batch):
    recorded = {name: array[:batch] for name, array in np.load(guard.with_suffix(".npz")).items()}
    maps, shares, totals = accel.run(guard, {"x": recorded["x"]}, "--device", device)
    np.testing.assert_array_equal(maps, recorded["maps"], strict=True)
    np.testing.assert_array_equal(shares, recorded["shares"], strict=True)
    assert_snr([recorded["totals"]], [totals], 70)


def test_the_preprocessing_is_as_recorded(accel, guard, rng):
    pixels = rng.integers(0, 256, (4, 8, 3), np.uint8)
    Image.fromarray(pixels).save(path := accel.new_path(".png"))
    boxed = np.pad(pixels, [(2, 2), (0, 0), (0, 0)])[..., ::-1]
    x = ((boxed - np.float32([120, 125, 130])) / np.float32([60, 64, 68])).transpose(2, 0, 1)
    from_image = accel.run(guard, {}, path, "--device", "sim")[0]
    np.testing.assert_array_equal(
        from_image, accel.run(guard, {"x": x[None]}, "--device", "sim")[0]
    )
