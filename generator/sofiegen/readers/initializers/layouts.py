"""Undoes what SOFIE's operators do to a weight before it is written. A changed weight keeps its name, and often its
count, so only the operator that reads it tells what the numbers mean."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from sofiegen.errors import ModelError

FUSED_SUFFIX = "_fused_inv_std_dev"
"""Since ROOT 6.38, batch normalisation adds a tensor under its scale's name and this."""

_BROADCASTING = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Expand"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}
_GATES = {"RNN": 1, "LSTM": 4}


class Use(NamedTuple):
    node: onnx.NodeProto
    position: int


def restored(values: NDArray[Any], shape: tuple[int, ...], uses: Sequence[Use]) -> NDArray[Any]:
    """The weight in its own shape. Most are in the file as they are in the model."""
    for node, position in uses:
        found = _undone(values, shape, node.op_type, position)
        if found is not None and found.size == math.prod(shape):
            return found.reshape(shape)
    if values.size != math.prod(shape):
        raise ModelError(
            f"it has {values.size} values, but the model's weight has {math.prod(shape)}, in shape {list(shape)}. "
            "Give the model that the file was written from."
        )
    if values.squeeze().ndim > 1 and values.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ModelError(
            f"its shape is {list(values.shape)}, but that of the model's weight is {list(shape)}. "
            "Give the model that the file was written from."
        )
    return values.reshape(shape)


def _undone(values: NDArray[Any], shape: tuple[int, ...], operator: str, position: int) -> NDArray[Any] | None:
    match operator, position, shape:
        case "RNN" | "LSTM", 3, (directions, width):
            # The sum of the input's and the state's bias, gate by gate, copied for each step and event.
            gates = _GATES[operator]
            sums = _one_copy(values, gates * directions, width // (2 * gates))
            if sums is None:
                return None
            sums = sums.reshape(gates, directions, -1).swapaxes(0, 1)
            return np.stack([sums, np.zeros_like(sums)], axis=1)
        case "GRU", 3, (directions, width):
            return _one_copy(values, 6 * directions, width // 6)
        case "LSTM", 7, (directions, width):
            return _one_copy(values, 3 * directions, width // 3)
        case ("BatchNormalization", 1 | 2 | 3 | 4, _) | ("Conv" | "ConvTranspose", 2, _):
            return _before_broadcast(values, (*shape, 1))
        case "Gemm", 2, _:
            return _before_broadcast(values, shape)
    return _before_broadcast(values, shape) if operator in _BROADCASTING else None


def _one_copy(values: NDArray[Any], rows: int, width: int) -> NDArray[Any] | None:
    """[rows, width] from [rows, copies, width], if it is that."""
    if not rows * width or values.size % (rows * width):
        return None
    copies = values.reshape(rows, -1, width)
    return copies[:, 0] if np.array_equal(copies[:, 1:], copies[:, :-1], equal_nan=True) else None


def _before_broadcast(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any] | None:
    """Older releases copy a weight to its output's shape, which the file does not give: so try each that fits."""
    count = math.prod(shape)
    axes = [axis for axis, size in enumerate(shape) if size > 1] or [0]
    if not count or values.size % count or values.size == count or 1 in shape[axes[0] : axes[-1]]:
        return None
    copies = values.size // count
    inner_copies = [each for each in range(1, copies + 1) if copies % each == 0] if shape[-1:] == (1,) else [1]
    found = {}
    for inner in inner_copies:
        once = _one_copy(values, 1, count * inner)
        if once is not None and (weight := _one_copy(once, count, 1)) is not None:
            found[weight.tobytes()] = weight
    if len(found) > 1:
        raise ModelError("SOFIE has broadcast it, and more than one weight fits. Export the trained model instead.")
    return next(iter(found.values()), None)


def variance_from_inverse_deviation(values: NDArray[Any], node: onnx.NodeProto) -> NDArray[Any]:
    """Up to ROOT 6.36, the file has 1 / sqrt(variance + epsilon) under the variance's name."""
    if not (values > 0).all():
        raise ModelError(
            "SOFIE writes 1 / sqrt(variance + epsilon) here, but a value is not positive. Let SOFIE write the file."
        )
    return np.asarray(values**-2.0 - _epsilon(node))


def check_fused_scale(fused: NDArray[Any], scale: NDArray[Any], variance: NDArray[Any], node: onnx.NodeProto) -> None:
    """SOFIE computes with the fused scale alone, and we with the other two."""
    with np.errstate(all="ignore"):
        expected = (scale / np.sqrt(variance + _epsilon(node))).ravel()
    fused = fused.ravel()
    if fused.shape != expected.shape or not np.allclose(fused, expected, rtol=1e-5, atol=1e-37, equal_nan=True):
        raise ModelError(
            "it is not scale / sqrt(variance + epsilon). Give the model that the file was written from, "
            "and the file unedited."
        )


def _epsilon(node: onnx.NodeProto) -> float:
    return next((attribute.f for attribute in node.attribute if attribute.name == "epsilon"), 1e-5)
