"""What happens to each result of a node before others read it."""

from collections.abc import Sequence

from sofiegen.ir.build import ROUNDINGS, full, rounded
from sofiegen.ir.dtypes import is_float
from sofiegen.ir.evaluate import evaluate
from sofiegen.ir.expression import Apply
from sofiegen.ir.graph import in_order
from sofiegen.ir.primitives import Concat, Input, Known, Result
from sofiegen.ir.tensor import Alias, Load, Lookup, Map, Tensor
from sofiegen.lowering.values import check_rank


def finished(result: Tensor, operands: Sequence[Tensor | None]) -> Tensor:
    """1. A 16-bit float is rounded, unless the node only moved it.
    2. A single integer that follows from the sizes becomes that size, so shape arithmetic costs nothing.
    """
    check_rank(result.rank)
    if result.dtype in ROUNDINGS:
        return result if _only_moves(result, operands) else rounded(result)
    if result.count == 1 and not is_float(result.dtype):
        value = evaluate(result)
        if value and not value.weights and (only := value[0]) is not None:
            return full(result.shape, only, result.dtype)
    return result


def _only_moves(result: Tensor, operands: Sequence[Tensor | None]) -> bool:
    def is_source(x: Tensor) -> bool:
        if x in operands or x.dtype != result.dtype or isinstance(x.primitive, Input | Known | Result):
            return True
        body = x.primitive.body if isinstance(x.primitive, Map) else None
        return isinstance(body, Apply) and body.function == ROUNDINGS[x.dtype]

    return all(
        is_source(x)
        or (
            isinstance(x.primitive, Alias | Map | Concat)
            and all(isinstance(body, Load | Lookup) for body in x.primitive.expressions)
        )
        for x in in_order([result], is_source)
    )
