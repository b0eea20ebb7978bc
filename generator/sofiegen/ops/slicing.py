"""Operators that take evenly spaced parts of a tensor, or repeat it."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.broadcasting import broadcast, common_extent
from sofiegen.ir.build import abridged, measure
from sofiegen.ir.expression import Function
from sofiegen.ir.recording import require_at_most, require_equal, require_one_or_equal
from sofiegen.ir.size import (
    MOST_ELEMENTS,
    Size,
    Symbolic,
    ceil_quotient,
    cropped,
    excess,
    larger,
    never_negative,
    show,
    smaller,
)
from sofiegen.ir.tensor import Tensor, apply, where
from sofiegen.ir.views import broadcast_to, checked_axis, narrow, reshape
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import distinct_axes, entry, integers, known_sizes, sizes

_Bound: TypeAlias = Size | Tensor
"""A tensor if it depends on data."""

_FAR = 2**31 - 1
"""On a dynamic axis, a bound at the end of int32 is an exporter's way to say "to the end"."""


@operator("Slice")
def slice_by_attribute(x: Tensor, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] = ()) -> Tensor:
    return _slice(x, starts, ends, axes or range(len(starts)), [1] * len(starts))


@operator("Slice", since=10)
def slice_(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None) -> Tensor:
    firsts = _bounds(starts, "starts")
    return _slice(
        x,
        firsts,
        _bounds(ends, "ends"),
        integers(axes, "axes") if axes else range(len(firsts)),
        integers(steps, "steps") if steps else [1] * len(firsts),
    )


def _bounds(bounds: Tensor, role: str) -> list[_Bound]:
    found = known_sizes(bounds, role)
    return [entry(bounds, number) if size is None else size for number, size in enumerate(found)]


def _slice(
    x: Tensor, starts: Sequence[_Bound], ends: Sequence[_Bound], axes: Sequence[int], steps: Sequence[int]
) -> Tensor:
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ModelError("its starts, ends, axes and steps differ in length. Export the model again.")
    if 0 in steps:
        raise ModelError("one of its steps is 0. Export the model again.")
    for axis, start, end, step in zip(distinct_axes(axes, x.rank), starts, ends, steps, strict=True):
        extent = x.shape[axis]
        first, span = (_forwards if step > 0 else _backwards)(start, end, extent)
        if isinstance(start, Tensor) or isinstance(end, Tensor):
            span = abridged(span)
        stride = min(abs(step), _FAR) if isinstance(extent, Symbolic) else abs(step)
        x = narrow(x, axis, first, ceil_quotient(span, stride), stride if step > 0 else -stride)
    return x


def _forwards(start: _Bound, end: _Bound, extent: Size) -> tuple[Size, Size]:
    """The first element, and how many there are up to the end. An empty slice may start anywhere."""
    first = excess(_from_front(start, extent))
    return first, cropped(smaller(_from_front(end, extent), extent) - first)


def _backwards(start: _Bound, end: _Bound, extent: Size) -> tuple[Size, Size]:
    top = extent if start == -1 else smaller(larger(_from_front(start, extent) + 1, 1), extent)
    return top - 1, excess(top - excess(_from_front(end, extent) + 1))


def _from_front(bound: _Bound, extent: Size) -> Size:
    """A negative bound counts from the end. The result may still lie outside the axis."""
    if isinstance(bound, Tensor):
        counted = where(bound < 0, bound + extent, apply(Function.MINIMUM, bound, extent))
        return measure(apply(Function.RELU, counted + 1)) - 1
    if isinstance(bound, int):
        if (abs(bound) in (_FAR, _FAR + 1) or abs(bound) >= MOST_ELEMENTS) and isinstance(extent, Symbolic):
            return extent if bound > 0 else -1
        return bound + extent if bound < 0 else bound
    if bound == extent or never_negative(bound):
        return bound
    return bound + extent * smaller(excess(-bound), 1)


@operator("Split")
def split_by_attribute(x: Tensor, *, outputs: int, axis: int = 0, split: Sequence[Size] = ()) -> list[Tensor]:
    axis = checked_axis(axis, x.rank)
    lengths = split or [ceil_quotient(x.shape[axis], outputs)] * outputs
    problem = f"axis {axis} of shape {show(x.shape)} cannot be split into {show(lengths)} for {outputs} outputs"
    require_equal(len(lengths), outputs, problem)
    require_equal(sum(lengths), x.shape[axis], problem)
    for length in lengths:
        require_at_most(0, length, problem)
    starts = accumulate([0, *lengths[:-1]])
    return [narrow(x, axis, start, length) for start, length in zip(starts, lengths, strict=True)]


@operator("Split", since=13)
def split(
    x: Tensor, lengths: Tensor | None = None, *, outputs: int, axis: int = 0, num_outputs: int | None = None
) -> list[Tensor]:
    if num_outputs is None:
        return split_by_attribute(x, outputs=outputs, axis=axis, split=sizes(lengths, "split") if lengths else ())
    if lengths or num_outputs != outputs:
        raise ModelError("num_outputs must be its number of outputs, and excludes a split. Export the model again.")
    extent = x.shape[checked_axis(axis, x.rank)]
    leading = [ceil_quotient(extent, outputs)] * (outputs - 1)
    return split_by_attribute(x, outputs=outputs, axis=axis, split=[*leading, excess(extent - sum(leading))])


@operator("Expand", since=8)
def expand(x: Tensor, shape: Tensor) -> Tensor:
    from_data = [size is None for size in known_sizes(shape, "shape")]
    wanted = sizes(shape, "shape")
    for axis in range(-min(x.rank, len(wanted)), 0):
        if from_data[axis] and (extent := x.shape[axis]) != 1:
            size, wanted[axis] = wanted[axis], common_extent(extent, [wanted[axis]])
            require_one_or_equal(size, wanted[axis])
    return broadcast_to(x, broadcast([x.shape, tuple(wanted)]))


@operator("Tile", since=6)
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = sizes(repeats, "repeats")
    if len(counts) != x.rank:
        raise ModelError(f"it has {len(counts)} repeats for shape {show(x.shape)}. Export the model again.")
    pairs = list(zip(counts, x.shape, strict=True))
    spaced = reshape(x, [size for extent in x.shape for size in (1, extent)])
    repeated = broadcast_to(spaced, [size for pair in pairs for size in pair])
    return reshape(repeated, [count * extent for count, extent in pairs])
