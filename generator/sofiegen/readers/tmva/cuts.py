"""Parses a category's cut into nodes that give 1 or 0.

ROOT evaluates a cut in double precision. Only what float32 decides identically is accepted:

    cut        = all ("||" all)*
    all        = comparison ("&&" comparison)*
    comparison = term [("<" | "<=" | ">" | ">=" | "==" | "!=") term]
    term       = number | variable | ("-" | "+" | "!") term | [abs] "(" cut ")"
"""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import at_most

Term: TypeAlias = str | float
"""A tensor, or a constant in double precision."""

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"{_NUMBER}|[A-Za-z_](?:[\w.]|::)*|[<>=!]=|&&|\|\||\S")
_ABS = ("abs", "fabs", "TMath::Abs", "std::abs")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MOST_TOKENS = 400
_DEEPEST = 40


def add_cut(builder: Builder, cut: str, x: str, names: Sequence[str]) -> str:
    """[N, 1], for the columns of x that have these names."""
    return _Parser(builder, cut, x, names).parse()


class _Parser:
    def __init__(self, builder: Builder, cut: str, x: str, names: Sequence[str]) -> None:
        self._builder, self._cut, self._x, self._names = builder, cut, x, names
        self._tokens: list[str] = _TOKEN.findall(cut)[::-1]
        self._truths: set[Term] = set()
        self._depth = 0

    def parse(self) -> str:
        if len(self._tokens) > _MOST_TOKENS:
            raise self._refusal("it is too long")
        value = self._any()
        if self._tokens:
            raise self._unexpected()
        return value if isinstance(value, str) and value in self._truths else self._compare(value, ">", 0.5)

    def _any(self) -> Term:
        value = self._all()
        while self._take("||"):
            value = self._truth_node("Max", self._truth(value), self._truth(self._all()))
        return value

    def _all(self) -> Term:
        value = self._comparison()
        while self._take("&&"):
            value = self._truth_node("Min", self._truth(value), self._truth(self._comparison()))
        return value

    def _comparison(self) -> Term:
        is_negated = self._tokens[-1:] == ["!"]
        left = self._term()
        if not (relation := self._take(*_COMPARISONS)):
            return left
        if is_negated:
            raise self._refusal("`!` before a comparison needs brackets")
        return self._compare(left, relation, self._term())

    def _term(self) -> Term:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self._refusal("it is nested too deeply")
        value: Term
        if self._take("-"):
            value = self._term()
            value = self._builder.node("Neg", value) if isinstance(value, str) else -value
        elif self._take("+"):
            value = self._term()
        elif self._take("!"):
            value = self._compare(self._term(), "==", 0.0)
        elif self._take(*_ABS):
            value = self._bracketed()
            value = self._builder.node("Abs", value) if isinstance(value, str) else abs(value)
        elif self._tokens and re.fullmatch(_NUMBER, self._tokens[-1]):
            value = float(self._tokens.pop())
        elif name := self._take(*self._names):
            value = self._builder.node("Columns", self._x, indices=[self._names.index(name)])
        else:
            value = self._bracketed()
        self._depth -= 1
        return value

    def _bracketed(self) -> Term:
        if not self._take("("):
            raise self._unexpected()
        value = self._any()
        if not self._take(")"):
            raise self._unexpected()
        return value

    def _compare(self, a: Term, relation: str, b: Term) -> str:
        if isinstance(a, float) and isinstance(b, float):
            raise self._refusal("a part of it uses no variable")
        if relation in (">", ">="):
            a, relation, b = b, relation.replace(">", "<"), a
        if relation == "<=":
            return self._truth_node("Max", self._compare(a, "<", b), self._compare(a, "==", b))
        if relation == "<":
            # Rounding a constant away from the values that pass lets exactly the same floats pass.
            low = a if isinstance(a, str) else float(at_most(a))
            high = b if isinstance(b, str) else -float(at_most(-b))
            return self._truth_node("IfLess", low, high, 1, 0)
        # No float equals a constant that lies between two of them, just as none equals NaN.
        a, b = (term if isinstance(term, str) or float(at_most(term)) == term else np.nan for term in (a, b))
        return self._truth_node("IfEqual", a, b, *((1, 0) if relation == "==" else (0, 1)))

    def _truth(self, value: Term) -> Term:
        return value if isinstance(value, str) and value in self._truths else self._compare(value, "!=", 0.0)

    def _truth_node(self, op_type: str, *inputs: Term) -> str:
        output = self._builder.node(op_type, *inputs, name="passes")
        self._truths.add(output)
        return output

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""

    def _unexpected(self) -> ModelError:
        if not self._tokens:
            return self._refusal("it ends too early")
        return self._refusal(f"{self._tokens[-1][:40]!r} is not a variable, a spectator or an operator that fits there")

    def _refusal(self, cause: str) -> ModelError:
        return ModelError(
            f"the cut {self._cut[:100]!r} is not supported: {cause}. A cut may compare variables, spectators, their "
            "abs and numbers, joined by &&, || and !. Compute anything else beforehand, as a spectator."
        )
