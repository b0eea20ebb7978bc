"""Comparisons, selection, and operations on truth values and bits."""

import math
from functools import partial

from sofiegen.ir.build import full
from sofiegen.ir.dtypes import BOOL
from sofiegen.ir.expression import Function
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import one_of
from sofiegen.ops.arithmetic import binary_operator

binary_operator("Equal", equal)
binary_operator("Less", lambda a, b: a < b)
binary_operator("Greater", lambda a, b: a > b)
operator("LessOrEqual")(lambda a, b: a <= b)
operator("GreaterOrEqual")(lambda a, b: a >= b)

for _name, _function in {"And": Function.BIT_AND, "Or": Function.BIT_OR, "Xor": Function.BIT_XOR}.items():
    binary_operator(_name, partial(apply, _function))
    operator(f"Bitwise{_name}")(partial(apply, _function))
operator("Not")(partial(apply, Function.BIT_NOT))
operator("BitwiseNot")(partial(apply, Function.BIT_NOT))
operator("Where")(where)


@operator("BitShift")
def bit_shift(x: Tensor, count: Tensor, *, direction: bytes) -> Tensor:
    is_left = one_of(direction, "direction", "LEFT", "RIGHT") == "LEFT"
    return apply(Function.SHIFT_LEFT if is_left else Function.SHIFT_RIGHT, x, count)


@operator("IsNaN")
def is_nan(x: Tensor) -> Tensor:
    return ~equal(x, x)


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return equal(apply(Function.ABS, x), math.inf)
    if detect_negative or detect_positive:
        return equal(x, math.inf if detect_positive else -math.inf)
    return full(x.shape, False, BOOL)
