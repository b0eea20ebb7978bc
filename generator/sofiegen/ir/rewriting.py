"""Questions about expressions, and changed copies of expressions and primitives."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Checked, Coordinate, Expression, Function, Literal, Product, parts
from sofiegen.ir.index import Index
from sofiegen.ir.tensor import Load, Lookup, Primitive, indices


def axes_of(expression: Expression) -> set[int]:
    """The axes along which the value may change."""
    return {axis for index in indices(expression) for axis in index.axes}


def is_plain(expression: Expression) -> bool:
    """Whether it is only float32 arithmetic and comparisons on loads, which every kernel can take in."""
    return expression.dtype == FLOAT32 and all(
        all(operand.dtype == FLOAT32 for operand in part.operands[part.function == Function.WHERE :])
        if isinstance(part, Apply)
        else isinstance(part, Load | Literal | Product) and part.dtype == FLOAT32
        for part in parts(expression)
    )


def rewrite(expression: Expression, change: Callable[[Expression], Expression | None]) -> Expression:
    """Swap each part for what `change` gives, unless that is None. A lookup's load must stay a load."""
    rewritten: dict[Expression, Expression] = {}
    for part in parts(expression):
        result = change(part)
        if result is None and isinstance(part, Apply | Checked | Lookup):
            result = replace(part, operands=tuple(rewritten[operand] for operand in part.operands))
            if isinstance(result, Lookup) and isinstance(load := change(result.load), Load):
                result = replace(result, load=load)
        rewritten[part] = result or part
    return rewritten[expression]


def replace_loads(expression: Expression, change: Callable[[Load], Expression]) -> Expression:
    return rewrite(expression, lambda part: change(part) if isinstance(part, Load) else None)


def substitute(expression: Expression, replacements: Mapping[int, Index]) -> Expression:
    """The expression with some of its axes replaced by indices."""

    def moved(part: Expression) -> Expression | None:
        if isinstance(part, Coordinate):
            return Coordinate(part.index.substitute(replacements))
        return part.substitute(replacements) if isinstance(part, Load) else None

    return rewrite(expression, moved)


def with_expressions(primitive: Primitive, change: Callable[[Expression], Expression]) -> Primitive:
    """The primitive with every expression changed. Where only a load may stand, `change` must give one."""
    changed: dict[str, Any] = {
        name: tuple(map(change, value)) if isinstance(value, tuple) else change(value)
        for name, value in primitive.expression_fields.items()
    }
    return replace(primitive, **changed) if changed else primitive


def with_loads(primitive: Primitive, change: Callable[[Load], Expression]) -> Primitive:
    return with_expressions(primitive, lambda expression: replace_loads(expression, change))
