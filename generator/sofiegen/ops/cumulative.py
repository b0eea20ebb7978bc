"""Running sums and products along an axis."""

import math
from functools import partial

from sofiegen.ir.build import call, cast, full
from sofiegen.ir.dtypes import BOOL, Number, carrier
from sofiegen.ir.expression import Function
from sofiegen.ir.loops import loop
from sofiegen.ir.primitives import Kernel, Reduction
from sofiegen.ir.size import Symbolic, product
from sofiegen.ir.tensor import Tensor, apply
from sofiegen.ir.views import checked_axis, element, flip, move_axis
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import integers, single
from sofiegen.ops.reduction import finite_or_zero


def _start(x: Tensor, axis: int, value: Number) -> Tensor:
    """A running value for each line along the axis. For 16-bit floats it is a float32."""
    return full((*x.shape[:axis], *x.shape[axis + 1 :]), value, carrier(x.dtype))


def running(reduction: Reduction, x: Tensor, axis: int, *, exclusive: bool = False) -> Tensor:
    axis = checked_axis(axis, x.rank)
    if reduction == Reduction.SUM and axis == x.rank - 1 and x.dtype != BOOL:
        # A loop's step would take one element from each row. Along other axes, it takes whole vectors.
        sizes, dtype = [product(x.shape[:-1]), x.shape[-1], int(exclusive)], carrier(x.dtype)
        return cast(call(Kernel.RUNNING_SUMS, x.shape, sizes, [cast(x, dtype)], dtype), x.dtype)

    def step(position: Symbolic, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (before,) = states
        after = apply(reduction.value, before, cast(element(x, axis, position), before.dtype))
        return [after], [before if exclusive else after]

    _, (results,) = loop(x.shape[axis], [_start(x, axis, reduction.neutral(x.dtype))], step)
    return cast(move_axis(results, 0, axis), x.dtype)


def cumulative(reduction: Reduction, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    (along,) = integers(single(axis, "axis"), "axis")
    result = running(reduction, flip(x, along) if reverse else x, along, exclusive=bool(exclusive))
    return flip(result, along) if reverse else result


operator("CumSum")(partial(cumulative, Reduction.SUM))
operator("CumProd")(partial(cumulative, Reduction.PROD))


@operator("LogCumSumExp")
def log_cumulative_sum_exp(x: Tensor, *, axis: int = 0) -> Tensor:
    """The exponentials are summed relative to the largest element so far, so none overflows."""
    axis = checked_axis(axis, x.rank)

    def step(position: Symbolic, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        earlier_peak, total = states
        term = cast(element(x, axis, position), total.dtype)
        peak = apply(Function.MAXIMUM, earlier_peak, term)
        shift = finite_or_zero(peak)
        total = total * apply(Function.EXP, earlier_peak - shift) + apply(Function.EXP, term - shift)
        return [peak, total], [apply(Function.LOG, total) + shift]

    _, (results,) = loop(x.shape[axis], [_start(x, axis, -math.inf), _start(x, axis, 0)], step)
    return cast(move_axis(results, 0, axis), x.dtype)
