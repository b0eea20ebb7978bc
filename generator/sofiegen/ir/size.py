"""Sizes: plain integers, or polynomials in sizes that only a call knows.

Besides symbols, a polynomial's factors may be quotients, excesses and choices. No factor is ever negative.
This is the only module that sees sympy. It is imported with the first symbol, so a model
with fixed shapes does not wait for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias, cast

from sofiegen.errors import ModelError
from sofiegen.limits import LONGEST_FORMULA

MOST_ELEMENTS = 2**46
"""In one tensor, and so along one axis. The runtime has the same limit for dynamic sizes."""

_TYPICAL_SIZE, _TYPICAL_BATCH = 37, 2
_MOST_FACTORS_TRIED = 5
_ORDINARY_LENGTH = 40

# Passes repeat the same few sums of strides many times, and sympy is slow over each.
_remembered = lru_cache(maxsize=2**14)


@dataclass(frozen=True)
class Symbolic:
    """A size that depends on the call. It is kept expanded, so equal polynomials compare equal."""

    expression: Any

    def __add__(self, other: Size) -> Size:
        return _sum(self, other) if isinstance(other, int | Symbolic) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        return _product(self, other) if isinstance(other, int | Symbolic) else NotImplemented

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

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
    if expanded.is_Integer:
        return int(expanded)
    # Each node of a chain may multiply the length.
    if _length(expanded) > LONGEST_FORMULA:
        raise ModelError(
            f"the formula of a dynamic size has more than {LONGEST_FORMULA:,} numbers and names, which is the limit. "
            "Fix the sizes behind it with --dim."
        )
    return Symbolic(expanded)


def overlength(size: Size) -> int:
    """By how much its formula is longer than an ordinary one."""
    return max(_length(size.expression) - _ORDINARY_LENGTH, 0) if isinstance(size, Symbolic) else 0


@_remembered
def _length(expression: Any) -> int:
    """The numbers and names that `render` gives, roughly. It prints an excess's arguments twice."""
    if not expression.args:
        return 1
    lengths = list(map(_length, expression.args))
    if expression.is_Pow:
        return lengths[0] * int(expression.exp)
    return sum(lengths) * (2 if expression.is_Function and expression.name == "excess" else 1)


@_remembered
def _sum(first: Symbolic, second: Size) -> Size:
    return _wrap(first.expression + _unwrap(second))


@_remembered
def _product(first: Symbolic, second: Size) -> Size:
    return _wrap(first.expression * _unwrap(second))


def _factor(function: str, *arguments: Size) -> Symbolic:
    import sympy

    return Symbolic(sympy.Function(function, integer=True)(*map(_unwrap, arguments)))


def symbol(name: str, *, batch: bool = False) -> Symbolic:
    """A batch is often a single event, so no kernel should count on its length. That is only a hint."""
    import sympy

    return Symbolic(sympy.Symbol(name, integer=True, nonnegative=True, batch=batch))


def is_batch(size: Size) -> bool:
    return isinstance(size, Symbolic) and size.expression.is_Symbol and size.expression.assumptions0["batch"]


@_remembered
def symbols_in(size: Size) -> frozenset[Symbolic]:
    return frozenset(map(Symbolic, size.expression.free_symbols)) if isinstance(size, Symbolic) else frozenset()


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


@_remembered
def _by_sign(size: Size) -> tuple[Size, Size]:
    """Two sizes without a negative term, whose difference this is."""
    if isinstance(size, int):
        return max(size, 0), max(-size, 0)
    terms = size.expression.as_ordered_terms()
    positive: Size = sum(_wrap(term) for term in terms if term.as_coeff_Mul()[0] > 0)
    return positive, positive - size


@_remembered
def never_negative(size: Size) -> bool:
    """Whether that is plain from the signs of its terms, with each factor at either of its extremes.

    An excess is the larger of 0 and a difference, and a quotient lies between 0 and its dividend.
    """
    if isinstance(size, int) or _by_sign(size)[1] == 0:
        return _by_sign(size)[1] == 0
    if _outweighs_rounding(size):
        return True
    import sympy

    factors = sorted(size.expression.atoms(sympy.Function), key=str)
    for factor in factors if len(factors) <= _MOST_FACTORS_TRIED else ():
        if (weight := _wrap(size.expression.coeff(factor))) != 0:
            first, second = map(_wrap, factor.args)
            rest = size - weight * Symbolic(factor)
            if factor.name == "unless_one":
                return never_negative(weight) and never_negative(rest)
            extremes: dict[str, Size] = {"excess": first - second, "quotient": first, "differ": 1}
            other = rest + weight * extremes[factor.name]
            if never_negative(weight):
                return never_negative(rest) or (factor.name == "excess" and never_negative(other))
            return never_negative(rest) and never_negative(other)
    return False


