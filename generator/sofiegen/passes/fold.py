"""Constant folding: whatever does not depend on an input runs once, when the weights are loaded.

It is not done in the generator, because the same code must serve retrained weights.
"""

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Input
from sofiegen.ir.tensor import Alias, Tensor


def fold(graph: Graph) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """What to compute on load, which of that to keep, and what to compute in each call."""
    outputs = {tensor.storage for tensor in graph.outputs.values()}
    on_load: list[Tensor] = []
    per_call: list[Tensor] = []
    for tensor in graph.tensors():
        if not isinstance(tensor.primitive, Input | Alias):
            (on_load if tensor.is_constant and tensor not in outputs else per_call).append(tensor)
    read_by_calls = {operand.storage for tensor in per_call for operand in tensor.operands}
    return on_load, [tensor for tensor in on_load if tensor in read_by_calls], per_call
