"""Builders for the tensors that are not element-wise. Each checks its shapes."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir.expression import Product
from sofiegen.ir.index import DEPTH, Index, along, identity, long_axes
from sofiegen.ir.primitives import Alias, Call, Concat, Kernel, Known, Map, MatMul, Reduce, Reduction
from sofiegen.ir.size import Shape, Size, product, show
from sofiegen.ir.tensor import FLOAT32, DType, SameSize, Tensor, broadcast, broadcast_position, common_type, same_size


def known(values: NDArray[Any]) -> Tensor:
    return Tensor(values.shape, values.dtype, Known(values))


def checked_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} does not exist in a tensor of rank {rank}. Export the model again.")
    return axis % rank


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    if sorted(order) != list(range(x.rank)):
        raise ModelError(f"{list(order)} is not an order of {x.rank} axes. Export the model again.")
    shape = tuple(x.shape[axis] for axis in order)
    position = (along(order.index(axis), extent) for axis, extent in enumerate(x.shape))
    return Tensor(shape, x.dtype, Map(x.at(position)))


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    shape = tuple(shape)
    if [x.shape[axis] for axis in long_axes(x.shape)] == [shape[axis] for axis in long_axes(shape)]:
        # Only axes of one element come or go. As a map, this does not stand in the way of fusion.
        renamed = dict(zip(long_axes(x.shape), long_axes(shape), strict=True))
        position = (along(renamed.get(axis, 0), extent) for axis, extent in enumerate(x.shape))
        return Tensor(shape, x.dtype, Map(x.at(position)))
    needs = same_size(x.count, product(shape), f"shape {show(x.shape)} cannot become {show(shape)}")
    return Tensor(shape, x.dtype, Alias(x.at()), needs)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    problem = f"shape {show(x.shape)} does not broadcast to {show(shape)}"
    needs = same_size(max(x.rank, len(shape)), len(shape), problem)
    for extent, target in zip(reversed(x.shape), reversed(shape), strict=False):
        needs += () if extent == 1 else same_size(extent, target, problem)
    return Tensor(shape, x.dtype, Map(x.at(broadcast_position(x.shape, shape))), needs)


def concat(tensors: Sequence[Tensor], axis: int) -> Tensor:
    first = tensors[0]
    axis = checked_axis(axis, first.rank)
    needs: tuple[SameSize, ...] = ()
    for tensor in tensors:
        problem = f"shapes {show(first.shape)} and {show(tensor.shape)} cannot be joined along axis {axis}"
        same_size(first.rank, tensor.rank, problem)
        for other in set(range(first.rank)) - {axis}:
            needs += same_size(first.shape[other], tensor.shape[other], problem)
    lengths = tuple(tensor.shape[axis] for tensor in tensors)
    bodies = tuple(
        tensor.at(identity((*first.shape[:axis], tensor.shape[axis], *first.shape[axis + 1 :]))) for tensor in tensors
    )
    shape = (*first.shape[:axis], sum(lengths), *first.shape[axis + 1 :])
    return Tensor(shape, common_type(tensors), Concat(axis, lengths, bodies), needs)


def reduce(reduction: Reduction, x: Tensor, axis: int) -> Tensor:
    """Reduce one axis, which stays with one element."""
    axis = checked_axis(axis, x.rank)
    position = list(identity(x.shape))
    position[axis] = along(DEPTH, x.shape[axis])
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return Tensor(shape, x.dtype, Reduce(reduction, x.shape[axis], x.at(position)))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """As numpy.matmul: leading axes broadcast, and an operand of rank 1 is a vector."""
    problem = f"shapes {show(a.shape)} and {show(b.shape)} cannot be multiplied"
    if a.rank == 0 or b.rank == 0:
        raise ModelError(f"{problem}. Use Mul for a scalar.")
    a_depth, b_depth = a.shape[-1], b.shape[max(b.rank - 2, 0)]
    depth = b_depth if isinstance(b_depth, int) else a_depth
    batch, needs = broadcast([a.shape[:-2], b.shape[:-2]])
    needs += same_size(a_depth, b_depth, problem)

    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    shape = (*batch, *rows, *columns)
    row: list[Index] = [along(len(batch), extent) for extent in rows]
    column: list[Index] = [along(len(shape) - 1, extent) for extent in columns]
    left = a.at((*broadcast_position(a.shape[:-2], batch), *row, along(DEPTH, depth)))
    right = b.at((*broadcast_position(b.shape[:-2], batch), along(DEPTH, depth), *column))
    return Tensor(shape, common_type([a, b]), MatMul(depth, left, right, Product()), needs)


def call(
    kernel: Kernel,
    shape: Shape,
    sizes: Sequence[Size],
    operands: Sequence[Tensor],
    constants: Sequence[int] = (),
    dtype: DType = FLOAT32,
) -> Tensor:
    return Tensor(shape, dtype, Call(kernel, tuple(sizes), tuple(constants), tuple(x.at() for x in operands)))
