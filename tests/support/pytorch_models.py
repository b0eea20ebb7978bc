"""Models in PyTorch, each with inputs of several sizes, and their export."""

from dataclasses import dataclass, field

import torch
from torch import nn

from benchmarks.models import pytorch


@dataclass
class Example:
    module: nn.Module
    outputs: list
    feeds: list
    """The first is traced. Its dynamic sizes differ from each other, and from 0 and 1, which would be fixed."""
    axes: dict = field(default_factory=dict)
    """The names of each input's dynamic axes."""

    def export(self, path, exporter):
        inputs = self.feeds[0]
        if exporter == "torchscript":
            options = {"dynamo": False, "dynamic_axes": self.axes}
        else:
            options = {"dynamic_shapes": [self.axes[name] for name in inputs] if self.axes else None, "verbose": False}
        names = {"input_names": list(inputs), "output_names": self.outputs}
        torch.onnx.export(self.module.eval(), tuple(inputs.values()), path, **names, **options)
        return path

    def cases(self):
        """Each feed and PyTorch's outputs, as arrays."""
        for inputs in self.feeds:
            results = self.module.eval()(*inputs.values())
            outputs = dict(zip(self.outputs, results if isinstance(results, tuple) else [results], strict=True))
            yield _arrays(inputs), _arrays(outputs)


def _arrays(tensors):
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def resnet18(exporter):
    return Example(pytorch.resnet18(), ["logits"], [{"image": torch.randn(pytorch.IMAGE_SHAPE)}])


class MaskedEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(24, 4, 40, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(24), enable_nested_tensor=False)
        # The layers start as copies of one, with zero biases.
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.3)

    def forward(self, tokens, padding):
        length = tokens.shape[1]
        future = torch.ones(length, length, dtype=torch.bool).triu(1)
        return self.encoder(tokens, mask=future, src_key_padding_mask=padding, is_causal=True)


def transformer(exporter):
    def feed(*lengths):
        padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
        return {"tokens": torch.randn(*padding.shape, 24), "padding": padding}

    torch.manual_seed(0)
    feeds, axes = [feed(7, 3, 5), feed(7), feed(2, 7, 1, 6, 4)], {0: "batch"}
    if exporter == "dynamo":  # TorchScript writes the traced length into the attention's reshapes.
        feeds, axes = [*feeds, feed(1), feed(19, 33), feed(4, 1, 2, 3)], {0: "batch", 1: "length"}
    return Example(MaskedEncoder(), ["encoded"], feeds, {"tokens": axes, "padding": axes})


class MessagePassing(nn.Module):
    def __init__(self, for_torchscript):
        super().__init__()
        self.for_torchscript = for_torchscript
        self.message = nn.Sequential(nn.Linear(2 * 5 + 3, 16), nn.SiLU(), nn.Linear(16, 8))
        self.update = nn.Sequential(nn.Linear(5 + 3 * 8, 12), nn.LayerNorm(12), nn.ReLU(), nn.Linear(12, 6))

    def forward(self, nodes, edge_index, edges):
        source, target = edge_index[0], edge_index[1]
        messages = self.message(torch.cat([nodes[source], nodes[target], edges], 1))
        zeros, index = nodes.new_zeros(nodes.shape[0], 8), target[:, None].expand_as(messages)
        # TorchScript exports neither index_add with repeated indices nor include_self=False.
        total = zeros.scatter_add(0, index, messages) if self.for_torchscript else zeros.index_add(0, target, messages)
        largest = zeros.scatter_reduce(0, index, messages, "amax", include_self=self.for_torchscript)
        # ONNX has no scatter with "mean": TorchScript refuses it, and dynamo writes one that does not reduce.
        mean = total / zeros.scatter_reduce(0, index, torch.ones_like(messages), "sum").clamp(min=1)
        updated = self.update(torch.cat([nodes, total, mean, largest], 1))
        return updated, (updated[source] * updated[target]).sum(1).sigmoid()


def message_passing(exporter):
    def feed(nodes, edges):
        edge_index = torch.randint(nodes, (2, edges))
        return {"nodes": torch.randn(nodes, 5), "edge_index": edge_index, "edges": torch.randn(edges, 3)}

    torch.manual_seed(0)
    feeds = [feed(9, 20), feed(1, 1), feed(50, 13), feed(37, 301), feed(4, 0)]
    axes = {"nodes": {0: "n_nodes"}, "edge_index": {1: "n_edges"}, "edges": {0: "n_edges"}}
    return Example(MessagePassing(exporter == "torchscript"), ["node_states", "edge_scores"], feeds, axes)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(30, 6)
        self.lstm = nn.LSTM(6, 10, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        states, (last, _) = self.lstm(self.embedding(tokens))
        return nn.functional.interpolate(states.transpose(1, 2), scale_factor=2, mode="linear"), last


def recurrent(exporter):
    torch.manual_seed(0)
    shapes, axes = [(3, 7), (1, 7), (5, 7)], {0: "batch"}
    if exporter == "torchscript":  # Dynamo fixes the length of what an LSTM gives.
        shapes, axes = [*shapes, (1, 1), (2, 18)], {0: "batch", 1: "length"}
    feeds = [{"tokens": torch.randint(30, shape)} for shape in shapes]
    return Example(Recurrent(), ["upsampled", "last"], feeds, {"tokens": axes})


class UNet(nn.Module):
    """On the way up, each level is padded to the size that it had on the way down."""

    def __init__(self, levels):
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(3, 3, 3, padding=1) for _ in range(levels))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(3, 3, 2, stride=2) for _ in range(levels))
        self.up = nn.ModuleList(nn.Conv2d(6, 3, 3, padding=1) for _ in range(levels))

    def forward(self, image):
        skips = []
        for down in self.down:
            skips.append(down(image).tanh())
            image = nn.functional.max_pool2d(skips[-1], 2)
        for widen, up, skip in zip(self.widen, self.up, reversed(skips), strict=True):
            image = widen(image)
            rows, columns = skip.shape[2] - image.shape[2], skip.shape[3] - image.shape[3]
            image = up(torch.cat(self.fit(image, skip, rows, columns), 1)).tanh()
        return image

    def fit(self, image, skip, rows, columns):
        return nn.functional.pad(image, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]), skip


def unet(exporter):
    torch.manual_seed(0)
    feeds = [{"image": torch.randn(batch, 3, *area)} for batch, *area in [(2, 47, 39), (1, 16, 32), (1, 31, 17)]]
    return Example(UNet(4), ["mask"], feeds, {"image": {0: "batch", 2: "height", 3: "width"}})


class CroppingUNet(UNet):
    """Nothing is padded, so on the way up each level takes the centre of what it had on the way down."""

    def __init__(self, levels):
        super().__init__(levels)
        for convolution in [*self.down, *self.up]:
            convolution.padding = (0, 0)

    def fit(self, image, skip, rows, columns):
        top, left = rows // 2, columns // 2
        return image, skip[:, :, top : top + image.shape[2], left : left + image.shape[3]]


def cropping_unet(exporter):
    torch.manual_seed(0)
    feeds = [{"image": torch.randn(1, 3, *area)} for area in [(157, 171), (96, 128), (111, 97)]]
    return Example(CroppingUNet(4), ["mask"], feeds, {"image": {2: "height", 3: "width"}})
