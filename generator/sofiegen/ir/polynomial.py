"""Polynomials with integer weights, as nested tuples. Equal ones are equal tuples. size.py gives them a meaning."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple, TypeAlias


class Factor(NamedTuple):
    """A symbol, or a function of two polynomials that arithmetic does not look into."""

    function: str = ""
    arguments: tuple[Polynomial, ...] = ()
    name: str = ""
    is_batch: bool = False


Monomial: TypeAlias = tuple[Factor, ...]
"""A product, in sorted order. A power repeats its factor."""
Term: TypeAlias = tuple[Monomial, int]
Polynomial: TypeAlias = tuple[Term, ...]
"""A sum in the order in which it is written, as in N * N + N * T + N + 1. No weight is 0."""

_LAST = Factor("~")


def collected(terms: Iterable[Term]) -> Polynomial:
    weights: dict[Monomial, int] = {}
    for monomial, weight in terms:
        weights[monomial] = weights.get(monomial, 0) + weight
    return tuple(sorted((term for term in weights.items() if term[1]), key=lambda term: (*term[0], _LAST)))


def scaled(polynomial: Polynomial, scale: int) -> Polynomial:
    return tuple((monomial, weight * scale) for monomial, weight in polynomial if scale)


def multiplied(first: Polynomial, second: Polynomial) -> Polynomial:
    return collected((tuple(sorted(left + right)), a * b) for left, a in first for right, b in second)


def divided(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """By long division. None if anything remains."""
    leading, leading_weight = divisor[0]
    quotient: list[Term] = []
    while dividend:
        monomial, weight = dividend[0]
        rest = _without(monomial, Counter(leading))
        if weight % leading_weight or len(rest) + len(leading) != len(monomial):
            return None
        quotient.append((rest, weight // leading_weight))
        dividend = collected(dividend + multiplied(divisor, ((rest, -weight // leading_weight),)))
    return tuple(quotient)


def _without(monomial: Monomial, factors: Counter[Factor]) -> Monomial:
    return tuple((Counter(monomial) - factors).elements())


def content(polynomial: Polynomial) -> int:
    return math.gcd(*(weight for _, weight in polynomial))


def is_combination(polynomial: Polynomial, others: Iterable[Polynomial]) -> bool:
    """Whether it is a sum of fractions of the others, once each has lost the factors common to its terms."""
    rows: list[Polynomial] = []

    def reduced(row: Polynomial) -> Polynomial:
        if len(row) > 1:
            common = reduce(Counter.__and__, (Counter(monomial) for monomial, _ in row))
            row = tuple((_without(monomial, common), weight) for monomial, weight in row)
        for earlier in rows:
            pivot, weight = earlier[0]
            if own := dict(row).get(pivot):
                row = collected(scaled(row, weight) + scaled(earlier, -own))
        common_weight = content(row)
        return tuple((monomial, weight // common_weight) for monomial, weight in row)

    for other in others:
        if row := reduced(other):
            rows.append(row)
    return not reduced(polynomial)
