"""Operators that read or change a shape, and change no value."""

from collections.abc import Sequence

from sofiegen.errors import ModelError
from sofiegen.ir import views
from sofiegen.ir.build import full, measure, reduce
from sofiegen.ir.dtypes import INT64
from sofiegen.ir.expression import Function
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import Calls, Need, current, decide, is_given, require_at_most, require_equal
from sofiegen.ir.size import Size, at_zero, can_be_one, differ, floor_quotient, product, show, symbols_in
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import distinct_axes, entry, integers, known_sizes


@operator("Identity")
def identity(x: Tensor) -> Tensor:
    return x


def as_vector(extents: Sequence[Size]) -> Tensor:
    return views.concat([full([0], 0, INT64), *(full([1], extent, INT64) for extent in extents)], 0)


@operator("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return as_vector(x.shape[start:end])


@operator("Size")
def size_of(x: Tensor) -> Tensor:
    return full((), x.count, INT64)


@operator("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return views.transpose(x, list(reversed(range(x.rank))) if perm is None else perm)


@operator("Concat")
def concat(*tensors: Tensor, axis: int) -> Tensor:
    return views.concat(tensors, axis)


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    wanted = known_sizes(shape, "shape")
    resolved = _resolved(x, shape, len(wanted), allowzero) if None in wanted else shape
    extents = [measure(entry(resolved, axis)) if size is None else size for axis, size in enumerate(wanted)]
    copies_missing_axis = not allowzero and 0 in extents[x.rank :]
    if extents.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in extents) or copies_missing_axis:
        raise ModelError(f"{show(extents)} is not a valid new shape for {show(x.shape)}. Export the model again.")
    if not allowzero:
        extents[: x.rank] = (_or_copied(size, own, x.count) for size, own in zip(extents, x.shape, strict=False))
    if -1 in extents:
        extents[extents.index(-1)] = floor_quotient(x.count, product(size for size in extents if size != -1))
    for size in extents:
        require_at_most(0, size, f"{show(extents)} is not a valid new shape")
    return views.reshape(x, extents)


def _or_copied(size: Size, own: Size, count: Size) -> Size:
    """A 0 copies the tensor's own size. In an empty tensor, a dynamic size means what it did to the model's author."""
    if isinstance(size, int) or symbols_in(size) != {size} or not is_given(size) or at_zero(count, size) == 0:
        return own if size == 0 else size
    if current().calls == Calls.USUAL:
        current().assumed.append(Need(size, "unequal", 0))
        return size
    return size + (1 - differ(size, 0)) * differ(count, 0) * own


def _resolved(x: Tensor, shape: Tensor, rank: int, allowzero: int) -> Tensor:
    """A shape that depends on data, with its 0 and -1 filled in during the call."""
    shape = views.reshape(shape, [rank])
    if not allowzero:
        shape = where(equal(shape, 0), as_vector([*x.shape, *[0] * rank][:rank]), shape)
    is_open = equal(shape, -1)
    others = reduce(Reduction.PROD, where(is_open, 1, shape), 0)
    return where(is_open, x.count / apply(Function.MAXIMUM, others, 1), shape)


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    split = axis if axis == x.rank else views.checked_axis(axis, x.rank)
    return views.reshape(x, (product(x.shape[:split]), product(x.shape[split:])))


def _is_one(extent: Size) -> bool:
    return extent == 1 or (can_be_one(extent) and decide(Need(extent, "equal", 1)))


@operator("Squeeze")
def squeeze_by_attribute(x: Tensor, *, axes: Sequence[int] = ()) -> Tensor:
    removed = distinct_axes(axes or [axis for axis, extent in enumerate(x.shape) if _is_one(extent)], x.rank)
    for axis in removed:
        require_equal(x.shape[axis], 1, f"axis {axis} of shape {show(x.shape)} is not of size 1")
    return views.reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in removed])


@operator("Squeeze", since=13)
def squeeze(x: Tensor, axes: Tensor | None = None) -> Tensor:
    if axes and axes.count == 0 and 1 in x.shape:
        raise ModelError("its axes are empty, which ONNX's tools take to mean both all and none. Name the axes.")
    return squeeze_by_attribute(x, axes=integers(axes, "axes") if axes else ())


@operator("Unsqueeze")
def unsqueeze_by_attribute(x: Tensor, *, axes: Sequence[int]) -> Tensor:
    rank = x.rank + len(axes)
    added = distinct_axes(axes, rank)
    extents = iter(x.shape)
    return views.reshape(x, [1 if axis in added else next(extents) for axis in range(rank)])


@operator("Unsqueeze", since=13)
def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    return unsqueeze_by_attribute(x, axes=integers(axes, "axes"))
