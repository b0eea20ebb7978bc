"""Element-wise arithmetic."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from sofiegen.ir.build import cast
from sofiegen.ir.expression import Function
from sofiegen.ir.tensor import Operand, Tensor, apply, choose
from sofiegen.ir.views import broadcast_to, reshape
from sofiegen.ops.registry import Operator, operator

_LARGEST = float(np.finfo(np.float32).max)


@operator("Pow", since=7)
def power(base: Tensor, exponent: Tensor) -> Tensor:
    return apply(Function.POW, base, cast(exponent, base.dtype))


def _with_opset_6_broadcast(binary: Callable[[Tensor, Tensor], Tensor]) -> Operator:
    """Before opset 7, the second operand is stretched only on request, and may be aligned with any axis."""

    def legacy(a: Tensor, b: Tensor, *, broadcast: int = 0, axis: int | None = None) -> Tensor:
        if broadcast and axis is not None and b.count != 1:
            b = reshape(b, (*b.shape, *[1] * (a.rank - b.rank - axis % max(a.rank, 1))))
        return binary(a, broadcast_to(b, a.shape))

    return legacy


for _name, _function in {
    "Add": Function.ADD,
    "Sub": Function.SUBTRACT,
    "Mul": Function.MULTIPLY,
    "Div": Function.DIVIDE,
}.items():
    operator(_name, since=7)(partial(apply, _function))
    operator(_name)(_with_opset_6_broadcast(partial(apply, _function)))
operator("Pow")(_with_opset_6_broadcast(power))

for _name, _function in {
    "Neg": Function.NEGATE,
    "Abs": Function.ABS,
    "Floor": Function.FLOOR,
    "Round": Function.ROUND,
    "Sqrt": Function.SQRT,
    "Exp": Function.EXP,
    "Expm1": Function.EXPM1,
    "Log": Function.LOG,
    "Log1p": Function.LOG1P,
    "Erf": Function.ERF,
}.items():
    operator(_name)(partial(apply, _function))


@operator("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return 1.0 / x


@operator("Ceil")
def ceil(x: Tensor) -> Tensor:
    return -apply(Function.FLOOR, -x)


@operator("Sign")
def sign(x: Tensor) -> Tensor:
    return choose(Function.LESS, 0.0, apply(Function.ABS, x), apply(Function.COPY_SIGN, 1.0, x), x)


@operator("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    remainder = apply(Function.FMOD, a, b)
    if fmod:
        return remainder
    # The remainder takes the divisor's sign, by one more period if it has the other.
    towards_divisor = remainder * apply(Function.COPY_SIGN, 1.0, b)
    return choose(Function.LESS, towards_divisor, 0.0, remainder + b, apply(Function.COPY_SIGN, remainder, b))


@operator("Sum")
def total(*terms: Tensor) -> Tensor:
    return reduce(partial(apply, Function.ADD), terms)


@operator("Mean")
def mean(*terms: Tensor) -> Tensor:
    return total(*terms) / len(terms)


@operator("Max")
def maximum(*terms: Tensor) -> Tensor:
    return reduce(partial(apply, Function.MAXIMUM), terms)


@operator("Min")
def minimum(*terms: Tensor) -> Tensor:
    return reduce(partial(apply, Function.MINIMUM), terms)


def clamp(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return apply(Function.MINIMUM, apply(Function.MAXIMUM, x, low), high)


@operator("Clip")
def clip_by_attributes(x: Tensor, *, min: float = -_LARGEST, max: float = _LARGEST) -> Tensor:
    return clamp(x, min, max)


@operator("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return clamp(x, reshape(low, ()) if low else -_LARGEST, reshape(high, ()) if high else _LARGEST)
