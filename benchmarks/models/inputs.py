"""A model's inputs: their values, the file that carries them to C++, and the call that passes them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Inputs = dict[str, NDArray[np.float32]]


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
    for name, shape in _shapes(model).items():
        known = {str(size): batch for size in shape[:1]} | dict(sizes)
        inputs[name] = random.standard_normal([known[size] if isinstance(size, str) else size for size in shape], "f")
    return inputs


def write_calls(calls: Sequence[Inputs], path: Path) -> Path:
    """Each list and each vector comes after its length, and a tensor is its shape and then its values."""
    parts: list[NDArray[Any] | np.int64] = [np.int64(len(calls))]
    for inputs in calls:
        parts.append(np.int64(len(inputs)))
        for x in inputs.values():
            parts += [np.int64(x.ndim), np.array(x.shape, np.int64), np.int64(x.size), x]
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
        arguments.append(f"x[{index}].values.data()")
    return ", ".join(arguments)
