"""A model's inputs: their values, the file that carries them to C++, and the call that passes them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

Inputs = dict[str, NDArray[Any]]


def _shapes(model: Path) -> dict[str, list[int | str]]:
    """Dynamic sizes have the names that docs/reference/session.md gives them."""
    graph = onnx.load(model, load_external_data=False).graph
    stored = {tensor.name for tensor in graph.initializer}
    return {
        value.name: [
            size.dim_value if size.dim_value > 0 else size.dim_param or (f"{value.name}_{axis}" if axis else "N")
            for axis, size in enumerate(value.type.tensor_type.shape.dim)
        ]
        for value in graph.input
        if value.name not in stored
    }


def normal_inputs(model: Path, batch: int, sizes: Mapping[str, int] = {}) -> Inputs:
    """A dynamic leading axis that `sizes` does not name is the batch."""
    random, inputs = np.random.default_rng(1), {}
    types = {x.name: x.type.tensor_type.elem_type for x in onnx.load(model, load_external_data=False).graph.input}
    for name, shape in _shapes(model).items():
        known = {str(size): batch for size in shape[:1]} | dict(sizes)
        values = random.standard_normal([known[size] if isinstance(size, str) else size for size in shape], "f")
        inputs[name] = _in_type(values, helper.tensor_dtype_to_np_dtype(types[name]))
    return inputs


def _in_type(values: NDArray[np.float32], dtype: np.dtype[Any]) -> NDArray[Any]:
    return values > 0 if dtype.kind == "b" else (values if dtype.kind == "f" else 10 * values).astype(dtype)


def write_calls(calls: Sequence[Inputs], path: Path) -> Path:
    """Each list and each vector comes after its length, and a tensor is its type, its shape and its bytes."""
    parts: list[NDArray[Any] | np.int64] = [np.int64(len(calls))]
    for inputs in calls:
        parts.append(np.int64(len(inputs)))
        for x in inputs.values():
            parts += [np.array([helper.np_dtype_to_tensor_dtype(x.dtype), x.ndim, *x.shape, x.nbytes], np.int64), x]
    path.write_bytes(b"".join(part.tobytes() for part in parts))
    return path


def infer_arguments(model: Path) -> str:
    """In C++, from the tensors `x`. Each dynamic size comes just before the first input that uses it."""
    arguments, placed = [], set()
    for index, shape in enumerate(_shapes(model).values()):
        for axis, size in enumerate(shape):
            if isinstance(size, str) and size not in placed:
                placed.add(size)
                arguments.append(f"x[{index}].shape[{axis}]")
        arguments.append(f"x[{index}].data()")
    return ", ".join(arguments)
