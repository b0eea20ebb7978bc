"""Sizes: plain integers, or polynomials in sizes that are given at the call.

This is the only module that sees sympy. It is imported with the first symbol, so a model
with fixed shapes does not wait for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Symbolic:
    """A size that depends on the call. It is kept expanded, so equal polynomials compare equal."""

    expression: Any

    def __add__(self, other: Size) -> Size:
        return _wrap(self.expression + _unwrap(other))

    def __sub__(self, other: Size) -> Size:
        return _wrap(self.expression - _unwrap(other))

    def __rsub__(self, other: int) -> Size:
        return _wrap(other - self.expression)

    def __mul__(self, other: Size) -> Size:
        return _wrap(self.expression * _unwrap(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __str__(self) -> str:
        return render(self, lambda name: name)


Size: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Size, ...]


def _unwrap(size: Size) -> Any:
    return size.expression if isinstance(size, Symbolic) else size


def _wrap(expression: Any) -> Size:
    expanded = expression.expand()
    return int(expanded) if expanded.is_Integer else Symbolic(expanded)


def symbol(name: str) -> Symbolic:
    import sympy

    return Symbolic(sympy.Symbol(name, integer=True, nonnegative=True))


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """dividend / divisor, if that is whole for every value of the symbols."""
    if divisor == 0:
        return None
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if dividend % divisor == 0 else None
    numerator, denominator = (_unwrap(dividend) / _unwrap(divisor)).cancel().as_numer_denom()
    return _wrap(numerator) if denominator == 1 else None


def floor_quotient(dividend: Size, divisor: Size) -> Size:
    """dividend / divisor rounded down, and 0 if the divisor turns out to be 0."""
    exact = exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0
    import sympy

    return Symbolic(sympy.Function("quotient", integer=True)(_unwrap(dividend), _unwrap(divisor)))


def render(size: Size, name_of: Callable[[str], str]) -> str:
    """The size as a formula, which is also C++. Terms are in a fixed order."""
    return _render(size.expression, name_of) if isinstance(size, Symbolic) else str(size)


def _render(expression: Any, name_of: Callable[[str], str]) -> str:
    if expression.is_Integer:
        return str(expression)
    if expression.is_Symbol:
        return name_of(expression.name)
    if expression.is_Add:
        return " + ".join(_render(term, name_of) for term in expression.as_ordered_terms())
    if expression.is_Mul:
        return " * ".join(_render(factor, name_of) for factor in expression.as_ordered_factors())
    if expression.is_Pow:
        return " * ".join([_render(expression.base, name_of)] * int(expression.exp))
    dividend, divisor = (_render(argument, name_of) for argument in expression.args)
    if expression.args[1].is_Integer:
        return f"(({dividend}) / {divisor})"
    return f"({divisor} > 0 ? ({dividend}) / ({divisor}) : 0)"


def is_static(shape: Iterable[Size]) -> bool:
    return all(isinstance(size, int) for size in shape)


def show(shape: Iterable[Size]) -> str:
    return f"[{', '.join(map(str, shape))}]"
