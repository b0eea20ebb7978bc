"""Works out small tensors, such as shapes and axes, in the generator. An element may be a size, or stay unknown."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import BFLOAT16, BOOL, FLOAT16, DType, Number, carrier, highest, is_float, is_integer, lowest
from sofiegen.ir.expression import Apply, Checked, Coordinate, Expression, Function, Literal, parts
from sofiegen.ir.graph import in_order
from sofiegen.ir.index import DEPTH, Index, subscript_axis
from sofiegen.ir.primitives import Concat, Known, Reduce, Weight
from sofiegen.ir.size import Shape, Size, Symbolic, excess, floor_quotient, is_static, never_negative, overlength
from sofiegen.ir.tensor import Alias, Load, Lookup, Map, Tensor

_MOST_ELEMENTS = 4096

Element: TypeAlias = Number | Symbolic | None


@dataclass(frozen=True)
class Value:
    elements: list[Element] | NDArray[Any]
    """Row-major."""
    weights: dict[str, NDArray[Any]]
    """Those that were looked at."""

    def __getitem__(self, offset: int) -> Element:
        found = self.elements[offset]
        return cast(Element, found.item() if isinstance(found, np.generic) else found)


_VALUES: WeakKeyDictionary[Tensor, Value | None] = WeakKeyDictionary()


def evaluate(result: Tensor) -> Value | None:
    """None if nothing is known."""
    for tensor in in_order([result], lambda tensor: tensor in _VALUES or not _is_worth_trying(tensor)):
        if tensor not in _VALUES:
            _VALUES[tensor] = _evaluate(tensor)
    return _VALUES[result]


def _is_worth_trying(tensor: Tensor) -> bool:
    primitive = tensor.primitive
    work = tensor.count * (primitive.depth if isinstance(primitive, Reduce) else 1)
    is_small = is_static((*tensor.shape, work)) and cast(int, work) <= _MOST_ELEMENTS
    return is_small and isinstance(primitive, Alias | Map | Concat | Reduce)


def _evaluate(tensor: Tensor) -> Value | None:
    primitive = tensor.primitive
    if isinstance(primitive, Known | Weight):
        weights = {primitive.key: primitive.values} if isinstance(primitive, Weight) else {}
        return Value(primitive.values.astype(carrier(tensor.dtype), copy=False).ravel(), weights)
    if tensor.count == 0:
        return Value([], {})
    if not _is_worth_trying(tensor):
        return None
    found = [value for operand in tensor.operands if (value := _VALUES[operand])]
    if tensor.operands and not found:
        return None
    if isinstance(primitive, Alias):
        return found[0] if len(found[0].elements) == tensor.count else None
    ordered = {body: parts(body) for body in primitive.expressions}
    elements = [_element(tensor, axes, ordered) for axes in _coordinates(tensor.shape)]
    weights = {key: array for value in found for key, array in value.weights.items()}
    return Value(elements, weights) if any(element is not None for element in elements) else None


def _coordinates(shape: Shape) -> Iterator[dict[int, int]]:
    return (dict(enumerate(position)) for position in itertools.product(*map(range, cast(tuple[int, ...], shape))))


def _element(tensor: Tensor, axes: dict[int, int], ordered: dict[Expression, list[Expression]]) -> Element:
    match tensor.primitive:
        case Map(body):
            return _run(ordered[body], axes)
        case Concat(axis, lengths, bodies) if is_static(lengths):
            for length, body in zip(cast(tuple[int, ...], lengths), bodies, strict=True):
                if axes[axis] < length:
                    return _run(ordered[body], axes)
                axes[axis] -= length
        case Reduce(reduction, int(depth), body):
            terms = (_run(ordered[body], axes | {DEPTH: k}) for k in range(depth))
            neutral: Element = reduction.neutral(body.dtype)
            return reduce(lambda a, b: _apply(reduction.value, [a, b], body.dtype, body.dtype), terms, neutral)
    return None


def _at(index: Index, axes: dict[int, int]) -> Size:
    return sum((stride * axes[axis] for axis, stride in index.terms), index.start)


def _load(load: Load, axes: dict[int, int]) -> Element:
    value, offset = _VALUES[load.tensor], _at(load.offset, axes)
    # Out of range only in a model whose call will throw.
    return value[offset] if value and isinstance(offset, int) and 0 <= offset < len(value.elements) else None


def _run(ordered: list[Expression], axes: dict[int, int]) -> Element:
    values: dict[Expression, Element] = {}
    for part in ordered:
        value: Element = None
        match part:
            case Literal(number, dtype):
                value = _as_type(number, dtype)
            case Coordinate(index):
                value = _at(index, axes)
            case Load():
                value = _load(part, axes)
            case Checked((operand,), int(extent)) if isinstance(position := values[operand], int):
                value = position % extent if -extent <= position < extent else None
            case Lookup(load, operands) if all(isinstance(values[operand], int) for operand in operands):
                value = _load(load, axes | {subscript_axis(k): cast(int, values[x]) for k, x in enumerate(operands)})
            case Apply(Function() as function, operands, dtype):
                value = _apply(function, [values[operand] for operand in operands], operands[-1].dtype, dtype)
        values[part] = value
    return values[ordered[-1]]


def _apply(function: Function, operands: list[Element], given: DType, dtype: DType) -> Element:
    if function == Function.WHERE and operands[0] is not None:
        return operands[1] if operands[0] else operands[2]
    if None in operands:
        return None
    if any(isinstance(operand, Symbolic) for operand in operands):
        if function == Function.CAST:
            # Exporters pass shapes through int32 and float32, which hold any size that a model really meets.
            return operands[0] if dtype.itemsize >= 4 else None
        rule = _ON_SIZES.get(function) if is_integer(given) else None
        return rule(*operands) if rule else None
    if function == Function.BIT_CAST:
        return cast(Number, np.array(operands[0], given).view(dtype).item())
    rules = _ON_ANY | (_ON_FLOATS if is_float(given) else _ON_BOOLS if given == BOOL else _ON_INTEGERS)
    if function not in rules:
        return None
    with np.errstate(all="ignore"):
        return _as_type(rules[function](*(map(given.type, operands) if is_float(given) else operands)), dtype)


def _as_type(number: Any, dtype: DType) -> Number:
    if dtype == BOOL:
        return bool(number)
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return float(dtype.type(number))
    low, high = cast(tuple[int, int], (lowest(dtype), highest(dtype)))
    if isinstance(number, int):
        return (number - low) % (high - low + 1) + low
    return 0 if math.isnan(number) else int(min(max(float(number), low), high))


def _divide(a: Size, b: Size) -> Size | None:
    """Towards zero."""
    if b == 0:
        raise ModelError("it divides an integer by zero. Export the model again.")
    if isinstance(b, int) and b < 0:
        a, b = -a, -b
    if not never_negative(b):
        return None
    up, down = floor_quotient(excess(a), b), floor_quotient(excess(-a), b)
    # A dividend of unknown sign stands four times in the formula, so a long one is left to the call.
    return None if 0 not in (up, down) and overlength(up - down) else up - down


def _remainder(a: Size, b: Size) -> Size | None:
    quotient = _divide(a, b)
    return None if quotient is None else a - quotient * b


def _at_most(a: Size, b: Size) -> bool | None:
    return True if never_negative(b - a) else False if never_negative(a - b - 1) else None


def _equal(a: Size, b: Size) -> bool | None:
    return True if a == b else False if False in (_at_most(a, b), _at_most(b, a)) else None


_Rules: TypeAlias = dict[Function, Callable[..., Any]]

_ARITHMETIC: _Rules = {
    Function.ADD: operator.add,
    Function.SUBTRACT: operator.sub,
    Function.MULTIPLY: operator.mul,
    Function.NEGATE: operator.neg,
}
_ON_SIZES: _Rules = _ARITHMETIC | {
    Function.DIVIDE: _divide,
    Function.FMOD: _remainder,
    Function.ABS: lambda a: excess(a) + excess(-a),
    Function.RELU: excess,
    Function.MAXIMUM: lambda a, b: a + excess(b - a),
    Function.MINIMUM: lambda a, b: a - excess(a - b),
    Function.LESS: lambda a, b: _at_most(a + 1, b),
    Function.LESS_EQUAL: _at_most,
    Function.EQUAL: _equal,
}
_ON_ANY: _Rules = _ARITHMETIC | {
    Function.ABS: abs,
    Function.LESS: operator.lt,
    Function.LESS_EQUAL: operator.le,
    Function.EQUAL: operator.eq,
    Function.CAST: lambda a: a,
}
_ON_BOOLS: _Rules = {
    Function.MAXIMUM: max,
    Function.MINIMUM: min,
    Function.BIT_AND: operator.and_,
    Function.BIT_OR: operator.or_,
    Function.BIT_XOR: operator.xor,
    Function.BIT_NOT: operator.not_,
}
_ON_INTEGERS: _Rules = _ON_BOOLS | {
    Function.DIVIDE: _divide,
    Function.FMOD: _remainder,
    Function.RELU: excess,
    Function.BIT_NOT: operator.invert,
}
# Only what IEEE 754 rounds exactly, so that the generator and the kernels agree.
_ON_FLOATS: _Rules = {
    Function.DIVIDE: operator.truediv,
    Function.MAXIMUM: np.maximum,
    Function.MINIMUM: np.minimum,
    Function.RELU: lambda a: np.maximum(a, 0),
    Function.FLOOR: np.floor,
    Function.ROUND: np.rint,
    Function.SQRT: np.sqrt,
    Function.ROUND_TO_FLOAT16: FLOAT16.type,
    Function.ROUND_TO_BFLOAT16: BFLOAT16.type,
}
