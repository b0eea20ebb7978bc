"""ResNet-18 in PyTorch, with random weights."""

from pathlib import Path

import torch
from torch import nn

IMAGE_SHAPE = (1, 3, 224, 224)


def _normalised_convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    convolution, norm = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="linear")
    # A fresh batch norm is the identity, which would hide a mistake in folding it.
    for scale in (norm.weight, norm.running_var):
        nn.init.uniform_(scale, 0.5, 1.5)
    for shift in (norm.bias, norm.running_mean):
        nn.init.normal_(shift, std=0.2)
    return nn.Sequential(convolution, norm)


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _normalised_convolution(inputs, outputs, 3, stride)
        self.second = _normalised_convolution(outputs, outputs, 3, 1)
        self.shortcut = nn.Identity() if stride == 1 else _normalised_convolution(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


def resnet18() -> nn.Module:
    torch.manual_seed(0)
    widths = (64, 64, 128, 128, 256, 256, 512, 512)
    stem = [_normalised_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    blocks = map(_Block, (64, *widths), widths)
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)).eval()


def export(path: Path) -> None:
    torch.onnx.export(resnet18(), (torch.zeros(IMAGE_SHAPE),), path, external_data=False, verbose=False)
