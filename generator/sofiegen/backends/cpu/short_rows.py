"""Splits a dear expression over short rows, so that its dear part can work on the rows laid end to end."""

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Expression, Function, Product, parts
from sofiegen.ir.rewriting import axes_of, is_plain, rewrite
from sofiegen.ir.size import Size

_WIDEST = 10
_DEAR = {Function.EXP, Function.EXPM1, Function.LOG, Function.LOG1P, Function.SIGMOID, Function.ERF, Function.TANH}


def split_for_short_rows(body: Expression, columns: Size) -> tuple[Expression, Expression] | None:
    """A cheap part through which all that varies is read, and the body as a function of it, which is the Product."""
    if not (isinstance(columns, int) and 0 < columns <= _WIDEST and is_plain(body) and _is_dear(body)):
        return None
    for part in reversed(parts(body)):
        if part.dtype == FLOAT32 and not _is_dear(part) and not axes_of(function := _function_of(part, body)):
            return part, function
    return None


def _function_of(operand: Expression, body: Expression) -> Expression:
    return rewrite(body, lambda part: Product() if part == operand else None)


def _is_dear(expression: Expression) -> bool:
    return any(isinstance(part, Apply) and part.function in _DEAR for part in parts(expression))
