# SPDX-License-Identifier: MIT
"""Gets a timm ResNet from Hugging Face by name and writes it as ONNX, without PyTorch."""

import argparse
import json
import re
import sys
from pathlib import Path

import onnx
from safetensors.numpy import load_file

from tools.models.builder import Array, GraphBuilder
from tools.models.hub import HubError, download


class ResNet:
    """The weights' names and shapes tell the depth, and basic blocks from bottlenecks."""

    def __init__(self, name: str, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.graph = GraphBuilder(name=name)

    def parameters(self, layer: str, *kinds: str) -> list[str]:
        names = [f"{layer}.{kind}" for kind in kinds]
        return [self.graph.constant(self.weights[name], name) for name in names]

    def conv_norm(self, x: str, conv: str, norm: str, stride: int) -> str:
        size = self.weights[f"{conv}.weight"].shape[-1]
        x = self.graph.node(
            "Conv",
            x,
            *self.parameters(conv, "weight"),
            name=conv,
            kernel_shape=[size] * 2,
            strides=[stride] * 2,
            pads=[size // 2] * 4,
        )
        statistics = self.parameters(norm, "weight", "bias", "running_mean", "running_var")
        return self.graph.node("BatchNormalization", x, *statistics, name=norm)

    def block(self, x: str, name: str, stride: int) -> str:
        # The first 3x3 convolution takes the stride.
        strides = [1, stride, 1] if f"{name}.conv3.weight" in self.weights else [stride, 1]
        y = x
        for index, step in enumerate(strides, 1):
            y = self.conv_norm(y, f"{name}.conv{index}", f"{name}.bn{index}", step)
            if index < len(strides):
                y = self.graph.node("Relu", y, name=f"{name}.act{index}")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        y = self.graph.node("Add", y, x, name=f"{name}.add")
        return self.graph.node("Relu", y, name=f"{name}.act{len(strides)}")

    def model(self, input_size: list[int]) -> onnx.ModelProto:
        node = self.graph.node
        x = self.graph.input("input", [1, *input_size])
        x = node("Relu", self.conv_norm(x, "conv1", "bn1", 2), name="act1")
        x = node("MaxPool", x, name="maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            index = 0
            while f"layer{stage}.{index}.conv1.weight" in self.weights:
                x = self.block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
                index += 1
        x = node("Flatten", node("GlobalAveragePool", x, name="global_pool"), name="flatten")
        fc = self.parameters("fc", "weight", "bias")
        return self.graph.model(node("Gemm", x, *fc, name="logits", transB=1))


def export(name: str) -> onnx.ModelProto:
    config = json.loads(download(name, "config.json").read_text())
    if not re.fullmatch(r"resnet\d+", config.get("architecture", "")):
        raise HubError(f"{name} is not one of timm's plain ResNets")
    weights = load_file(download(name, "model.safetensors"))
    return ResNet(name, weights).model(config["pretrained_cfg"]["input_size"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as timm/resnet18.a1_in1k or timm/resnet50.a1_in1k")
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    arguments = parser.parse_args()
    try:
        onnx.save(export(arguments.name), arguments.output)
    except HubError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
