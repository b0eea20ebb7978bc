"""Resizing and pooling."""

from typing import Any

import torch

from sofiegen.errors import ModelError
from sofiegen.readers.pytorch.formulas.values import Value, formula, op


@formula("upsample_nearest1d", "upsample_nearest3d")
def upsample_nearest2d(x: Value, output_size: Any, *scales: Any) -> Value | None:
    """PyTorch multiplies a position by the step, and ONNX divides it by the scale. That can pick another pixel."""
    factors = torch.utils._pytree.tree_leaves(scales) or [None]
    if any(isinstance(each, Value) for each in factors) or all(each and each % 1 == 0 for each in factors):
        return None
    assert x.rank is not None
    result = x.writer.exported(x.dtype)
    for axis in reversed(range(2, x.rank)):
        inputs, outputs, factor = x.size(axis), result.size(axis), factors[(axis - 2) % len(factors)]
        step = 1 / factor if factor else inputs.to(torch.float32) / outputs.to(torch.float32)
        places = (op("Range", 0, outputs, 1).to(torch.float32) * step).to(torch.int64)
        x = op("Gather", x, op("Min", places, inputs - 1), axis=axis)
    return x


@formula("__interpolate")
def interpolate(
    x: Value, size: Any, scale_factor: Any, mode: str, align_corners: Any, recompute_scale_factor: Any = None, *_: Any
) -> Value | None:
    """As a scripted model calls it."""
    return upsample_nearest2d(x, size, None if recompute_scale_factor else scale_factor) if mode == "nearest" else None


@formula("avg_pool3d")
def avg_pool2d(
    x: Value,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> None:
    if divisor_override is not None:
        raise ModelError("PyTorch's exporter ignores divisor_override in average pooling. Multiply the mean instead.")
