# SPDX-License-Identifier: MIT
"""The products that OpenBLAS computes, and that nothing else loads it."""

from itertools import product

import numpy as np
import pytest

from tests.gradients.cases import Draw
from tests.support.reference import assert_snr
from tests.support.training import add_gradient, set_outputs

# The loader then names each library that it opens.
TRACE = {"LD_DEBUG": "files"}


def loads_openblas(accel, model, feed):
    options = *accel.input_options(feed), "--out-dir", accel.new_path()
    return "libopenblas" in accel("run", model, *options, env=TRACE).stderr


def weight_gradient(rows, depth, columns):
    """Of a dense layer: the model, its feed and the result."""
    g = Draw(np.float32)
    x, weights, dy = g.x(rows, depth), g.x(depth, columns), g.x(rows, columns)
    model = g.model(y := g.Mul(g.MatMul(x, weights), dy))
    set_outputs(model, add_gradient(model, y, [weights]))
    return model, g.feed, g.feed[x].T @ g.feed[dy]


@pytest.mark.parametrize(
    "shapes",
    [
        ((600, 70), (70, 33)),
        ((5, 70), (70, 600)),
        ((2, 1, 3, 4), (3, 4, 5)),
        ((4,), (2, 4, 5)),
        ((2, 3, 4), (4,)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
    ids=str,
)
def test_matmul_in_float64(accel, shapes):
    g = Draw(np.float64)
    model = g.model(g.MatMul(*(g.x(*shape) for shape in shapes)))
    assert_snr([np.matmul(*g.feed.values())], accel.run(model, g.feed, threads=2), 280)


@pytest.mark.parametrize(("flip_a", "flip_b", "tall"), list(product((0, 1), repeat=3)))
def test_gemm_in_float64(accel, flip_a, flip_b, tall):
    g = Draw(np.float64)
    rows, columns = (530, 7) if tall else (7, 530)
    a, b, c = g.fixed(rows, 9), g.fixed(9, columns), g.fixed(rows, 1)
    inputs = a.T.copy() if flip_a else a, b.T.copy() if flip_b else b, c
    y = g.Gemm(*map(g.given, inputs), alpha=0.5, beta=2.0, transA=flip_a, transB=flip_b)
    assert_snr([a @ b / 2 + 2 * c], accel.run(g.model(y), g.feed, threads=2), 280)


@pytest.mark.parametrize("sizes", [(4000, 20, 600), (4000, 600, 20), (30000, 24, 24)], ids=str)
def test_a_large_transposed_product_of_the_backward_pass(accel, sizes):
    model, feed, expected = weight_gradient(*sizes)
    assert loads_openblas(accel, model, feed)
    alone, shared = (accel.run(model, feed, threads=threads) for threads in (1, 3))
    assert_snr([expected], alone, 110)
    np.testing.assert_array_equal(alone, shared)


def test_inference_and_small_gradients_leave_it_unloaded(accel):
    g = Draw(np.float32)
    assert not loads_openblas(
        accel, g.model(g.Gemm(g.x(4000, 20), g.x(4000, 600), transA=1)), g.feed
    )
    assert not loads_openblas(accel, *weight_gradient(40, 20, 60)[:2])


def test_only_float64_fails_without_it(accel):
    (accel.folder / "libopenblas.so.0").write_text("not a library")
    broken = {"LD_LIBRARY_PATH": str(accel.folder)}
    model, feed, expected = weight_gradient(4000, 20, 600)
    assert_snr([expected], accel.run(model, feed, env=broken), 110)
    g = Draw(np.float64)
    model = g.model(g.MatMul(g.x(2, 3), g.x(3, 2)))
    message = accel("run", model, *accel.input_options(g.feed), env=broken, status=1).stderr
    assert "(MatMul): in float64 it needs OpenBLAS (libopenblas0)" in message
