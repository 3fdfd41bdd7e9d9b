# SPDX-License-Identifier: MIT
"""PyTorch's side of the training benchmark, on the same weights and the same batch."""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torchvision.models import resnet18

from tests.bench.peer import megabytes
from tests.bench.training_tasks import EPSILON, MOMENTUM, RATE, TASKS, report_steps
from tools.models.monodepth import Monodepth


class Classifier(nn.Module):
    """flax-classifier. It takes its weights in the order in which the ONNX file reads them."""

    def __init__(self, weights):
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def conv(self, x, stride=1):
        kernel, bias = next(self.unread), next(self.unread)
        # Flax pads an even size at its end alone.
        if stride == 2 and x.shape[-1] % 2 == 0:
            return functional.conv2d(functional.pad(x, (0, 1, 0, 1)), kernel, bias, stride)
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

    def norm_and_swish(self, x):
        scale, bias = next(self.unread), next(self.unread)
        return functional.silu(functional.group_norm(x, 8, scale, bias, 1e-6))

    def block(self, x):
        y = self.conv(self.norm_and_swish(self.conv(self.norm_and_swish(x))))
        return y + (x if x.shape == y.shape else self.conv(x))

    def row_attention(self, x):
        rows = x.permute(0, 2, 3, 1).flatten(0, 1)
        rows = functional.rms_norm(rows, rows.shape[-1:], next(self.unread), 1e-5)
        heads = [(rows @ next(self.unread)).unflatten(2, (8, -1)).transpose(1, 2) for _ in "qkv"]
        rows = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        return x + (rows @ next(self.unread)).unflatten(0, (len(x), -1)).permute(0, 3, 1, 2)

    def forward(self, x):
        self.unread = iter(self.weights)
        x = self.conv(x)
        for level in range(4):
            x = self.block(self.block(x))
            x = self.conv(self.row_attention(x) if level else x, 2)
        x = self.block(self.row_attention(self.block(x)))
        x = self.norm_and_swish(self.block(self.conv(x, 2)))
        return x.mean((2, 3)) @ next(self.unread) + next(self.unread)


def without_batch_norms(network):
    """The exporter has folded them into the convolutions. Stochastic depth is off."""
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1 and type(block[1]) is nn.BatchNorm2d:
            block[0].bias, block[1] = block[1].bias, nn.Identity()
    return network.eval()


def load(name, weights):
    """The network, and its parameters by their names in the ONNX file."""
    if name == "flax-classifier":
        network = Classifier(weights.values())
        return network, dict(zip(weights, network.weights, strict=True))
    with torch.device("meta"):
        network = resnet18() if name == "resnet18" else without_batch_norms(Monodepth())
    keys = {key: key.replace(".weight_bias", ".bias") for key in weights}
    network.load_state_dict({keys[key]: value for key, value in weights.items()}, assign=True)
    own = dict(network.named_parameters())
    return network, {key: own[keys[key]] for key in weights if keys[key] in own}


def read_tensors(path, dtype):
    tensors = {key: torch.from_numpy(array) for key, array in np.load(path).items()}
    return {key: t.to(dtype) if t.is_floating_point() else t for key, t in tensors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TASKS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, help="without it, one gradient is computed")
    parser.add_argument("--save", type=Path, help="gets that gradient")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--float64", action="store_true")
    arguments = parser.parse_args()
    task = TASKS[arguments.name]
    torch.set_num_threads(arguments.threads)
    baseline = megabytes("VmRSS")
    dtype = torch.float64 if arguments.float64 else torch.float32
    layout = torch.channels_last if arguments.channels_last else torch.contiguous_format
    network, weights = load(arguments.name, read_tensors(arguments.folder / "weights.npz", dtype))
    network.to(memory_format=layout)
    x, *targets = read_tensors(arguments.folder / "batch.npz", dtype).values()
    x = x.movedim(x.shape.index(3), 1).contiguous(memory_format=layout)

    def differentiate():
        if task.classes:
            loss = functional.cross_entropy(network(x), *targets)
        else:
            loss = sum(map(functional.mse_loss, network(x), targets))
        loss.backward()
        return loss.item()

    if not arguments.steps:
        assert math.isfinite(differentiate())
        print("done", flush=True)
        if arguments.save:
            np.savez(arguments.save, *(weight.grad.numpy() for weight in weights.values()))
        return
    if task.optimiser == "Adam":
        optimiser = torch.optim.Adam(weights.values(), RATE, eps=EPSILON, fused=True)
    else:
        optimiser = torch.optim.SGD(weights.values(), RATE, MOMENTUM, fused=True)

    def step():
        optimiser.zero_grad()
        loss = differentiate()
        optimiser.step()
        return loss

    report_steps(step, arguments.steps, baseline)


if __name__ == "__main__":
    main()
