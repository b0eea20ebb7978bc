"""Operators whose values follow from their positions."""

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, positions
from sofiegen.ir.dtypes import FLOAT64, INT64, carrier, is_float
from sofiegen.ir.evaluate import Element, evaluate
from sofiegen.ir.expression import Function
from sofiegen.ir.recording import current
from sofiegen.ir.size import Size, ceil_quotient, excess, show
from sofiegen.ir.tensor import Tensor, apply, common_type, where
from sofiegen.ops.registry import operator
from sofiegen.ops.values import single, sizes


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


@operator("Trilu", since=14)
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    edge = single(k, "k") if k else 0
    return where(_diagonals(x) >= edge if upper else _diagonals(x) <= edge, x, 0)
