"""Where along an axis the largest or smallest element lies. A NaN beats every number, as in NumPy and PyTorch."""

from functools import partial

from sofiegen.ir.build import cast, positions, reduce
from sofiegen.ir.dtypes import is_float
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_at_most
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor, equal, where
from sofiegen.ir.views import checked_axis, reshape
from sofiegen.lowering.registry import operator
from sofiegen.ops.logic import is_nan
from sofiegen.ops.reduction import without_axes


def _places(x: Tensor, axis: int) -> Tensor:
    return positions(x.shape[axis], x.rank - 1 - axis)


def _position_of(extreme: Reduction, x: Tensor, axis: int, *, last: bool = False) -> Tensor:
    hits = equal(x, reduce(extreme, x, axis))
    hits = hits | is_nan(x) if is_float(x.dtype) else hits
    if last:
        return reduce(Reduction.MAX, where(hits, _places(x, axis), 0), axis)
    return reduce(Reduction.MIN, where(hits, _places(x, axis), x.shape[axis]), axis)


def arg_extreme(
    extreme: Reduction, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    axis = checked_axis(axis, x.rank)
    require_at_most(1, x.shape[axis], f"its axis {axis} has no element to choose")
    found = _position_of(extreme, x, axis, last=bool(select_last_index))
    return found if keepdims else without_axes(found, [axis])


operator("ArgMax")(partial(arg_extreme, Reduction.MAX))
operator("ArgMin")(partial(arg_extreme, Reduction.MIN))


@operator("Hardmax", since=13)
def hardmax(x: Tensor, *, axis: int = -1) -> Tensor:
    axis = checked_axis(axis, x.rank)
    return cast(equal(_places(x, axis), _position_of(Reduction.MAX, x, axis)), x.dtype)


@operator("Hardmax")
def hardmax_over_trailing_axes(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = checked_axis(axis, x.rank)
    return reshape(hardmax(reshape(x, (*x.shape[:axis], product(x.shape[axis:])))), x.shape)