def _outweighs_rounding(size: Symbolic) -> bool:
    """Whether it stays above -1 with each quotient as a fraction that rounding has changed for the worst."""
    total: Any = 0
    for term in _terms(size):
        weight, factor = term.as_coeff_Mul()
        if factor.is_Function and factor.name == "quotient" and factor.args[1].is_Integer:
            dividend, divisor = factor.args
            total += weight * (dividend - (divisor - 1 if weight > 0 else 0)) / divisor
        else:
            total += term
    number, rest = total.expand().as_coeff_add()
    return bool(number > -1) and all(term.as_coeff_Mul()[0] > 0 for term in rest)


def excess(size: Size) -> Size:
    """The size, or 0 if it is negative."""
    return size if never_negative(size) else 0 if never_negative(-size) else _factor("excess", *_by_sign(size))


def cropped(size: Size) -> Size:
    """As `excess`, but a crop of a crop becomes one crop. Less can be proved about how the two then compare."""
    match _shifted("excess", size):
        case first, second, shift if shift < 0:
            return excess(first - second + shift)
    return excess(size)


def _shifted(function: str, size: Size) -> tuple[Size, Size, int] | None:
    """The arguments and the number, if the size is one such factor plus a number."""
    if isinstance(size, int):
        return None
    shift, rest = size.expression.as_coeff_Add()
    if not _is_factor(function, rest):
        return None
    return _wrap(rest.args[0]), _wrap(rest.args[1]), int(shift)


def larger(first: Size, second: Size) -> Size:
    return first if never_negative(first - second) else first + excess(second - first)


def smaller(first: Size, second: Size) -> Size:
    return second if never_negative(first - second) else first - excess(first - second)


@_remembered
def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """dividend / divisor, if that is whole for every value of the symbols."""
    if divisor == 0:
        return None
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if dividend % divisor == 0 else None
    numerator, denominator = (_unwrap(dividend) / _unwrap(divisor)).cancel().as_numer_denom()
    return _wrap(numerator) if denominator == 1 else None


def floor_quotient(dividend: Size, divisor: Size) -> Size:
    """dividend / divisor rounded down, and 0 if the divisor turns out to be 0. Neither may be negative at the call."""
    exact = exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    if divisor == 0:
        return 0
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    match _shifted("quotient", dividend), divisor:
        # A chain of strided layers divides once.
        case (inner, int(earlier), shift), int(later) if earlier * max(later, abs(shift)) <= MOST_ELEMENTS:
            return floor_quotient(inner + shift * earlier, earlier * later)
    return _factor("quotient", dividend, divisor)


def ceil_quotient(dividend: Size, divisor: int) -> Size:
    exact = exact_quotient(dividend, divisor)
    return floor_quotient(dividend + (divisor - 1), divisor) if exact is None else exact


def modulo(size: Symbolic, period: int) -> Size:
    """Between 0 and a positive period, whatever the size's sign."""
    terms = [(weight, factor) for weight, factor in (term.as_coeff_Mul() for term in _terms(size)) if weight % period]
    if all(weight < 0 for weight, _ in terms):  # In this form, padding by it gives a plain multiple.
        opposite = sum(_wrap(-weight % period * factor) for weight, factor in terms)
        return period * ceil_quotient(opposite, period) - opposite
    congruent = sum(_wrap(weight % period * factor) for weight, factor in terms)
    return congruent - period * floor_quotient(congruent, period)


def differ(first: Size, second: Size) -> Size:
    """1 if they differ, and 0 if not."""
    gap = first - second
    return int(gap != 0) if isinstance(gap, int) else _factor("differ", first, second)


def has_switch(size: Size) -> bool:
    """Whether `differ` is among its factors, which turns a stride off."""
    return isinstance(size, Symbolic) and bool(size.expression.find(lambda part: _is_factor("differ", part)))


def can_be_one(size: Size) -> bool:
    if isinstance(size, int):
        return size == 1
    return size.expression.primitive()[0] == 1 and not never_negative(size - 2)


def first_not_one(sizes: Iterable[Size]) -> Size:
    """What sizes that broadcast come to. They are put in a fixed order, so that the same ones give the same formula."""
    *earlier, result = sorted({each for size in sizes for each in alternatives(size)}, key=str)
    for size in reversed(earlier):
        result = _unless_one(size, result)
    return result


def alternatives(size: Size) -> set[Size]:
    """The sizes of which this is the first that is not 1. For most, that is just itself."""
    if isinstance(size, Symbolic) and _is_factor("unless_one", size.expression):
        return {each for argument in size.expression.args for each in alternatives(_wrap(argument))}
    return {size}


def _unless_one(first: Size, second: Size) -> Size:
    return second if first == 1 else _factor("unless_one", first, second) if can_be_one(first) else first


def _is_factor(function: str, expression: Any) -> bool:
    return bool(expression.is_Function and expression.name == function)


