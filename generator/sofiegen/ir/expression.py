"""The value of one element: loads and literals, combined by element-wise functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from sofiegen.ir.index import Index, Position, flatten

if TYPE_CHECKING:
    from sofiegen.ir.tensor import Tensor


class Function(StrEnum):
    """All that a back end must provide for element-wise work. Each one keeps a NaN operand."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    NEGATE = auto()
    ABS = auto()
    COPY_SIGN = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    RELU = auto()
    FLOOR = auto()
    ROUND = auto()
    FMOD = auto()
    POW = auto()
    SQRT = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    TANH = auto()
    SIGMOID = auto()
    ERF = auto()
    LESS = auto()
    EQUAL = auto()
    WHERE = auto()


@dataclass(frozen=True)
class Load:
    tensor: Tensor
    position: Position

    @cached_property
    def offset(self) -> Index:
        return flatten(self.position, self.tensor.shape)

    def substitute(self, replacements: Mapping[int, Index]) -> Load:
        return Load(self.tensor, tuple(index.substitute(replacements) for index in self.position))


@dataclass(frozen=True, eq=False)
class Literal:
    value: float


@dataclass(frozen=True)
class Product:
    """In an epilogue, the element of the matrix product itself."""


@dataclass(frozen=True, eq=False)
class Apply:
    """Compared by identity: an expression is a graph, and a shared part is computed once."""

    function: Function
    operands: tuple[Expression, ...]


Expression: TypeAlias = Load | Literal | Product | Apply


def parts(expression: Expression) -> list[Expression]:
    """Every distinct part, operands before their users."""
    found: dict[Expression, None] = {}

    def visit(part: Expression) -> None:
        if part not in found:
            for operand in part.operands if isinstance(part, Apply) else ():
                visit(operand)
            found[part] = None

    visit(expression)
    return list(found)


def loads(expression: Expression) -> list[Load]:
    return [part for part in parts(expression) if isinstance(part, Load)]


def rewrite(expression: Expression, replace: Callable[[Expression], Expression | None]) -> Expression:
    """Swap each part for what `replace` gives, unless that is None. Shared parts stay shared."""
    rewritten: dict[Expression, Expression] = {}
    for part in parts(expression):
        result = replace(part)
        if result is None and isinstance(part, Apply):
            result = Apply(part.function, tuple(rewritten[operand] for operand in part.operands))
        rewritten[part] = result or part
    return rewritten[expression]


def replace_loads(expression: Expression, replace: Callable[[Load], Expression]) -> Expression:
    return rewrite(expression, lambda part: replace(part) if isinstance(part, Load) else None)
