"""Removes the copies behind transposes, broadcasts and squeezes.

A view is a map that only loads.
1. Whatever reads a view by index reads the view's source instead.
2. A view that is still needed, by an alias, a call or as an output, becomes an alias if it keeps the order.
"""

from dataclasses import replace

from sofiegen.ir.expression import Load
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import contiguous
from sofiegen.ir.primitives import Alias, Call, Map, with_loads
from sofiegen.ir.tensor import Tensor


def forward_views(graph: Graph) -> Graph:
    return graph.rewrite(_read_through_views).rewrite(_alias_if_in_order)


def _viewed(tensor: Tensor) -> Load | None:
    primitive = tensor.primitive
    return primitive.body if isinstance(primitive, Map) and isinstance(primitive.body, Load) else None


def _forwarded(load: Load) -> Load:
    source = _viewed(load.tensor)
    return source.substitute(dict(enumerate(load.position))) if source else load


def _read_through_views(tensor: Tensor) -> Tensor:
    if isinstance(tensor.primitive, Alias | Call) or not any(map(_viewed, tensor.operands)):
        return tensor
    return replace(tensor, primitive=with_loads(tensor.primitive, _forwarded))


def _alias_if_in_order(tensor: Tensor) -> Tensor:
    source = _viewed(tensor)
    if source and source.tensor.count == tensor.count and source.offset == contiguous(tensor.shape):
        return replace(tensor, primitive=Alias(source.tensor.at()))
    return tensor
