"""Prints an element-wise expression as C++ over the runtime's vector type."""

from collections import Counter
from collections.abc import Callable

from sofiegen.backends.cpp import number
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Load, Product, parts

_INFIX = {Function.ADD: "+", Function.SUBTRACT: "-", Function.MULTIPLY: "*", Function.DIVIDE: "/"}
_LONGEST_INLINE = 72


def print_expression(expression: Expression, print_load: Callable[[Load], str]) -> tuple[list[str], str]:
    """Statements that name the shared and the long parts, and the value. The cursor is `at`, the product `sum`."""
    ordered = parts(expression)
    uses = Counter(operand for part in ordered if isinstance(part, Apply) for operand in part.operands)
    statements: list[str] = []
    text: dict[Expression, str] = {}
    needs_parentheses: set[Expression] = set()

    def as_operand(part: Expression) -> str:
        return f"({text[part]})" if part in needs_parentheses else text[part]

    for part in ordered:
        match part:
            case Product():
                text[part] = "sum"
                continue
            case Literal(value):
                text[part] = f"at.splat({number(value)})"
            case Load():
                text[part] = print_load(part)
            case Apply(Function.NEGATE, (operand,)):
                text[part] = f"-{as_operand(operand)}"
                needs_parentheses.add(part)
            case Apply(function, (left, right)) if function in _INFIX:
                text[part] = f"{as_operand(left)} {_INFIX[function]} {as_operand(right)}"
                needs_parentheses.add(part)
            case Apply(function, operands):
                text[part] = f"rt::{function}({', '.join(text[operand] for operand in operands)})"
        if uses[part] > 1 or (uses[part] and len(text[part]) > _LONGEST_INLINE):
            statements.append(f"const auto v{len(statements)} = {text[part]};")
            text[part] = f"v{len(statements) - 1}"
            needs_parentheses.discard(part)
    return statements, text[expression]