_FACTORS: dict[str, Callable[[Size, Size], Size]] = {
    "excess": lambda first, second: excess(first - second),
    "quotient": floor_quotient,
    "differ": differ,
    "unless_one": _unless_one,
}


def is_zero_given(size: Size, zeros: Iterable[Size]) -> bool:
    """Whether it is a combination of sizes that are 0. A factor common to all their terms, as a batch is, cancels."""

    def reduced(expression: Any) -> Any:
        for term, row in rows:
            expression = (expression - expression.as_coefficients_dict()[term] * row).expand()
        return expression

    rows: list[tuple[Any, Any]] = []
    for zero in zeros:
        if isinstance(zero, Symbolic) and (row := reduced(_without_common_factor(zero.expression))) != 0:
            term, weight = next(iter(row.as_coefficients_dict().items()))
            rows.append((term, row / weight))
    return reduced(_without_common_factor(size.expression)) == 0 if isinstance(size, Symbolic) else size == 0


def _without_common_factor(expression: Any) -> Any:
    import sympy

    return next((each for each in sympy.Mul.make_args(sympy.gcd_terms(expression)) if each.is_Add), expression)


def at_zero(size: Size, zero: Symbolic) -> Size:
    """The size when one of its symbols is 0."""
    if isinstance(size, int) or zero not in symbols_in(size):
        return size
    expression = size.expression
    if expression.is_Symbol:
        return 0
    parts = [at_zero(_wrap(argument), zero) for argument in expression.args]
    if expression.is_Add or expression.is_Mul:
        return sum(parts) if expression.is_Add else product(parts)
    first, second = parts
    if expression.is_Pow:
        return product([first] * int(expression.exp))
    return _FACTORS[expression.name](first, second)


@_remembered
def estimate(size: Size) -> int:
    """The size in a typical call, for choices that change the speed and never the result."""
    return _estimate(size.expression) if isinstance(size, Symbolic) else size


def _estimate(expression: Any) -> int:
    if expression.is_Symbol:
        return _TYPICAL_BATCH if is_batch(Symbolic(expression)) else _TYPICAL_SIZE
    if expression.is_Integer:
        return int(expression)
    arguments = list(map(_estimate, expression.args))
    if expression.is_Add or expression.is_Mul:
        return sum(arguments) if expression.is_Add else math.prod(arguments)
    first, second = arguments
    if expression.is_Pow:
        return int(first**second)
    if expression.name == "differ":
        return 1
    return max(cast(int, _FACTORS[expression.name](first, second)), 1)


def value_of(size: Size, values: Mapping[Size, int]) -> int:
    """In a call that gives the symbols these values."""
    return _value(size.expression, values) if isinstance(size, Symbolic) else size


def _value(expression: Any, values: Mapping[Size, int]) -> int:
    if expression.is_Symbol:
        return values[Symbolic(expression)]
    if expression.is_Integer:
        return int(expression)
    arguments = [_value(argument, values) for argument in expression.args]
    if expression.is_Add or expression.is_Mul:
        return sum(arguments) if expression.is_Add else math.prod(arguments)
    first, second = arguments
    return int(first**second) if expression.is_Pow else cast(int, _FACTORS[expression.name](first, second))


def render(size: Size, name_of: Callable[[str], str]) -> str:
    """The size as a formula, which is also C++ for unsigned integers and for doubles. Terms are in a fixed order."""
    if isinstance(size, int):
        return str(size)
    positive, negative = (_terms(part) for part in _by_sign(size))
    added = " + ".join(_render_term(term, name_of) for term in positive)
    return " - ".join([added or "0", *(_render_term(term, name_of) for term in negative)])


@_remembered
def _terms(size: Size) -> list[Any]:
    return size.expression.as_ordered_terms() if isinstance(size, Symbolic) else [size] * (size != 0)


def _render_term(term: Any, name_of: Callable[[str], str]) -> str:
    if isinstance(term, int) or term.is_Integer:
        return str(term)
    if term.is_Symbol:
        return name_of(term.name)
    if term.is_Mul:
        return " * ".join(_render_term(factor, name_of) for factor in term.as_ordered_factors())
    if term.is_Pow:
        return " * ".join([_render_term(term.base, name_of)] * int(term.exp))
    first, second = (render(_wrap(argument), name_of) for argument in term.args)
    if term.name == "excess":
        return f"({first} > {second} ? {first} - ({second}) : 0)"
    if term.name == "differ":
        return f"std::size_t{{{first} != {second}}}"
    if term.name == "unless_one":
        return f"({first} == 1 ? {second} : {first})"
    if term.args[1].is_Integer:
        return f"(({first}) / {second})"
    return f"({second} > 0 ? ({first}) / ({second}) : 0)"


def is_static(shape: Iterable[Size]) -> bool:
    return all(isinstance(size, int) for size in shape)


def show(shape: Iterable[Size]) -> str:
    return f"[{', '.join(map(str, shape))}]"
