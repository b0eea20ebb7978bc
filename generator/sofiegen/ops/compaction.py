"""Operators that keep some elements, so that the size of their result depends on data."""

from sofiegen.ir.build import call, cast, full, measure, reduce
from sofiegen.ir.dtypes import BOOL, INT64
from sofiegen.ir.expression import Function
from sofiegen.ir.primitives import Kernel, Reduction
from sofiegen.ir.size import Shape
from sofiegen.ir.tensor import Tensor, apply
from sofiegen.ir.views import reshape, stack
from sofiegen.ops.registry import operator


def true_positions(flags: Tensor) -> Tensor:
    """Where the flags are true, counted in row-major order."""
    flags = reshape(flags, [flags.count])
    count = measure(reduce(Reduction.SUM, cast(flags, INT64), 0))
    return call(Kernel.TRUE_POSITIONS, (count,), [count], [flags], dtype=INT64)


def coordinates(offsets: Tensor, shape: Shape) -> list[Tensor]:
    """For each axis, the positions that row-major offsets stand for."""
    if len(shape) == 1:
        return [offsets]
    return [*coordinates(offsets / shape[-1], shape[:-1]), apply(Function.FMOD, offsets, shape[-1])]


@operator("NonZero")
def non_zero(x: Tensor) -> Tensor:
    offsets = true_positions(cast(x, BOOL))
    return stack(coordinates(offsets, x.shape)) if x.rank else full((0, offsets.count), 0, INT64)
