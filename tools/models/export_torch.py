# SPDX-License-Identifier: MIT
"""Exports a network with PyTorch. The weights are seeded: they show speed, not accuracy."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision import models

from tools.models import photos
from tools.models.monodepth import Monodepth

RESIDUAL_GAIN = 0.3
# Near zero, swish grows faster than its input, so a deep network would explode on some photos.
SWISH_GAIN = 4


def deeplabv3() -> nn.Module:
    return models.segmentation.deeplabv3_resnet101(weights_backbone=None, aux_loss=True)


# The constructor, the input's size and the outputs' names.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], int, list[str]]] = {
    "deeplabv3": (deeplabv3, 224, ["out", "aux"]),
    "efficientnet-b0": (models.efficientnet_b0, 224, ["logits"]),
    "mobilenetv2": (models.mobilenet_v2, 224, ["logits"]),
    "monodepth": (Monodepth, 128, [f"disparity_{level}" for level in range(4)]),
}


def gains(network: nn.Module) -> dict[nn.Module, float]:
    """The batch norms whose scale is not about 1."""
    found = {}
    for block in network.modules():
        norms = [layer for layer in block.modules() if isinstance(layer, nn.BatchNorm2d)]
        if isinstance(block, models.resnet.Bottleneck):
            found[block.bn3] = RESIDUAL_GAIN
        elif getattr(block, "use_res_connect", False):
            found[norms[-1]] = RESIDUAL_GAIN
        elif isinstance(block, nn.Sequential) and isinstance(block[-1], nn.SiLU):
            found[norms[-1]] = SWISH_GAIN
    return found


def seed_weights(network: nn.Module, sample: Tensor) -> None:
    """Scales every convolution to a mean square of 1 on the sample."""

    def rescale(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        layer.weight /= output.square().mean().sqrt()
        return layer.forward(*inputs)

    hooks, gain = [], gains(network)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.uniform_(0.75, 1.25).mul_(gain.get(layer, 1))
            layer.bias.normal_(0, 0.1)
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.75, 1.25)
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                layer.bias.normal_(0, 0.1)
            hooks.append(layer.register_forward_hook(rescale))
    network(sample)
    for hook in hooks:
        hook.remove()


def as_input(names: list[str], size: int) -> Tensor:
    return torch.from_numpy(photos.batch(names, size)).permute(0, 3, 1, 2).contiguous()


@torch.no_grad()
def export(name: str, path: Path) -> None:
    construct, size, output_names = NETWORKS[name]
    torch.manual_seed(0)
    network = construct().eval()
    seed_weights(network, as_input(photos.CALIBRATION, size))
    x = as_input([photos.HELD_OUT], size)
    outputs = torch.utils._pytree.tree_leaves(network(x))
    np.savez(path.with_suffix(".input.npz"), input=x.numpy())
    np.savez(path.with_suffix(".expected.npz"), *(output.numpy() for output in outputs))
    torch.onnx.export(
        network,
        (x,),
        path,
        input_names=["input"],
        output_names=output_names,
        dynamo=True,
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NETWORKS)
    parser.add_argument("output", type=Path, help="the ONNX file; an example run goes beside it")
    arguments = parser.parse_args()
    export(arguments.name, arguments.output)


if __name__ == "__main__":
    main()
