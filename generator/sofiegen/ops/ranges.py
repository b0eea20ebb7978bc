"""Operators whose values follow from their positions."""

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, positions
from sofiegen.ir.dtypes import FLOAT64, INT64, carrier, is_float
from sofiegen.ir.evaluate import Element, evaluate
from sofiegen.ir.expression import Function
from sofiegen.ir.recording import current, require_equal
from sofiegen.ir.size import Size, ceil_quotient, excess, show
from sofiegen.ir.tensor import Tensor, apply, common_type, equal, where
from sofiegen.ir.views import checked_axis, element, reshape
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import element_type, single, sizes


@operator("Range", since=11)
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    dtype = common_type([start, limit, delta])
    if stash_type != 1 and carrier(dtype) != dtype:
        raise ModelError(f"stash_type is {stash_type}, and only float32 is supported. Export the model with 1.")
    start, limit, delta = (cast(single(x, "bound or delta"), carrier(dtype)) for x in (start, limit, delta))
    first, end, step = map(_whole_number, (start, limit, delta))
    if step == 0:
        raise ModelError("its delta is 0. Export the model again.")
    if first is None or end is None or not isinstance(step, int):
        (count,) = sizes(_count(start, limit, delta), "length")
        return cast(start + cast(positions(count), start.dtype) * delta, dtype)
    counter = positions(ceil_quotient(excess(end - first if step > 0 else first - end), abs(step)))
    return cast(counter if (first, step) == (0, 1) else counter * step + first, dtype)


def _whole_number(x: Tensor) -> Size | None:
    value = evaluate(x)
    number: Element = value[0] if value else None
    if not value or (isinstance(number, float) and not (number.is_integer() and abs(number) < 2**24)):
        return None
    current().pinned.update(value.weights)
    return int(number) if isinstance(number, float) else number


def _count(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    """Floats are subtracted in their own type and divided as doubles, as in ONNX Runtime."""
    if is_float(start.dtype):
        steps = cast(-apply(Function.FLOOR, cast(start - limit, FLOAT64) / cast(delta, FLOAT64)), INT64)
    else:
        start, limit, delta = (cast(x, INT64) for x in (start, limit, delta))
        steps = (limit - start + delta - where(delta < 0, -1, 1, INT64)) / delta
    return apply(Function.RELU, steps)


def _diagonals(x: Tensor) -> Tensor:
    """For each element of a matrix, how far it lies above the main diagonal."""
    if x.rank < 2:
        raise ModelError(f"its input has shape {show(x.shape)}, which is not a matrix. Export the model again.")
    return positions(x.shape[-1]) - positions(x.shape[-2], trailing=1)


@operator("EyeLike", since=9)
def eye_like(x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    require_equal(x.rank, 2, f"its input has shape {show(x.shape)}, which is not a matrix")
    return cast(equal(_diagonals(x), k), x.dtype if dtype is None else element_type(dtype))


@operator("Trilu", since=14)
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    edge = single(k, "k") if k else 0
    return where(_diagonals(x) >= edge if upper else _diagonals(x) <= edge, x, 0)


@operator("OneHot", since=9)
def one_hot_from_zero(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    return _one_hot(cast(indices, INT64), _classes(depth), values, axis)


@operator("OneHot", since=11)
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    classes = _classes(depth)
    whole = cast(indices, INT64)
    counted = whole if indices.dtype.kind == "u" else where(whole < 0, whole + classes, whole)
    return _one_hot(counted, classes, values, axis)


def _classes(depth: Tensor) -> Size:
    return sizes(cast(single(depth, "depth"), INT64), "depth")[0]


def _one_hot(indices: Tensor, classes: Size, values: Tensor, axis: int) -> Tensor:
    axis = checked_axis(axis, indices.rank + 1)
    off, on = (element(reshape(values, [2]), 0, number) for number in range(2))
    spaced = reshape(indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))
    return where(equal(spaced, positions(classes, indices.rank - axis)), on, off)
