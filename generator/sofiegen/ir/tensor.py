"""Tensors, and element-wise arithmetic on them with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Load
from sofiegen.ir.index import Index, Position, along, identity
from sofiegen.ir.primitives import Alias, Input, Map, Primitive, loads_of
from sofiegen.ir.size import Shape, Size, is_static, product, show

DType: TypeAlias = np.dtype[Any]
FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class SameSize:
    """Two sizes that only the call can show to be equal."""

    first: Size
    second: Size


@dataclass(eq=False, repr=False)
class Tensor:
    shape: Shape
    dtype: DType
    primitive: Primitive
    needs: tuple[SameSize, ...] = ()
    name: str = ""
    nodes: tuple[str, ...] = ()
    """The nodes of the model that this computes, for comments."""
    operands: tuple[Tensor, ...] = field(init=False)
    is_constant: bool = field(init=False)
    """Whether this is the same in every call, and so can be computed once, on load."""

    def __post_init__(self) -> None:
        self.operands = tuple(dict.fromkeys(load.tensor for load in loads_of(self.primitive)))
        self.is_constant = (
            not isinstance(self.primitive, Input)
            and is_static(self.shape)
            and all(operand.is_constant for operand in self.operands)
        )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return product(self.shape)

    @property
    def storage(self) -> Tensor:
        """The tensor that owns this one's memory."""
        owner = self
        while isinstance(owner.primitive, Alias):
            owner = owner.primitive.source.tensor
        return owner

    def at(self, position: Iterable[Index] | None = None) -> Load:
        """A load of this tensor; by default, at the reader's own position."""
        return Load(self, identity(self.shape) if position is None else tuple(position))

    def __neg__(self) -> Tensor:
        return apply(Function.NEGATE, self)

    def __add__(self, other: Operand) -> Tensor:
        return apply(Function.ADD, self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply(Function.SUBTRACT, self, other)

    def __mul__(self, other: Operand) -> Tensor:
        return apply(Function.MULTIPLY, self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return apply(Function.DIVIDE, self, other)

    def __rtruediv__(self, other: float) -> Tensor:
        return apply(Function.DIVIDE, other, self)

    __radd__ = __add__
    __rmul__ = __mul__


Operand: TypeAlias = Tensor | float


def same_size(first: Size, second: Size, problem: str) -> tuple[SameSize, ...]:
    """Refuse sizes that can never be equal, and leave those that may be to the call."""
    if first == second:
        return ()
    if isinstance(first, int) and isinstance(second, int):
        raise ModelError(f"{problem}. Check the model's input shapes, and any --shape or --dim.")
    return (SameSize(first, second),)


def broadcast(shapes: list[Shape]) -> tuple[Shape, tuple[SameSize, ...]]:
    """The common shape. Only an axis that is known to be 1 stretches; a dynamic one must match at the call."""
    result: list[Size] = []
    needs: tuple[SameSize, ...] = ()
    for axis in range(-max(map(len, shapes)), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        chosen = min(extents, key=lambda extent: not isinstance(extent, int), default=1)
        for extent in extents:
            needs += same_size(chosen, extent, f"shapes {' and '.join(map(show, shapes))} do not broadcast")
        result.append(chosen)
    return tuple(result), needs


def broadcast_position(shape: Shape, target: Shape) -> Position:
    """Where a tensor of `shape` is read for each element of `target`."""
    axes = range(len(target) - len(shape), len(target))
    return tuple(
        Index() if extent == 1 else along(axis, target[axis]) for axis, extent in zip(axes, shape, strict=True)
    )


def common_type(tensors: Iterable[Tensor]) -> DType:
    types = list(dict.fromkeys(tensor.dtype for tensor in tensors))
    if len(types) > 1:
        raise ModelError(
            f"its operands have different types ({' and '.join(map(str, types))}). Export the model in float32."
        )
    return types[0]


def _element_wise(operands: tuple[Operand, ...]) -> tuple[Shape, DType, tuple[SameSize, ...], list[Expression]]:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    shape, needs = broadcast([tensor.shape for tensor in tensors])
    values: list[Expression] = [
        operand.at(broadcast_position(operand.shape, shape)) if isinstance(operand, Tensor) else Literal(operand)
        for operand in operands
    ]
    return shape, common_type(tensors), needs, values


def apply(function: Function, *operands: Operand) -> Tensor:
    shape, dtype, needs, values = _element_wise(operands)
    return Tensor(shape, dtype, Map(Apply(function, tuple(values))), needs)


def choose(comparison: Function, left: Operand, right: Operand, yes: Operand, no: Operand) -> Tensor:
    """`yes` where the comparison of left with right holds, else `no`."""
    shape, dtype, needs, values = _element_wise((left, right, yes, no))
    condition = Apply(comparison, tuple(values[:2]))
    return Tensor(shape, dtype, Map(Apply(Function.WHERE, (condition, *values[2:]))), needs)
