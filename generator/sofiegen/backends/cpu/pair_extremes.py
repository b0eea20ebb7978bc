"""Finds the maximum and the minimum of a whole tensor in one step, if a graph needs both. Dynamic quantisation does."""

from collections import defaultdict
from dataclasses import replace

from sofiegen.backends.cpu.primitives import Extremes
from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along
from sofiegen.ir.primitives import Reduce, Reduction
from sofiegen.ir.tensor import Load, Map, Tensor

_ORDER = (Reduction.MAX, Reduction.MIN)


def pair_extremes(graph: Graph) -> Graph:
    wanted: dict[Tensor, set[Reduction]] = defaultdict(set)
    for tensor in graph.tensors():
        if found := _extreme(tensor):
            wanted[found[0]].add(found[1])
    pairs: dict[Tensor, Tensor] = {}

    def from_pair(tensor: Tensor, original: Tensor) -> Tensor:
        found = _extreme(original)
        if not found or len(wanted[found[0]]) < len(_ORDER):
            return tensor
        source = tensor.operands[0]
        pair = pairs.setdefault(source, replace(tensor, shape=(len(_ORDER),), primitive=Extremes(source.at())))
        return replace(tensor, primitive=Map(pair.at([Index(start=_ORDER.index(found[1]))])))

    return graph.rewrite_with_originals(from_pair)


def _extreme(tensor: Tensor) -> tuple[Tensor, Reduction] | None:
    match tensor.primitive:
        case Reduce(reduction, depth, Load(source) as load, Product()) if (
            reduction in _ORDER and tensor.dtype == FLOAT32
        ):
            if source.count == depth and load.offset == along(DEPTH, depth) and not tensor.is_constant:
                return source, reduction
    return None
