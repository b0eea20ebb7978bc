"""A tensor is made by a primitive, which reads other tensors through loads. Arithmetic broadcasts as NumPy's does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.broadcasting import broadcast, broadcast_position
from sofiegen.ir.dtypes import BOOL, INT64, DType, Number, carrier, highest, is_float, lowest
from sofiegen.ir.expression import Apply, Checked, Coordinate, Expression, Function, Literal, parts
from sofiegen.ir.index import Index, Position, flatten, identity
from sofiegen.ir.recording import Region, current
from sofiegen.ir.size import Shape, Size, Symbolic, is_static, product
from sofiegen.ir.user_code import Formula


@dataclass(frozen=True)
class Load(Expression):
    tensor: Tensor
    position: Position

    @cached_property
    def offset(self) -> Index:
        return flatten(self.position, self.tensor.shape)

    @property
    def dtype(self) -> DType:
        return carrier(self.tensor.dtype)

    def substitute(self, replacements: Mapping[int, Index]) -> Load:
        return Load(self.tensor, tuple(index.substitute(replacements) for index in self.position))


@dataclass(frozen=True, eq=False)
class Lookup(Expression):
    """A load whose position depends on data: operand k is the value of the axis `subscript_axis(k)`."""

    load: Load
    operands: tuple[Expression, ...]

    @property
    def dtype(self) -> DType:
        return self.load.dtype


def loads(expression: Expression) -> list[Load]:
    """Those of lookups too."""
    return [
        part if isinstance(part, Load) else part.load for part in parts(expression) if isinstance(part, Load | Lookup)
    ]


def indices(expression: Expression) -> list[Index]:
    coordinates = (part.index for part in parts(expression) if isinstance(part, Coordinate))
    return [*(load.offset for load in loads(expression)), *coordinates]


@dataclass(frozen=True, eq=False)
class Primitive:
    """A way in which a tensor comes to be. What it reads is found in its fields."""

    varies: ClassVar[bool] = False
    """Whether it may differ from call to call, even if its operands do not."""

    @cached_property
    def expression_fields(self) -> dict[str, Any]:
        """Those that hold an expression, or a tuple of them."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {
            name: value
            for name, value in values.items()
            if isinstance(value[0] if isinstance(value, tuple) and value else value, Expression)
        }

    @cached_property
    def expressions(self) -> list[Expression]:
        values = self.expression_fields.values()
        return [expression for value in values for expression in (value if isinstance(value, tuple) else (value,))]

    @cached_property
    def loads(self) -> list[Load]:
        return [load for expression in self.expressions for load in loads(expression)]

    @property
    def used_sizes(self) -> list[Size]:
        """Those that its work depends on, apart from the shapes of its result and its operands."""
        extents = [part.extent for each in self.expressions for part in parts(each) if isinstance(part, Checked)]
        strides = [size for each in self.expressions for index in indices(each) for size in index.sizes]
        return [*extents, *self.own_sizes(), *strides]

    def own_sizes(self) -> Shape:
        """Those outside its expressions."""
        return ()


class ReadsWhole(Primitive):
    """It takes its operands as they lie in memory, and not through an index. An epilogue is the exception."""


@dataclass(frozen=True)
class Alias(ReadsWhole):
    """The source's memory, under another shape."""

    source: Load


@dataclass(frozen=True)
class Map(Primitive):
    body: Expression


