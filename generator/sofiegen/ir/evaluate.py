"""Works out integer tensors, such as shapes and axes, in the generator."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Load
from sofiegen.ir.graph import in_order
from sofiegen.ir.primitives import Alias, Concat, Known, Map
from sofiegen.ir.size import Shape
from sofiegen.ir.tensor import Tensor


def _divide(a: NDArray[Any], b: NDArray[Any]) -> Any:
    if np.any(b == 0):
        raise ModelError("it divides an integer by zero. Export the model again.")
    return (a - np.fmod(a, b)) // b  # Rounds towards zero, as ONNX does.


_FUNCTIONS: dict[Function, Callable[..., Any]] = {
    Function.ADD: np.add,
    Function.SUBTRACT: np.subtract,
    Function.MULTIPLY: np.multiply,
    Function.DIVIDE: _divide,
    Function.NEGATE: np.negative,
    Function.ABS: np.abs,
    Function.MAXIMUM: np.maximum,
    Function.MINIMUM: np.minimum,
}


def _unsupported(tensor: Tensor) -> ModelError:
    return ModelError(
        f"this operator is not supported for {tensor.dtype} values. Export with constant folding, in float32."
    )


def evaluate(result: Tensor) -> NDArray[Any]:
    values: dict[Tensor, NDArray[Any]] = {}
    for tensor in in_order([result]):
        values[tensor] = _evaluate(tensor, values)
    return values[result]


def _evaluate(tensor: Tensor, values: dict[Tensor, NDArray[Any]]) -> NDArray[Any]:
    match tensor.primitive:
        case Known(array):
            return array
        case Alias(source):
            return values[source.tensor].reshape(_fixed(tensor.shape))
        case Map(body):
            return _over(tensor.shape, body, tensor, values)
        case Concat(axis, lengths, bodies):
            shapes = [(*tensor.shape[:axis], length, *tensor.shape[axis + 1 :]) for length in lengths]
            return np.concatenate([_over(*piece, tensor, values) for piece in zip(shapes, bodies, strict=True)], axis)
    raise _unsupported(tensor)


def _fixed(shape: Shape) -> tuple[int, ...]:
    return cast(tuple[int, ...], shape)  # Only constants are evaluated.


def _over(shape: Shape, body: Expression, tensor: Tensor, values: dict[Tensor, NDArray[Any]]) -> NDArray[Any]:
    grid = np.indices(_fixed(shape), sparse=True)

    def value(part: Expression) -> Any:
        match part:
            case Load():
                offset: Any = part.offset  # Of a constant, so its strides are plain integers.
                offsets = offset.start + sum(grid[axis] * stride for axis, stride in offset.terms)
                return values[part.tensor].ravel()[offsets]
            case Literal(number) if float(number).is_integer():
                return int(number)
            case Apply(function, operands) if function in _FUNCTIONS:
                return _FUNCTIONS[function](*map(value, operands))
        raise _unsupported(tensor)

    if 0 in shape:
        return np.empty(_fixed(shape), tensor.dtype)
    return np.broadcast_to(value(body), _fixed(shape)).astype(tensor.dtype)
