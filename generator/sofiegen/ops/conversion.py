"""Conversions between types."""

from sofiegen.ir import build
from sofiegen.ir.tensor import Tensor
from sofiegen.ops.registry import operator
from sofiegen.ops.values import element_type


@operator("Cast")
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Tensor:
    """The other attributes concern only 8-bit floats."""
    return build.cast(x, element_type(to))


@operator("CastLike")
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: bytes = b"up") -> Tensor:
    return build.cast(x, like.dtype)
