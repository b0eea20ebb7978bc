"""Finds the start of an epilogue that a layer's kernel does itself: one bias, then a ReLU.

Nothing is folded into the weights, and no two constants are joined. The graph may take an exact difference of large
values first, which either would round away.
"""

from dataclasses import dataclass

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Product, parts
from sofiegen.ir.index import along
from sofiegen.ir.rewriting import rewrite, substitute
from sofiegen.ir.size import is_static
from sofiegen.ir.tensor import Load, Map, Tensor
from sofiegen.passes.order_operands import runs_forwards


@dataclass(frozen=True)
class Absorbed:
    """The epilogue is `rest` of the optional ReLU of sum + bias. Outputs lie along the bias's axis 0."""

    bias: Load | None
    relu: bool
    rest: Expression


def absorb(epilogue: Expression, column: int | None, outputs: int, *, bias_only: bool = False) -> Absorbed:
    bias = None
    if (user := _only_user(epilogue)) and (term := _added_constant(user, column)):
        bias = _stored(term if column is None else substitute(term, {column: along(0, outputs)}), outputs)
        epilogue = _without(epilogue, user)
    if not bias_only and (user := _only_user(epilogue)) and user.function == Function.RELU:
        return Absorbed(bias, True, _without(epilogue, user))
    return Absorbed(bias, False, epilogue)


def _only_user(epilogue: Expression) -> Apply | None:
    users = [part for part in parts(epilogue) if isinstance(part, Apply) for x in part.operands if x == Product()]
    return users[0] if len(users) == 1 else None


def _added_constant(user: Apply, column: int | None) -> Expression | None:
    match user:
        case Apply(Function.ADD, (Product(), term) | (term, Product())) if _is_constant_by_column(term, column):
            return term
        case Apply(Function.SUBTRACT, (Product(), term)) if _is_constant_by_column(term, column):
            return Apply(Function.NEGATE, (term,))
    return None


def _without(epilogue: Expression, user: Apply) -> Expression:
    return rewrite(epilogue, lambda part: Product() if part is user else None)


def _is_constant_by_column(value: Expression, column: int | None) -> bool:
    if isinstance(value, Load):
        return value.tensor.is_constant and value.offset.axes <= {column} and is_static([value.offset.start])
    return isinstance(value, Literal)


def _stored(bias: Expression, outputs: int) -> Load:
    if isinstance(bias, Load) and runs_forwards(bias):
        return bias
    return Tensor((outputs,), FLOAT32, Map(bias), name="bias").at()
