"""Finds the start of an epilogue that a layer can take into its weights: a bias, a batch normalisation, a ReLU."""

from dataclasses import dataclass

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Load, Product, parts, rewrite, substitute
from sofiegen.ir.index import along
from sofiegen.ir.primitives import Map
from sofiegen.ir.size import is_static
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.order_operands import runs_forwards


@dataclass(frozen=True)
class Absorbed:
    """The epilogue is `rest` of the optional ReLU of sum * scale + bias. Outputs lie along axis 0 of both."""

    scale: Load | None
    bias: Load | None
    relu: bool
    rest: Expression


def absorb(epilogue: Expression, column: int | None, outputs: int, *, bias_only: bool = False) -> Absorbed:
    scale: Expression | None = None
    bias: Expression | None = None
    relu = False
    while not relu and not (bias_only and bias) and (user := _only_user(epilogue)):
        other = next((operand for operand in user.operands if operand != Product()), None)
        term = substitute(other, {column: along(0, outputs)}) if other and column is not None else other
        if user.function == Function.RELU and not bias_only:
            relu = True
        elif not (term and _is_constant_by_column(other, column)):
            break
        elif user.function == Function.ADD:
            bias = Apply(Function.ADD, (bias, term)) if bias else term
        elif user.function == Function.SUBTRACT and user.operands[0] == Product() and not bias_only:
            bias = Apply(Function.SUBTRACT, (bias or Literal(0.0), term))
        elif user.function == Function.MULTIPLY and not bias_only:
            scale = Apply(Function.MULTIPLY, (scale, term)) if scale else term
            bias = bias and Apply(Function.MULTIPLY, (bias, term))
        else:
            break
        epilogue = _without(epilogue, user)
    return Absorbed(_stored(scale, outputs, "scale"), _stored(bias, outputs, "bias"), relu, epilogue)


def _only_user(epilogue: Expression) -> Apply | None:
    users = [part for part in parts(epilogue) if isinstance(part, Apply) for x in part.operands if x == Product()]
    return users[0] if len(users) == 1 else None


def _without(epilogue: Expression, user: Apply) -> Expression:
    return rewrite(epilogue, lambda part: Product() if part is user else None)


def _is_constant_by_column(value: Expression | None, column: int | None) -> bool:
    if isinstance(value, Load):
        return value.tensor.is_constant and value.offset.axes <= {column} and is_static([value.offset.start])
    return isinstance(value, Literal)


def _stored(value: Expression | None, outputs: int, name: str) -> Load | None:
    if value is None or (isinstance(value, Load) and runs_forwards(value)):
        return value
    return Tensor((outputs,), FLOAT32, Map(value), name=name).at()
