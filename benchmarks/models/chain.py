"""Networks with random weights, in which each node feeds the next."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_chain(features: int, steps: Sequence[int | str], path: Path, seed: int = 0) -> Path:
    """A step is the width of a dense layer, or the name of an element-wise operator."""
    random, width, nodes, tensors = np.random.default_rng(seed), features, [], []
    values = ["x", *(f"t{number}" for number in range(len(steps)))]

    def weight(*shape: int) -> str:
        tensors.append(numpy_helper.from_array(random.normal(0, (2 / width) ** 0.5, shape).astype("f")))
        tensors[-1].name = f"w{len(tensors)}"
        return tensors[-1].name

    for step, x, y in zip(steps, values, values[1:], strict=False):
        if isinstance(step, int):
            nodes.append(helper.make_node("Gemm", [x, weight(step, width), weight(step)], [y], transB=1))
            width = step
        else:
            nodes.append(helper.make_node(step, [x, weight(width)] if step == "Add" else [x], [y]))
    first = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", features])
    last = helper.make_tensor_value_info(values[-1], onnx.TensorProto.FLOAT, ["N", width])
    graph = helper.make_graph(nodes, "chain", [first], [last], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
