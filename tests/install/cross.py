# SPDX-License-Identifier: MIT
"""The cross-built command, under QEMU. `make cross-test` runs this."""

import numpy as np
import pytest

from tests.support.command import BUILD
from tests.support.installed import run
from tests.support.reference import assert_snr, run_onnxruntime
from tools.models import fashion


@pytest.mark.parametrize(("arch", "qemu"), [("arm64", "qemu-aarch64"), ("armhf", "qemu-arm")])
def test_compiles_and_gives_the_hosts_bits(accel, tmp_path, arch, qemu):
    folder = BUILD / "cross" / arch
    command = [qemu, "-L", folder / "sysroot", folder / "root/usr/local/bin/accel"]
    feed = {"image": fashion.as_input(fashion.load("train", 4)[0])}
    model = tmp_path / "model.accel"
    run(*command, "compile", fashion.MODEL, "-o", model, "--calibrate", accel.samples(feed))
    run(*command, "run", model, *accel.input_options(feed), "--out-dir", tmp_path)
    logits = np.load(tmp_path / "output_0.npy")
    np.testing.assert_array_equal(logits, accel.run(model, feed)[0])
    assert_snr(run_onnxruntime(fashion.MODEL, feed), [logits], 25)
