# SPDX-License-Identifier: MIT
"""Exports flax-classifier with Flax and jax2onnx. The weights are seeded, not trained."""

import argparse
from functools import partial
from pathlib import Path

import jax
import numpy as np
import onnx
from flax import nnx
from jax2onnx import to_onnx

from tools.models import photos

SIZE = 160
HEADS = 8
PARAMETERS = 63_173_834

# Flax starts biases at zero, which would hide a bias that is dropped.
small_bias = nnx.initializers.normal(0.1)
conv = partial(nnx.Conv, kernel_size=(3, 3), bias_init=small_bias)


def norm_and_swish(channels: int, rngs: nnx.Rngs) -> nnx.Module:
    return nnx.Sequential(nnx.GroupNorm(channels, 8, bias_init=small_bias, rngs=rngs), nnx.swish)


class Block(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.branch = nnx.Sequential(
            norm_and_swish(inputs, rngs),
            conv(inputs, outputs, rngs=rngs),
            norm_and_swish(outputs, rngs),
            conv(outputs, outputs, rngs=rngs),
        )
        self.shortcut = (
            None if inputs == outputs else conv(inputs, outputs, kernel_size=(1, 1), rngs=rngs)
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.branch(x) + (x if self.shortcut is None else self.shortcut(x))


class RowAttention(nnx.Module):
    def __init__(self, channels: int, rngs: nnx.Rngs) -> None:
        self.norm = nnx.RMSNorm(channels, epsilon=1e-5, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(
            HEADS, channels, use_bias=False, decode=False, rngs=rngs
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        return x + self.attention(self.norm(x))


def classifier(rngs: nnx.Rngs) -> nnx.Module:
    width = 64
    layers = [conv(3, width, rngs=rngs)]
    for level, wider in enumerate([64, 128, 256, 512]):
        layers += [Block(width, width, rngs), Block(width, width, rngs)]
        if level:
            layers.append(RowAttention(width, rngs))
        layers.append(conv(width, wider, strides=2, rngs=rngs))
        width = wider
    return nnx.Sequential(
        *layers,
        Block(width, 1024, rngs),
        RowAttention(1024, rngs),
        Block(1024, 1024, rngs),
        conv(1024, 2048, strides=2, rngs=rngs),
        Block(2048, 64, rngs),
        norm_and_swish(64, rngs),
        lambda x: x.mean((1, 2)),
        nnx.Linear(64, 10, bias_init=small_bias, rngs=rngs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file; an example run goes beside it")
    path = parser.parse_args().output
    network = classifier(nnx.Rngs(0))
    count = sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))
    assert count == PARAMETERS, count
    x = photos.batch([photos.HELD_OUT], SIZE)
    np.savez(path.with_suffix(".input.npz"), input=x)
    np.savez(path.with_suffix(".expected.npz"), np.asarray(network(x)))
    shape = ("batch", SIZE, SIZE, 3)
    onnx.save(to_onnx(network, [shape], input_names=["input"], output_names=["logits"]), path)


if __name__ == "__main__":
    main()
