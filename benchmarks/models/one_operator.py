"""Makes a model of one operator, named after its operands and attributes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from benchmarks.models import Model
from benchmarks.models.inputs import Inputs

SIZES = {"hits": 2048, "edges": 10240, "jets": 32, "images": 1, "values": 2**18}
"""These are dynamic in the model."""

_OPSET = 21


@dataclass(frozen=True)
class Operand:
    shape: tuple[int | str, ...]
    dtype: str = "float32"
    is_weight: bool = False
    made_valid: Callable[[NDArray[Any]], NDArray[Any]] = lambda values: values

    def __str__(self) -> str:
        kind = "weights " * self.is_weight + f"{self.dtype} " * (self.dtype != "float32")
        return f"{kind}{[SIZES[size] if isinstance(size, str) else size for size in self.shape]}"


Given = Operand | Sequence[float] | float | None
"""Numbers are constants of the model, and None is an operand that is left out."""


def one_operator(kind: str, *operands: Given, outputs: int = 1, **attributes: Any) -> Model:
    shapes = [str(x) for x in operands if isinstance(x, Operand)]
    numbers = [str(x) for x in operands if x is not None and not isinstance(x, Operand)]
    settings = [f"{key}={_spelled(key, value)}" for key, value in attributes.items()]
    name = f"{kind}: {'; '.join(filter(None, map(', '.join, (shapes, numbers + settings))))}"

    def make_valid(inputs: Inputs) -> None:
        for key, x in _named(operands):
            if key in inputs and isinstance(x, Operand):
                inputs[key] = x.made_valid(inputs[key]).astype(x.dtype)

    write = partial(_write, kind, operands, outputs, attributes)
    file = re.sub(r"[^\w-]+", "_", name) + ".onnx"
    return Model(name, file, write=write, sizes=SIZES, make_valid=make_valid, through_infer=False)


def _spelled(key: str, value: object) -> object:
    return helper.tensor_dtype_to_np_dtype(value) if key == "to" and isinstance(value, int) else value


def _named(operands: Sequence[Given]) -> list[tuple[str, Given]]:
    return [("" if x is None else f"x{number}", x) for number, x in enumerate(operands)]


def _write(kind: str, operands: Sequence[Given], outputs: int, attributes: dict[str, Any], path: Path) -> None:
    random, inputs, stored = np.random.default_rng(0), [], []
    for name, x in _named(operands):
        if isinstance(x, Operand) and x.is_weight:
            shape = [int(size) for size in x.shape]
            values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
            stored.append(numpy_helper.from_array(x.made_valid(values).astype(x.dtype), name))
        elif isinstance(x, Operand):
            inputs.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape)
            )
        elif x is not None:
            values = np.array(x)
            stored.append(numpy_helper.from_array(values.astype("f") if values.dtype.kind == "f" else values, name))
    results = [f"y{number}" for number in range(outputs)]
    node = helper.make_node(kind, [name for name, _ in _named(operands)], results, **attributes)
    graph = helper.make_graph([node], kind, inputs, [onnx.ValueInfoProto(name=name) for name in results], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=10), path)
