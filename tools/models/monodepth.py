# SPDX-License-Identifier: MIT
"""The workload `monodepth`. The benchmark times its import, so it needs nothing but PyTorch."""

import torch
from torch import Tensor, nn
from torchvision import models


def reflected_conv(inputs: int, outputs: int, activation: nn.Module) -> nn.Module:
    return nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(inputs, outputs, 3), activation)


class Monodepth(nn.Module):
    """EfficientNet-B0 under Monodepth2's decoder. The disparity maps come largest first."""

    # The encoder's last stage at each resolution, and its channels.
    SKIPS = ((1, 16), (2, 24), (3, 40), (5, 112), (7, 320))
    WIDTHS = (16, 32, 64, 128, 256)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = models.efficientnet_b0().features[:8]
        below = [*self.WIDTHS[1:], self.SKIPS[-1][1]]
        beside = [0, *(channels for _, channels in self.SKIPS[:-1])]
        self.reduce, self.merge = nn.ModuleList(), nn.ModuleList()
        for width, deeper, skip in zip(self.WIDTHS, below, beside, strict=True):
            self.reduce.append(reflected_conv(deeper, width, nn.ELU()))
            self.merge.append(reflected_conv(width + skip, width, nn.ELU()))
        self.heads = nn.ModuleList(reflected_conv(w, 1, nn.Sigmoid()) for w in self.WIDTHS[:4])

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        features = []
        for stage in self.encoder:
            x = stage(x)
            features.append(x)
        maps = []
        for level in reversed(range(len(self.WIDTHS))):
            x = nn.functional.interpolate(self.reduce[level](x), scale_factor=2.0)
            if level:
                x = torch.cat([x, features[self.SKIPS[level - 1][0]]], 1)
            x = self.merge[level](x)
            if level < len(self.heads):
                maps.append(self.heads[level](x))
        return tuple(reversed(maps))
