"""Small PyTorch models, and their files."""

import io
import zipfile
from typing import NamedTuple

import torch
from torch import nn

from sofiegen.readers.pytorch.archive import members_of, safe_copy
from sofiegen.readers.pytorch.conversion import convert

AUTO = torch.export.Dim.AUTO


def saved(module, how, *arguments, dynamic=None):
    """By default, the first axis of each tensor is dynamic."""
    file = io.BytesIO()
    if how == "export":
        dynamic = dynamic or [{0: AUTO} if torch.is_tensor(x) else None for x in arguments]
        torch.export.save(torch.export.export(module, arguments, dynamic_shapes=dynamic), file)
    elif how == "trace":
        torch.jit.save(torch.jit.trace(module, arguments, strict=False, check_trace=False), file)
    elif how == "freeze":
        torch.jit.save(torch.jit.freeze(torch.jit.script(module)), file)
    else:
        torch.jit.save(torch.jit.script(module), file)
    return file.getvalue()


def converted(content, **shapes):
    """The ONNX model and the remarks, without the seconds that a new process takes to import PyTorch."""
    conversion = convert(safe_copy(content), shapes)
    return conversion.corrected(), conversion.notes


def edited(content, name, change):
    members = members_of(content)
    changed = change(members.get(name))
    assert changed != members.get(name)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, member in (members | {name: changed}).items():
            archive.writestr(f"edited/{each}", member)
    return file.getvalue()


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, x):
        return self.function(x)


def dense():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(), nn.Linear(6, 2))
    module(torch.randn(20, 4))  # For running statistics.
    return module


class Result(NamedTuple):
    linear: torch.Tensor
    guarded: torch.Tensor
    same: torch.Tensor


torch.utils._pytree._register_namedtuple(Result, serialized_type_name="Result")


class Mixed(nn.Module):
    """Every type of input, a default argument, a plain tensor attribute, and an input that is also an output."""

    def __init__(self):
        super().__init__()
        self.embedding, self.dense = nn.Embedding(7, 4), dense()
        self.offset = torch.arange(2.0)
        self.eval()

    def forward(self, x, kinds, padding, scale: float = 2.0):
        y = self.dense((x + self.embedding(kinds)).masked_fill(padding, 0.0)) * scale + self.offset
        return Result(y, torch.log(torch.relu(x) + 1e-8), x)

    @staticmethod
    def inputs(count):
        return {"x": torch.randn(count, 4), "kinds": torch.randint(7, (count,)), "padding": torch.rand(count, 4) < 0.3}


class Nested(nn.Module):
    def forward(self, jet, metadata):
        return jet["pt"] + metadata.view(-1, 2).sum(1)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.eval()

    def forward(self, x):
        return x + self.calls.add_(1)


class Counted(nn.Module):
    def forward(self, x, repeats: int):
        return x * repeats


class Saving(nn.Module):
    def __init__(self, path):
        super().__init__()
        self.path = str(path)

    def forward(self, x):
        torch.save(x, self.path)
        return x


class Kinematics(nn.Module):
    """Weights before and after operators that the exporters get wrong. The values need no random generator."""

    def __init__(self, period=2.5):
        super().__init__()
        self.first, self.last, self.period = nn.Linear(4, 4), nn.Linear(4, 2), period
        for weight in self.parameters():
            weight.data = torch.linspace(-1, 2, weight.numel()).reshape(weight.shape)
        self.eval()

    def forward(self, x):
        angle = torch.atan2(x, x.flip(1)) + torch.log1p(x.clamp(min=0.0)) + x % self.period
        return self.last(nn.functional.logsigmoid(self.first(angle)))


class CrossAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(8, 2, 12, batch_first=True)
        self.eval()

    def forward(self, jets, tracks, padding):
        attended, _ = self.attention(jets, tracks, tracks, key_padding_mask=padding, need_weights=False)
        return self.decoder(attended, tracks, memory_key_padding_mask=padding)


class Pieces(nn.Module):
    """Lists of tensors, and corrected operators within a loop and a branch."""

    def forward(self, x):
        front, back = x.chunk(2)
        angles = []
        for column in x.unbind(1):
            angles.append(torch.atan2(column, -column.abs()))
        total = torch.stack(angles, 1)
        for piece in x.split(3, 1):
            total = total + torch.log1p(piece.abs()).sum(1, keepdim=True)
        return total, front * 2, back, x[: (x.shape[0] - 5) // 2]


class Branching(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: torch.atan2(x, x - 1), lambda x: torch.atan2(x, x) % 0.3, (x,))
