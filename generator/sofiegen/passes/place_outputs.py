"""Gives every output memory of its own, so that its kernel can write straight into the caller's array.

An output that is an input, a constant or another output gets a copy. So does a reshape that only data can confirm,
since its source might be written before that is checked.
"""

from dataclasses import replace

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Input
from sofiegen.ir.tensor import Map, Tensor


def place_outputs(graph: Graph) -> Graph:
    outputs: dict[str, Tensor] = {}
    taken: set[Tensor] = set()
    for name, tensor in graph.outputs.items():
        storage = tensor.storage
        is_unconfirmed = graph.measures and storage.count != tensor.count
        if storage in taken or storage.is_constant or isinstance(storage.primitive, Input) or is_unconfirmed:
            tensor = Tensor(tensor.shape, tensor.dtype, Map(tensor.at()), name=name)
        outputs[name] = tensor
        taken.add(tensor.storage)
    return replace(graph, outputs=outputs)
