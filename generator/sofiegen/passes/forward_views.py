"""Removes the copies behind transposes, slices, broadcasts, reshapes, ranges and fills.

A view is a map that only loads, or that reads no memory at all.
1. Whatever reads a view by index reads the view's source instead. So does one that picks a view out of a concatenation.
2. A reshape becomes a view if it only splits axes, or merges some that lie evenly in memory.
3. A view that is still needed, whole or as an output, becomes an alias if it keeps the order.

choose_layouts.py applies the first two as it goes, because it makes views of its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from sofiegen.ir.expression import Coordinate, Expression, Literal
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import Index, contiguous, flatten, identity, long_axes
from sofiegen.ir.primitives import Concat, ExactProduct, MatMul, Measure
from sofiegen.ir.rewriting import substitute, with_loads
from sofiegen.ir.size import Shape, estimate, product
from sofiegen.ir.tensor import Alias, Load, Map, ReadsWhole, Tensor


def _is_view(body: Expression) -> bool:
    return isinstance(body, Load | Literal | Coordinate)


def _viewed(tensor: Tensor) -> Expression | None:
    primitive = tensor.primitive
    return primitive.body if isinstance(primitive, Map) and _is_view(primitive.body) else None


def _forwarded(load: Load) -> Expression:
    source, axes = _viewed(load.tensor), dict(enumerate(load.position))
    if isinstance(joined := load.tensor.primitive, Concat) and not axes[joined.axis].terms:
        place = axes[joined.axis].start
        for length, body in zip(joined.lengths, joined.bodies, strict=True):
            if not (isinstance(place, int) and isinstance(length, int)):
                break
            if 0 <= place < length and _is_view(body):
                source, axes[joined.axis] = body, Index(start=place)
            place -= length
    return substitute(source, axes) if source else load


def _forwarded_load(load: Load) -> Load:
    source = _forwarded(load)
    return source if isinstance(source, Load) else load


def read_through_views(tensor: Tensor) -> Tensor:
    if isinstance(tensor.primitive, ExactProduct):  # No target has taken up its factors.
        tensor = replace(tensor, primitive=Map(tensor.primitive.body))
    if isinstance(tensor.primitive, Alias):
        return _reshaped_view(tensor, tensor.operands[0])
    has_views = any(_viewed(operand) or isinstance(operand.primitive, Concat) for operand in tensor.operands)
    if isinstance(tensor.primitive, ReadsWhole) or not has_views:
        return tensor
    needs_loads = isinstance(tensor.primitive, MatMul | Measure)
    return replace(tensor, primitive=with_loads(tensor.primitive, _forwarded_load if needs_loads else _forwarded))


def _matching_axes(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of long axes that hold the same number of elements. It stops early if none can be found."""
    left, right = long_axes(old), long_axes(new)
    while left and right:
        before, after = [left.pop(0)], [right.pop(0)]
        while (held := product(old[axis] for axis in before)) != (wanted := product(new[axis] for axis in after)):
            run, rest = (before, left) if estimate(held) < estimate(wanted) or not right else (after, right)
            if not rest:
                return
            run.append(rest.pop(0))
        yield before, after


def _reshaped_view(tensor: Tensor, source: Tensor) -> Tensor:
    body = _viewed(source) or source.at()
    if isinstance(body, Literal):
        return replace(tensor, primitive=Map(body))
    runs = list(_matching_axes(source.shape, tensor.shape))
    if 0 in tensor.shape or sum(len(before) for before, _ in runs) != len(long_axes(source.shape)):
        return tensor
    own = identity(tensor.shape)
    axes: dict[int, Index] = {}
    for before, after in runs:
        # All of a run's elements are counted along its innermost axis, which is right if the run is evenly spaced.
        axes |= dict.fromkeys(before, Index())
        axes[before[-1]] = flatten(tuple(own[axis] for axis in after), tuple(tensor.shape[axis] for axis in after))
    if all(len(before) == 1 for before, _ in runs):
        return replace(tensor, primitive=Map(substitute(body, axes)))
    if not isinstance(body, Load) or not _viewed(source):
        return tensor
    stride = body.offset.stride
    if any(stride(a) != stride(b) * source.shape[b] for run, _ in runs for a, b in pairwise(run)):
        return tensor
    flat = replace(body.tensor, shape=(body.tensor.count,), primitive=Alias(body.tensor.at()))
    return replace(tensor, primitive=Map(flat.at([body.offset.substitute(axes)])))


def alias_views(graph: Graph) -> Graph:
    return graph.rewrite(_alias_if_in_order)


def _alias_if_in_order(tensor: Tensor) -> Tensor:
    source = _viewed(tensor)
    if isinstance(source, Load) and source.tensor.count == tensor.count and source.offset == contiguous(tensor.shape):
        return replace(tensor, primitive=Alias(source.tensor.at()))
    return tensor
