"""Builders that rearrange elements by a rule that is known when generating. Most cost nothing after the passes."""

from collections.abc import Iterable, Sequence

from sofiegen.errors import ModelError
from sofiegen.ir.broadcasting import broadcast_position, require_broadcast
from sofiegen.ir.dtypes import Number
from sofiegen.ir.index import Index, along, identity, long_axes
from sofiegen.ir.primitives import Concat
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Shape, Size, overlength, product, show
from sofiegen.ir.tensor import Alias, Map, Tensor, common_type, fixed_value


def checked_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} does not exist in a tensor of rank {rank}. Export the model again.")
    return axis % rank


def with_extent(shape: Shape, axis: int, extent: Size) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def view(x: Tensor, shape: Sequence[Size], position: Iterable[Index]) -> Tensor:
    """x at a position in terms of the new shape's axes. The caller makes sure that it lies inside x."""
    return Tensor(tuple(shape), x.dtype, Map(x.at(position)))


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    if sorted(order) != list(range(x.rank)):
        raise ModelError(f"{list(order)} is not an order of {x.rank} axes. Export the model again.")
    position = (along(order.index(axis), extent) for axis, extent in enumerate(x.shape))
    return view(x, [x.shape[axis] for axis in order], position)


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(checked_axis(destination, x.rank), order.pop(checked_axis(source, x.rank)))
    return transpose(x, order)


def narrow(x: Tensor, axis: int, start: Size, length: Size, step: int = 1) -> Tensor:
    """Elements start, start + step, ... of one axis. The caller makes sure that they exist."""
    axis = checked_axis(axis, x.rank)
    shape = with_extent(x.shape, axis, length)
    position = list(identity(shape))
    position[axis] = position[axis] * step + Index(start=start)
    return view(x, shape, position)


def element(x: Tensor, axis: int, index: Size) -> Tensor:
    """One position of an axis, without that axis. The caller makes sure that it exists."""
    axis = checked_axis(axis, x.rank)
    return reshape(narrow(x, axis, index, 1), (*x.shape[:axis], *x.shape[axis + 1 :]))


def flip(x: Tensor, axis: int) -> Tensor:
    extent = x.shape[checked_axis(axis, x.rank)]
    return narrow(x, axis, extent - 1, extent, -1)


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    shape = tuple(shape)
    if [x.shape[axis] for axis in long_axes(x.shape)] == [shape[axis] for axis in long_axes(shape)]:
        # Only axes of one element come or go. As a map, this does not stand in the way of fusion.
        renamed = dict(zip(long_axes(x.shape), long_axes(shape), strict=True))
        return view(x, shape, (along(renamed.get(axis, 0), extent) for axis, extent in enumerate(x.shape)))
    require_equal(x.count, product(shape), f"shape {show(x.shape)} cannot become {show(shape)}")
    return Tensor(shape, x.dtype, Alias(x.at()))


def broadcast_to(x: Tensor, shape: Sequence[Size]) -> Tensor:
    shape = tuple(shape)
    problem = f"shape {show(x.shape)} does not broadcast to {show(shape)}"
    require_equal(max(x.rank, len(shape)), len(shape), problem)
    for extent, target in zip(reversed(x.shape), reversed(shape), strict=False):
        require_broadcast(extent, target, problem)
    return view(x, shape, broadcast_position(x.shape, shape))


def concat(tensors: Sequence[Tensor], axis: int) -> Tensor:
    first, dtype = tensors[0], common_type(tensors)
    axis = checked_axis(axis, first.rank)
    for tensor in tensors[1:]:
        problem = f"shapes {show(first.shape)} and {show(tensor.shape)} cannot be joined along axis {axis}"
        require_equal(first.rank, tensor.rank, problem)
        for other in range(first.rank):
            if other != axis:
                require_equal(first.shape[other], tensor.shape[other], problem)
    tensors = [tensor for tensor in tensors if tensor.shape[axis] != 0] or [first]
    if len(tensors) == 1:
        return tensors[0]
    lengths = tuple(tensor.shape[axis] for tensor in tensors)
    shape = tuple(min(equals, key=overlength) for equals in zip(first.shape, *(x.shape for x in tensors), strict=True))
    bodies = tuple(tensor.at(identity(with_extent(shape, axis, tensor.shape[axis]))) for tensor in tensors)
    return Tensor(with_extent(shape, axis, sum(lengths)), dtype, Concat(axis, lengths, bodies))


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    axis = checked_axis(axis, tensors[0].rank + 1)
    return concat([reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in tensors], axis)


def pad(x: Tensor, axis: int, before: Size, after: Size, value: Tensor | Number = 0) -> Tensor:
    """One axis with a value on both sides. Neither amount may be negative."""
    axis = checked_axis(axis, x.rank)
    fill = reshape(value, ()) if isinstance(value, Tensor) else Tensor((), x.dtype, Map(fixed_value(value, x.dtype)))
    first, last = (broadcast_to(fill, with_extent(x.shape, axis, length)) for length in (before, after))
    return concat([first, x, last], axis)
