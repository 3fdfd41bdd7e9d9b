# SPDX-License-Identifier: MIT
"""Exports flax-classifier with Flax and jax2onnx. The weights are seeded, not trained."""

import argparse
from functools import partial
from pathlib import Path

import jax
import numpy as np
import onnx
from flax import linen as nn
from jax2onnx import to_onnx

from tools.models import photos

SIZE = 160
HEADS = 8
PARAMETERS = 63_173_834

# Flax starts biases at 0 and scales at 1, which would hide one that is dropped.
small_bias = nn.initializers.normal(0.1)
near_one = partial(jax.random.uniform, minval=0.75, maxval=1.25)
conv = partial(nn.Conv, kernel_size=(3, 3), bias_init=small_bias)


def norm_and_swish(x: jax.Array) -> jax.Array:
    return nn.swish(nn.GroupNorm(8, bias_init=small_bias, scale_init=near_one)(x))


def block(x: jax.Array, channels: int) -> jax.Array:
    y = conv(channels)(norm_and_swish(x))
    y = conv(channels)(norm_and_swish(y))
    return y + (x if x.shape[-1] == channels else conv(channels, kernel_size=(1, 1))(x))


def row_attention(x: jax.Array) -> jax.Array:
    normed = nn.RMSNorm(epsilon=1e-5, scale_init=near_one)(x)
    return x + nn.MultiHeadDotProductAttention(HEADS, use_bias=False)(normed)


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = conv(64)(x)
        for level, wider in enumerate([64, 128, 256, 512]):
            x = block(block(x, x.shape[-1]), x.shape[-1])
            x = conv(wider, strides=2)(row_attention(x) if level else x)
        x = block(row_attention(block(x, 1024)), 1024)
        x = block(conv(2048, strides=2)(x), 64)
        return nn.Dense(10, bias_init=small_bias)(norm_and_swish(x).mean((1, 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file; an example run goes beside it")
    path = parser.parse_args().output
    x = photos.batch([photos.HELD_OUT], SIZE)
    weights = Classifier().init(jax.random.key(0), x)
    assert sum(leaf.size for leaf in jax.tree.leaves(weights)) == PARAMETERS

    def network(images: jax.Array) -> jax.Array:
        return Classifier().apply(weights, images)

    np.savez(path.with_suffix(".input.npz"), input=x)
    np.savez(path.with_suffix(".expected.npz"), np.asarray(network(x)))
    shape = ("batch", SIZE, SIZE, 3)
    onnx.save(to_onnx(network, [shape], input_names=["input"], output_names=["logits"]), path)


if __name__ == "__main__":
    main()
