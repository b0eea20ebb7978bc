"""What PyTorch's formulas need beyond ONNX's operators (see readers/pytorch/replacing.py)."""

from functools import partial

from sofiegen.ir.broadcasting import broadcast
from sofiegen.ir.build import full
from sofiegen.ir.expression import Function
from sofiegen.ir.size import Symbolic, floor_quotient
from sofiegen.ir.tensor import Tensor, apply, where
from sofiegen.ops.registry import own_operator
from sofiegen.ops.values import single_size

own_operator("CopySign")(partial(apply, Function.COPY_SIGN))


@own_operator("FloorDivide")
def floor_divide(a: Tensor, b: Tensor) -> Tensor:
    """Of integers. A quotient of sizes stays a size."""
    size, divisor = single_size(a), single_size(b)
    if isinstance(size, Symbolic) and (isinstance(divisor, Symbolic) or (isinstance(divisor, int) and divisor > 0)):
        quotient = floor_quotient(size, divisor) if isinstance(divisor, int) else None
        if quotient is not None:
            return full(broadcast([a.shape, b.shape]), quotient, a.dtype)
    remainder = apply(Function.FMOD, a, b)
    return a / b - where(where(b < 0, remainder > 0, remainder < 0), 1, 0, a.dtype)
