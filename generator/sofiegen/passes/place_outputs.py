"""Gives every output memory of its own, so that its kernel can write straight into the caller's array.

An output that is an input, a constant or another output gets a copy.
"""

from dataclasses import replace

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Call, Input, Map
from sofiegen.ir.tensor import FLOAT32, Tensor


def place_outputs(graph: Graph) -> Graph:
    outputs: dict[str, Tensor] = {}
    taken: set[Tensor] = set()
    for name, tensor in graph.outputs.items():
        storage = tensor.storage
        if isinstance(tensor.primitive, Call) and tensor.dtype != FLOAT32:
            tensor = replace(tensor)  # A map copies only floats, so each such output makes the call itself.
        elif storage in taken or storage.is_constant or isinstance(storage.primitive, Input):
            tensor = Tensor(tensor.shape, tensor.dtype, Map(tensor.at()), name=name)
        outputs[name] = tensor
        taken.add(tensor.storage)
    return replace(graph, outputs=outputs)