@dataclass(eq=False, repr=False)
class Tensor:
    shape: Shape
    dtype: DType
    primitive: Primitive
    name: str = field(default_factory=lambda: current().name)
    nodes: tuple[str, ...] = field(default_factory=lambda: current().nodes)
    """The nodes of the model that this computes, for comments."""
    region: Region = field(default_factory=lambda: current().region)
    operands: tuple[Tensor, ...] = field(init=False)
    is_constant: bool = field(init=False)
    """Whether this is the same in every call, and so can be computed once, on load."""

    def __post_init__(self) -> None:
        self.operands = tuple(dict.fromkeys(load.tensor for load in self.primitive.loads))
        self.is_constant = (
            not self.primitive.varies
            and is_static(self.shape)
            and all(operand.is_constant for operand in self.operands)
            and is_static(self.primitive.used_sizes)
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

    def __abs__(self) -> Tensor:
        return apply(Function.ABS, self)

    def __add__(self, other: Operand) -> Tensor:
        return apply(Function.ADD, self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply(Function.SUBTRACT, self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return apply(Function.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return apply(Function.MULTIPLY, self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return apply(Function.DIVIDE, self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return apply(Function.DIVIDE, other, self)

    def __lt__(self, other: Operand) -> Tensor:
        return apply(Function.LESS, self, other)

    def __le__(self, other: Operand) -> Tensor:
        return apply(Function.LESS_EQUAL, self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return apply(Function.LESS, other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return apply(Function.LESS_EQUAL, other, self)

    def __and__(self, other: Operand) -> Tensor:
        return apply(Function.BIT_AND, self, other)

    def __or__(self, other: Operand) -> Tensor:
        return apply(Function.BIT_OR, self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return apply(Function.BIT_XOR, self, other)

    def __invert__(self) -> Tensor:
        return apply(Function.BIT_NOT, self)

    __radd__ = __add__
    __rmul__ = __mul__


Operand: TypeAlias = Tensor | Number | Symbolic
"""A number or a size takes the type of the tensors beside it."""


def common_type(operands: Iterable[Operand]) -> DType:
    types = list(dict.fromkeys(operand.dtype for operand in operands if isinstance(operand, Tensor)))
    if len(types) > 1:
        raise ModelError(f"its operands have different types ({' and '.join(map(str, types))}). Add a Cast to one.")
    return types[0]


def fixed_value(value: Number | Symbolic, dtype: DType) -> Expression:
    """A number or a size as an element of this type."""
    dtype = carrier(dtype)
    if isinstance(value, Symbolic):
        size = Coordinate(Index(start=value))
        return size if dtype == INT64 else Apply(Function.CAST, (size,), dtype)
    if is_float(dtype):
        return Literal(float(value), dtype)
    if not (lowest(dtype) <= value <= highest(dtype) and value == int(value)):
        raise ModelError(f"it needs the number {value}, which {dtype} cannot hold. Cast its input to float32.")
    return Literal(int(value), dtype)


def _element_wise(function: Function | Formula, operands: tuple[Operand, ...], dtype: DType, result: DType) -> Tensor:
    shape = broadcast([operand.shape for operand in operands if isinstance(operand, Tensor)])
    values = tuple(
        operand.at(broadcast_position(operand.shape, shape))
        if isinstance(operand, Tensor)
        else fixed_value(operand, dtype)
        for operand in operands
    )
    return Tensor(shape, result, Map(Apply(function, values, carrier(result))))


def apply(function: Function | Formula, *operands: Operand) -> Tensor:
    dtype = common_type(operands)
    is_comparison = function in (Function.LESS, Function.LESS_EQUAL, Function.EQUAL)
    return _element_wise(function, operands, dtype, BOOL if is_comparison else dtype)


def equal(left: Operand, right: Operand) -> Tensor:
    return apply(Function.EQUAL, left, right)


def where(condition: Tensor, yes: Operand, no: Operand, dtype: DType | None = None) -> Tensor:
    """Both are computed. `dtype` is needed if neither is a tensor."""
    dtype = common_type((yes, no)) if dtype is None else dtype
    return _element_wise(Function.WHERE, (condition, yes, no), dtype, dtype)


def choose(comparison: Function, left: Operand, right: Operand, yes: Operand, no: Operand) -> Tensor:
    """`yes` where the comparison of left with right holds, else `no`."""
    return where(apply(comparison, left, right), yes, no, common_type((left, right, yes, no)))
