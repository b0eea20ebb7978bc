"""Operators that add or remove elements at the ends of axes."""

from collections.abc import Sequence

from sofiegen.errors import ModelError
from sofiegen.ir import views
from sofiegen.ir.build import positions
from sofiegen.ir.dtypes import Number
from sofiegen.ir.expression import Function
from sofiegen.ir.lookups import along_axis, gather
from sofiegen.ir.recording import require_at_most
from sofiegen.ir.size import Size, cropped, excess, floor_quotient, larger, never_negative, overlength, show, smaller
from sofiegen.ir.tensor import Tensor, apply
from sofiegen.ir.views import concat, narrow, with_extent
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import distinct_axes, integers, one_of, signed_sizes, single, sizes


@operator("Pad", since=2)
def pad_by_attribute(x: Tensor, *, pads: Sequence[int], mode: bytes = b"constant", value: float = 0.0) -> Tensor:
    return _pad(x, pads, range(x.rank), mode, value)


@operator("Pad", since=11)
def pad(
    x: Tensor, pads: Tensor, value: Tensor | None = None, axes: Tensor | None = None, *, mode: bytes = b"constant"
) -> Tensor:
    fill = single(value, "constant_value") if value and value.count != 0 else 0
    return _pad(x, signed_sizes(pads, "pads"), integers(axes, "axes") if axes else range(x.rank), mode, fill)


def _pad(x: Tensor, pads: Sequence[Size], axes: Sequence[int], mode: bytes, value: Tensor | Number) -> Tensor:
    kind = one_of(mode, "mode", "constant", "reflect", "edge", "wrap")
    if len(pads) != 2 * len(axes):
        raise ModelError(f"it has {len(pads)} pads for {len(axes)} axes. Export the model again.")
    for axis, before, after in zip(distinct_axes(axes, x.rank), pads[: len(axes)], pads[len(axes) :], strict=True):
        length = cropped(x.shape[axis] + before + after)
        added, removed = (excess(before), excess(after)), (excess(-before), excess(-after))
        if kind == "constant":  # A negative amount may reach into the other side's padding.
            x = _cropped(views.pad(x, axis, *added, value), axis, *removed)
        else:
            x = _extended(_cropped(x, axis, *removed), axis, *added, kind)
        if overlength(x.shape[axis]) > overlength(length):  # Amounts of unknown sign hide that the two are equal.
            x = narrow(x, axis, 0, length)
    return x


def _extended(x: Tensor, axis: int, before: Size, after: Size, mode: str) -> Tensor:
    problem = f"axis {axis} of shape {show(x.shape)} is empty, and has nothing to pad with"
    require_at_most(smaller(before + after, 1), x.shape[axis], problem)
    return concat([_margin(x, axis, before, mode, False), x, _margin(x, axis, after, mode, True)], axis)


def _cropped(x: Tensor, axis: int, before: Size, after: Size) -> Tensor:
    if (before, after) == (0, 0):
        return x
    require_at_most(before + after, x.shape[axis], f"it removes more than axis {axis} of shape {show(x.shape)} has")
    return narrow(x, axis, before, cropped(x.shape[axis] - before - after))


def _margin(x: Tensor, axis: int, length: Size, mode: str, at_end: bool) -> Tensor:
    """A view, unless the margin may be longer than the axis, and so go round more than once."""
    extent = x.shape[axis]
    if mode == "edge" or length == 0:
        return narrow(x, axis, extent - 1 if at_end else 0, length, 0)
    if mode == "wrap" and never_negative(extent - length):
        return narrow(x, axis, 0 if at_end else extent - length, length)
    if mode == "reflect" and never_negative(extent - 1 - length):
        return narrow(x, axis, extent - 2 if at_end else length, length, -1)
    outside = positions(length, x.rank - 1 - axis) + (extent if at_end else -length)
    if mode == "wrap":
        source = apply(Function.FMOD, outside, larger(extent, 1))  # A negative one counts from the end.
    else:
        period = larger(2 * extent - 2, 1)
        phase = apply(Function.FMOD, apply(Function.ABS, outside), period)
        source = apply(Function.MINIMUM, phase, -phase + period)
    shape = with_extent(x.shape, axis, length)
    return gather(x, shape, along_axis(shape, axis, source))


@operator("CenterCropPad", since=18)
def center_crop_pad(x: Tensor, shape: Tensor, *, axes: Sequence[int] = ()) -> Tensor:
    wanted, chosen = sizes(shape, "shape"), distinct_axes(axes or range(x.rank), x.rank)
    if len(wanted) != len(chosen):
        raise ModelError(f"it has {len(wanted)} sizes for {len(chosen)} axes. Export the model again.")
    for axis, size in zip(chosen, wanted, strict=True):
        surplus, missing = excess(x.shape[axis] - size), excess(size - x.shape[axis])
        before = floor_quotient(missing, 2)
        x = narrow(views.pad(x, axis, before, missing - before), axis, floor_quotient(surplus, 2), size)
    return x
