"""Operators that read at positions which another tensor names."""

from collections.abc import Sequence

from sofiegen.errors import ModelError
from sofiegen.ir import lookups
from sofiegen.ir.build import positions
from sofiegen.ir.evaluate import evaluate
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import Place
from sofiegen.ir.recording import current, require_at_most, require_equal
from sofiegen.ir.size import Shape, Size, never_negative, show
from sofiegen.ir.tensor import Tensor, where
from sofiegen.ir.views import checked_axis, element, narrow, reshape
from sofiegen.lowering.registry import operator


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = checked_axis(axis, x.rank)
    trailing = x.shape[axis + 1 :]
    shape = (*x.shape[:axis], *indices.shape, *trailing)
    if part := _as_view(x, indices, axis):
        return reshape(part, shape)
    walk = identity(shape)
    places: list[Place] = [*walk[:axis], followed_by(indices, len(trailing)), *walk[axis + indices.rank :]]
    return lookups.gather(x, shape, places)


def followed_by(x: Tensor, axes: int) -> Tensor:
    """With axes of one element at the end, for broadcasting."""
    return reshape(x, (*x.shape, *[1] * axes))


def _as_view(x: Tensor, indices: Tensor, axis: int) -> Tensor | None:
    """If the indices are known and evenly spaced."""
    value, count, extent = evaluate(indices), indices.count, x.shape[axis]
    if not value or not isinstance(count, int) or count == 0:
        return None
    first, second = (_counted_from_front(value[number], extent) for number in (0, min(1, count - 1)))
    if first is None or second is None or not isinstance(step := second - first, int):
        return None
    if any(_counted_from_front(value[number], extent) != first + number * step for number in range(count)):
        return None
    for index in (value[0], value[count - 1]):
        assert not isinstance(index, float | None)
        needed = index + 1 if never_negative(index) else -index
        require_at_most(needed, extent, f"index {index} is outside axis {axis} of shape {show(x.shape)}")
    current().pinned.update(value.weights)
    return narrow(x, axis, first, count, step)


def _counted_from_front(index: Size | float | None, extent: Size) -> Size | None:
    """None if the index or its sign is unknown."""
    if isinstance(index, float | None):
        return None
    return index if never_negative(index) else index + extent if never_negative(-index - 1) else None


@operator("GatherElements", since=11)
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return lookups.gather(x, indices.shape, element_places(x, indices, axis))


def element_places(x: Tensor, indices: Tensor, axis: int) -> Sequence[Place]:
    """Each index stands for its own position, except along one axis."""
    axis = checked_axis(axis, x.rank)
    problem = f"indices of shape {show(indices.shape)} do not fit shape {show(x.shape)}"
    require_equal(indices.rank, x.rank, problem)
    for other in range(x.rank):
        if other != axis:
            require_at_most(indices.shape[other], x.shape[other], problem)
    return lookups.along_axis(indices.shape, axis, indices)


@operator("GatherND", since=11)
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return lookups.gather(x, *tuple_places(x, indices, batch_dims))


def tuple_places(x: Tensor, indices: Tensor, batch_axes: int = 0) -> tuple[Shape, Sequence[Place]]:
    """The last axis of the indices holds tuples, each of which names a block of x. Also the shape of all blocks."""
    problem = f"indices of shape {show(indices.shape)} do not fit shape {show(x.shape)} with {batch_axes} batch axes"
    length = indices.shape[-1] if 0 <= batch_axes < indices.rank else None
    if not isinstance(length, int) or batch_axes + length > x.rank:
        raise ModelError(f"{problem}. Give their last axis a fixed size, at most the number of axes to index.")
    for axis in range(batch_axes):
        require_equal(indices.shape[axis], x.shape[axis], problem)
    block = x.shape[batch_axes + length :]
    shape = (*indices.shape[:-1], *block)
    walk = identity(shape)
    subscripts = (followed_by(element(indices, -1, number), len(block)) for number in range(length))
    return shape, [*walk[:batch_axes], *subscripts, *walk[indices.rank - 1 :]]


@operator("ReverseSequence", since=10)
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    if {batch_axis, time_axis} != {0, 1} or x.rank < 2:
        raise ModelError("its batch and time axes must be the first two of its input. Export the model again.")
    steps = x.shape[time_axis]
    lengths = followed_by(reshape(lengths, [x.shape[batch_axis]]), x.rank - 1 - batch_axis)
    time = positions(steps, x.rank - 1 - time_axis)
    source = where(lengths < 0, steps, where(time < lengths, lengths - 1 - time, time))  # A bad length throws.
    return lookups.gather(x, x.shape, lookups.along_axis(x.shape, time_axis, source))
