"""Modules as users write them, for `sofiegen.compile` to take from memory."""

import dataclasses
import random
from typing import NamedTuple

import torch
from torch import nn


class Scores(NamedTuple):
    total: torch.Tensor
    absent: None = None


@dataclasses.dataclass
class Angles:
    phi: torch.Tensor


class Tagger(nn.Module):
    """Names that PyTorch would change, a constant, operators that its exporter gets wrong, and nested outputs."""

    def __init__(self):
        super().__init__()
        self.dense, self.norm, self.dropout = nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout()
        self.last = None

    def forward(self, X, mask, jet, scale=1.0):
        self.last = self.dense(X).masked_fill(~mask[..., None], 0).sum(1)
        total = self.dropout(self.norm(self.last)) * scale
        return {"scores": Scores(total), "angles": [Angles(torch.atan2(jet["pT"], jet["pT"] - 1))]}

    @staticmethod
    def inputs(jets, tracks):
        return torch.randn(jets, tracks, 4), torch.rand(jets, tracks) < 0.7, {"pT": torch.arange(float(jets))}


class Pair(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, a, b):
        return self.function(a, b)


class Smoothing(nn.Module):
    """Its state moves too slowly for two calls to show it."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.eval()

    def forward(self, x):
        self.mean = self.mean + 1e-9 * x.mean()
        return x - self.mean


class Jittering(nn.Module):
    def forward(self, x):
        return x + random.random()


class SoftmaxUnlessTraining(nn.Module):
    def forward(self, x):
        return x if self.training else x.softmax(1)


class ThroughLambda(nn.Module):
    """A copy of it still calls the original's layer."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.step = lambda x: self.norm(x)

    def forward(self, x):
        return self.step(x)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 12, batch_first=True), 1)
        self.eval()

    def forward(self, tracks, padding):
        return self.layers(tracks, src_key_padding_mask=padding)


class Picking(nn.Module):
    def forward(self, x, counts):
        return x * 2 if bool(x.sum() > 0) else x, counts + 1
