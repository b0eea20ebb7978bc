"""Networks in PyTorch, with random weights."""

from itertools import pairwise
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


def _with_relus(layers: list[nn.Module]) -> nn.Module:
    """PyTorch's own initial weights would fade the signal, and any kernel could match an output of zeros."""
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*(part for layer in layers[:-1] for part in (layer, nn.ReLU())), layers[-1]).eval()


def _dense() -> nn.Module:
    torch.manual_seed(0)
    return _with_relus([nn.Linear(*widths) for widths in pairwise([100, *[50] * 9, 10])])


def _convolutions() -> nn.Module:
    torch.manual_seed(0)
    channels = [2 ** min(layer, 14 - layer) for layer in range(15)]
    return _with_relus([nn.Conv2d(*widths, 5, padding=2) for widths in pairwise(channels)])


# With the shape of an event. The first two have the layers of ROOT's benchmark models of these names.
NETWORKS = {
    "Linear_64": (_dense, (100,)),
    "Conv_d100_L14": (_convolutions, (1, 100, 100)),
    "ResNet-18": (resnet18, IMAGE_SHAPE[1:]),
}


def export(name: str, path: Path, dynamic_batch: bool) -> None:
    network, event = NETWORKS[name]
    example = torch.zeros(2 if dynamic_batch else 1, *event)
    shapes = [{0: torch.export.Dim("N")}] if dynamic_batch else None
    options = {"input_names": ["x"], "dynamic_shapes": shapes, "external_data": False, "verbose": False}
    torch.onnx.export(network(), (example,), path, **options)
