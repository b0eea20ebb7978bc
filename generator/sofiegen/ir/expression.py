"""The value of one element: loads, coordinates and literals, combined by element-wise functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import ClassVar

from sofiegen.ir.dtypes import FLOAT32, INT64, DType, Number
from sofiegen.ir.index import Index
from sofiegen.ir.size import Size
from sofiegen.ir.user_code import Formula


class Function(StrEnum):
    """All that a back end must provide for element-wise work. Floats keep a NaN operand, and integers wrap round."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    """Integers round towards zero, and a divisor of 0 throws."""
    FMOD = auto()
    """The remainder of DIVIDE."""
    POW = auto()
    NEGATE = auto()
    ABS = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    RELU = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    WHERE = auto()
    CAST = auto()
    """A float that no integer of the type can hold gives the nearest one, and NaN gives 0."""
    BIT_CAST = auto()

    # For integers and, the first four, for bool.
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_NOT = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()

    # For floats.
    COPY_SIGN = auto()
    FLOOR = auto()
    ROUND = auto()
    ROUND_TO_FLOAT16 = auto()
    ROUND_TO_BFLOAT16 = auto()
    SQRT = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SIGMOID = auto()
    ERF = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()


class Expression:
    """One of the classes below, or a Load or a Lookup, which are in tensor.py with what they read."""

    @property
    def dtype(self) -> DType:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Literal(Expression):
    value: Number
    dtype: DType = FLOAT32


@dataclass(frozen=True)
class Coordinate(Expression):
    """The value of an index. One without axes is a size."""

    index: Index
    dtype: ClassVar[DType] = INT64


@dataclass(frozen=True)
class Product(Expression):
    """In an epilogue, the element of the product, convolution or reduction itself."""

    dtype: DType = FLOAT32


@dataclass(frozen=True, eq=False)
class Apply(Expression):
    """Compared by identity: an expression is a graph, and a shared part is computed once."""

    function: Function | Formula
    operands: tuple[Expression, ...]
    dtype: DType = FLOAT32


@dataclass(frozen=True, eq=False)
class Checked(Expression):
    """Its one operand as a position along an axis. A negative one counts from the end, and one outside throws."""

    operands: tuple[Expression, ...]
    extent: Size
    place: str
    dtype: ClassVar[DType] = INT64


def operands_of(expression: Expression) -> tuple[Expression, ...]:
    return getattr(expression, "operands", ())


def parts(expression: Expression, is_leaf: Callable[[Expression], bool] = lambda _: False) -> list[Expression]:
    """Every distinct part, operands before their users."""
    if not operands_of(expression):
        return [expression]
    found: dict[Expression, None] = {}

    def visit(part: Expression) -> None:
        if part not in found:
            for operand in () if is_leaf(part) else operands_of(part):
                visit(operand)
            found[part] = None

    visit(expression)
    return list(found)
