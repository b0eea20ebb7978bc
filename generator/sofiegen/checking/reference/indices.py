"""Finds the inputs whose values are positions in a tensor, as a graph's edges are, so that ours can be valid."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

from sofiegen.checking.reference.sizes import Sizes
from sofiegen.ir.dtypes import is_integer
from sofiegen.ir.expression import Apply, Checked, Expression, Function, parts
from sofiegen.ir.graph import Graph, Loop
from sofiegen.ir.primitives import Concat
from sofiegen.ir.recording import is_given
from sofiegen.ir.size import Size, value_of
from sofiegen.ir.tensor import Alias, Load, Lookup, Map, Tensor

_Uses: TypeAlias = defaultdict[Tensor, set[tuple[Size, bool]]]
"""The extents that a tensor's values point into, and whether they do so unchanged."""


@dataclass(frozen=True)
class Indices:
    extents: frozenset[Size]
    are_direct: bool
    """Whether no arithmetic lies between, so that any value below the extents is valid."""

    def limit(self, sizes: Sizes) -> int:
        """The first value that is out of range."""
        return max(min(value_of(extent, sizes) for extent in self.extents), 1)


def index_inputs(graph: Graph) -> dict[str, Indices]:
    graph = next(iter(graph.versions), graph)
    uses: _Uses = defaultdict(set)
    _trace(graph, uses)
    return {
        name: Indices(frozenset(extent for extent, _ in uses[x]), all(is_direct for _, is_direct in uses[x]))
        for name, x in graph.inputs.items()
        if uses[x]
    }


def _trace(graph: Graph, uses: _Uses) -> None:
    for tensor in reversed(graph.tensors()):
        primitive = tensor.primitive
        if isinstance(primitive, Loop):
            _trace(primitive.body, uses)
            for inner, outer in zip(primitive.body.inputs.values(), primitive.operands, strict=True):
                uses[outer.tensor] |= uses[inner]
        for body in primitive.expressions:
            for part in parts(body):
                if isinstance(part, Checked) and is_given(part.extent):
                    _follow(part.operands[0], part.extent, True, uses)
            for extent, is_direct in uses[tensor] if isinstance(primitive, Map | Concat | Alias) else ():
                _follow(body, extent, is_direct, uses)


def _follow(value: Expression, extent: Size, is_direct: bool, uses: _Uses) -> None:
    match value:
        case Load(tensor) | Lookup(Load(tensor)):
            uses[tensor].add((extent, is_direct))
        case Apply(Function.CAST | Function.WHERE as function, operands):
            for operand in operands[function == Function.WHERE :]:
                _follow(operand, extent, is_direct, uses)
        case Apply(_, operands, dtype) if is_integer(dtype):
            for operand in operands:
                _follow(operand, extent, False, uses)
