"""Operators that keep some elements, so that the size of their result depends on data."""

from sofiegen.errors import ModelError
from sofiegen.ir.build import call, cast, full, measure, positions, reduce
from sofiegen.ir.dtypes import BOOL, INT64, is_float
from sofiegen.ir.expression import Function
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import Place, gather, scatter
from sofiegen.ir.primitives import Kernel, Reduction
from sofiegen.ir.size import Shape, product, show
from sofiegen.ir.tensor import Tensor, apply, equal
from sofiegen.ir.views import checked_axis, move_axis, reshape, stack, with_extent
from sofiegen.lowering.registry import operator
from sofiegen.ops.cumulative import running
from sofiegen.ops.logic import is_nan
from sofiegen.ops.sorting import top_positions


def true_positions(flags: Tensor) -> Tensor:
    """Where the flags are true, counted in row-major order."""
    flags = reshape(flags, [flags.count])
    count = measure(reduce(Reduction.SUM, cast(flags, INT64), 0))
    return call(Kernel.TRUE_POSITIONS, (count,), [flags.count, count], [flags], dtype=INT64)


def coordinates(offsets: Tensor, shape: Shape) -> list[Tensor]:
    """For each axis, the positions that row-major offsets stand for."""
    if len(shape) == 1:
        return [offsets]
    return [*coordinates(offsets / shape[-1], shape[:-1]), apply(Function.FMOD, offsets, shape[-1])]


def _take(x: Tensor, chosen: Tensor, axis: int = 0) -> Tensor:
    shape = with_extent(x.shape, axis, chosen.count)
    places: list[Place] = list(identity(shape))
    places[axis] = reshape(chosen, (chosen.count, *[1] * (x.rank - 1 - axis)))
    return gather(x, shape, places)


def _flat_unless(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (reshape(x, [x.count]), 0) if axis is None else (x, checked_axis(axis, x.rank))


@operator("NonZero")
def non_zero(x: Tensor) -> Tensor:
    offsets = true_positions(cast(x, BOOL))
    return stack(coordinates(offsets, x.shape)) if x.rank else full((0, offsets.count), 0, INT64)


@operator("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if condition.rank != 1:
        raise ModelError(f"its condition has shape {show(condition.shape)} and is not a vector. Flatten it.")
    x, axis = _flat_unless(x, axis)
    return _take(x, true_positions(condition), axis)


def _starts_a_group(rows: Tensor, order: Tensor) -> Tensor:
    """Whether each row, in this order, differs from the one before it. All NaNs count as one value."""
    ranks = positions(order.count)
    this, previous = _take(rows, order), _take(rows, _take(order, ranks - 1))
    same = equal(this, previous)
    same = same | (is_nan(this) & is_nan(previous)) if is_float(rows.dtype) else same
    return ~reshape(reduce(Reduction.MIN, same, 1), order.shape) | equal(ranks, 0)


def _put(values: Tensor, places: Tensor) -> Tensor:
    """Undoes `_take`, where the places are a permutation."""
    return scatter(full(values.shape, 0, INT64), values, [places])


@operator("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> list[Tensor]:
    x, axis = _flat_unless(x, axis)
    slices = move_axis(x, axis, 0)
    rows = reshape(slices, (slices.shape[0], product(slices.shape[1:])))
    order = call(Kernel.ORDER_ROWS, rows.shape[:1], rows.shape, [rows], dtype=INT64)
    starts = _starts_a_group(rows, order)
    firsts = _take(order, true_positions(starts))
    groups = _put(running(Reduction.SUM, cast(starts, INT64), 0) - 1, order)
    if not sorted:
        by_appearance = top_positions(firsts, firsts.count, largest=False)
        firsts = _take(firsts, by_appearance)
        groups = _take(_put(positions(firsts.count), by_appearance), groups)
    counts = scatter(full(firsts.shape, 0, INT64), full(groups.shape, 1, INT64), [groups], Reduction.SUM)
    return [_take(x, firsts, axis), firsts, groups, counts]
