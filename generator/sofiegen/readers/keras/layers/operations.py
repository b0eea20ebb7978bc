"""Arithmetic, indexing and reductions written on tensors, as in `x[:, 0] + y`. Keras 3 saves its masks as these too."""

from dataclasses import replace
from typing import Any

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.readers.keras.graph import BOOL, FLOAT, TO_THE_END, Scope, Value, axes_of, one_of
from sofiegen.readers.keras.layers.merging import joined
from sofiegen.readers.keras.layers.registry import layer


def _by_kind(table: dict[str, str]) -> dict[str, str]:
    """From the names of each operator in Keras 3 and in TensorFlow."""
    return {
        f"ops.{name}" if name[0].isupper() else f"tf.{name}": operator
        for operator, names in table.items()
        for name in names.split()
    }


_UNARY = _by_kind(
    {
        "Neg": "Negative math.negative",
        "Abs": "Absolute Abs math.abs",
        "Exp": "Exp math.exp",
        "Log": "Log math.log",
        "Sqrt": "Sqrt math.sqrt",
        "Tanh": "Tanh math.tanh",
        "Sigmoid": "Sigmoid math.sigmoid",
        "Relu": "Relu nn.relu",
    }
)
_BINARY = _by_kind(
    {
        "Add": "Add __operators__.add math.add",
        "Sub": "Subtract math.subtract",
        "Mul": "Multiply math.multiply",
        "Div": "Divide TrueDivide math.truediv math.divide",
        "Pow": "Power math.pow",
        "Max": "Maximum math.maximum",
        "Min": "Minimum math.minimum",
    }
)
_COMPARISONS = _by_kind({"Equal": "Equal NotEqual", "Greater": "Greater math.greater", "Less": "Less math.less"})
_LOGIC = _by_kind({"And": "LogicalAnd", "Or": "LogicalOr"})
_REDUCTIONS = _by_kind(
    {
        "ReduceSum": "Sum math.reduce_sum",
        "ReduceMean": "Mean math.reduce_mean",
        "ReduceMax": "Max Any math.reduce_max",
        "ReduceMin": "Min All math.reduce_min",
    }
)


def _operand(scope: Scope, x: Any, role: str) -> Value:
    if isinstance(x, Value):
        return scope.cast(x, FLOAT)
    return scope.stored(role, np.array(x, np.float32)) if isinstance(x, list) else scope.number(x)


def _require_floats(*operands: Any) -> None:
    types = {x.dtype for x in operands if isinstance(x, Value)}
    if FLOAT not in types or not types <= {FLOAT, BOOL}:
        raise ModelError("it computes in another type than float32. Cast its inputs, or export the model to ONNX.")


@layer(*_UNARY, casts=False)
def unary(scope: Scope, x: Value) -> Value:
    _require_floats(x)
    return scope.op(_UNARY[scope.layer.kind], x)


@layer(*_BINARY, casts=False)
def binary(scope: Scope, x: Any, y: Any) -> Value:
    _require_floats(x, y)
    return scope.op(_BINARY[scope.layer.kind], _operand(scope, x, "x"), _operand(scope, y, "y"))


@layer(*_COMPARISONS, casts=False)
def comparison(scope: Scope, x: Any, y: Any) -> Value:
    # Integers round as float32, which only a small number cannot notice. Other floats compare alike only with 0.
    limit = 2**24 if not any(isinstance(each, Value) and each.is_real for each in (x, y)) else 0
    if not any(isinstance(each, int | float) and (each == 0 or abs(each) < limit) for each in (x, y)):
        _require_floats(x, y)
    result = scope.op(_COMPARISONS[scope.layer.kind], _operand(scope, x, "x"), _operand(scope, y, "y"), dtype=BOOL)
    return scope.op("Not", result) if scope.layer.kind == "ops.NotEqual" else result


@layer(*_LOGIC, casts=False)
def logic(scope: Scope, x: Value, y: Value) -> Value:
    return scope.op(_LOGIC[scope.layer.kind], scope.cast(x, BOOL), scope.cast(y, BOOL))


@layer(*_REDUCTIONS, casts=False)
def reduction(
    scope: Scope, x: Value, axis: int | list[int] | None = None, keepdims: bool = False, initial: Any = None
) -> Value:
    if initial is not None:
        raise ModelError("it has an initial value, which is not supported. Do without it.")
    if scope.layer.kind in ("ops.Any", "ops.All"):
        x = scope.cast(x, BOOL)
    else:
        _require_floats(x)
    return scope.reduce(
        _REDUCTIONS[scope.layer.kind], x, axes_of(range(x.rank) if axis is None else axis, x.rank), keepdims
    )


@layer("ops.Cast", "tf.cast", casts=False)
def cast(scope: Scope, x: Value, *, dtype: str) -> Value:
    wanted = BOOL if one_of(dtype, "dtype", "float32", "bool") == "bool" else FLOAT
    return replace(scope.op("Identity", scope.cast(x, wanted)), mask=x.mask if x.has_type(wanted) else None)


@layer("ops.ConvertToTensor", casts=False)
def convert_to_tensor(
    scope: Scope, x: Value, *, dtype: str | None = None, sparse: Any = None, ragged: Any = None
) -> Value:
    return cast(scope, x, dtype=dtype) if dtype else replace(x, name=scope.op("Identity", x).name)


@layer("ops.ZerosLike", "ops.OnesLike", casts=False)
def filled_like(scope: Scope, x: Value, *, dtype: str | None = None) -> Value:
    filled = scope.op("Expand", int(scope.layer.kind == "ops.OnesLike"), scope.sizes(x, 0), rank=x.rank)
    return cast(scope, filled, dtype=dtype) if dtype else scope.cast(filled, x.dtype)


@layer("ops.ExpandDims", "tf.expand_dims", casts=False)
def expand_dims(scope: Scope, x: Value, axis: int) -> Value:
    return scope.expand_dims(x, axis)


@layer("ops.Squeeze", "tf.compat.v1.squeeze", casts=False)
def squeeze(scope: Scope, x: Value, axis: int | list[int] | None = None) -> Value:
    if axis is None:
        raise ModelError("it names no axis, so it would remove a batch of one too. Name the axis.")
    return scope.squeeze(x, *axes_of(axis, x.rank))


@layer("ops.Concatenate", "tf.concat", casts=False)
def concatenate(scope: Scope, inputs: list[Value], axis: int) -> Value:
    return joined(scope, inputs, axis)


@layer("ops.GetItem", "tf.__operators__.getitem", casts=False)
def get_item(scope: Scope, x: Value, key: Any = (), *, slice_spec: Any = ()) -> Value:
    index = slice_spec if key == () else key
    parts = index if isinstance(index, list) else [index]
    axis, y = 0, scope.op("Identity", x)
    for part in parts:
        if part is ...:
            axis += x.rank - sum(each is not None and each is not ... for each in parts)
        elif part is None:
            y, axis = scope.expand_dims(y, axis), axis + 1
        elif type(part) is int:
            y = scope.squeeze(scope.slice(y, axis, part, part + 1 or TO_THE_END), axis)
        elif isinstance(part, slice) and all(
            isinstance(each, int | None) for each in (part.start, part.stop, part.step)
        ):
            step = part.step or 1
            first, beyond = (0, TO_THE_END) if step > 0 else (-1, -TO_THE_END)
            start, stop = first if part.start is None else part.start, beyond if part.stop is None else part.stop
            y, axis = y if part == slice(None) else scope.slice(y, axis, start, stop, step), axis + 1
        else:
            raise ModelError("its index is a tensor or a list. Use numbers and slices, or export the model to ONNX.")
    return y
