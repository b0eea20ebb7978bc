"""Stores each tensor with its axes in the order that suits it, and leaves a view in its place for its readers.

So channels that a convolution puts last stay last through all that follows, until something needs them elsewhere.
1. A map, a reduction or a concatenation takes the order of its widest operand.
2. A product with a constant matrix has that matrix's outputs last, and the other axes in its input's order.
3. A product whose input is not contiguous along the summed axis reads a copy, which its producer can then join.
"""

from dataclasses import replace

from sofiegen.ir.expression import Expression, operands_of
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along, subscript_axis
from sofiegen.ir.primitives import Concat, MatMul, Reduce
from sofiegen.ir.rewriting import substitute, with_expressions
from sofiegen.ir.size import Shape, estimate, is_batch
from sofiegen.ir.tensor import Load, Lookup, Map, Tensor
from sofiegen.passes.forward_views import read_through_views
from sofiegen.passes.order_operands import with_contiguous_depth


def choose_layouts(graph: Graph) -> Graph:
    return graph.rewrite(lambda tensor: _laid_out(read_through_views(tensor)))


def _laid_out(tensor: Tensor) -> Tensor:
    primitive = tensor.primitive
    if tensor.is_constant or (isinstance(primitive, Map) and isinstance(primitive.body, Load)):
        return tensor
    if isinstance(primitive, MatMul):
        return _laid_out_product(tensor, primitive)
    if isinstance(primitive, Map | Reduce | Concat):
        return _stored_as(tensor, _order(tensor.shape, max(map(_strides, primitive.expressions), key=len)))
    return tensor


def _laid_out_product(tensor: Tensor, product: MatMul) -> Tensor:
    order = list(range(tensor.rank))
    for left, right in ((product.left, product.right), (product.right, product.left)):
        columns = right.offset.axes - {DEPTH}
        if right.tensor.is_constant and len(columns) <= 1 and columns.isdisjoint(left.offset.axes):
            product = replace(product, left=left, right=right)
            order = sorted(_order(tensor.shape, _strides(left)), key=lambda axis: axis in columns)
            break
    # The copy comes after the choice of order, so that it has that order too.
    return _stored_as(replace(tensor, primitive=product), order)


def _strides(expression: Expression, *, is_subscript: bool = False) -> dict[int, int]:
    """The typical distance in memory along each axis, for the load that moves along the most."""
    load = expression.load if isinstance(expression, Lookup) else expression
    if not isinstance(load, Load):
        return max((_strides(x, is_subscript=is_subscript) for x in operands_of(expression)), key=len, default={})
    if load.tensor.is_constant and load is expression and not is_subscript:
        return {}
    strides = {axis: abs(estimate(stride)) for axis, stride in load.offset.terms}
    for number, subscript in enumerate(operands_of(expression)):
        jump = strides.get(subscript_axis(number), 0)
        strides = {axis: jump * stride for axis, stride in _strides(subscript, is_subscript=True).items()} | strides
    return {axis: stride for axis, stride in strides.items() if axis >= 0}


def _order(shape: Shape, strides: dict[int, int]) -> list[int]:
    """Axes without a stride keep their places. A batch goes first, as it may be too short to fill a vector."""
    by_stride = iter(sorted(sorted(strides), key=lambda axis: (not is_batch(shape[axis]), -strides[axis])))
    return [next(by_stride) if axis in strides else axis for axis in range(len(shape))]


def _stored_as(tensor: Tensor, order: list[int]) -> Tensor:
    shape = tensor.shape
    long = [axis for axis in order if shape[axis] != 1]
    if long == sorted(long):
        return with_contiguous_depth(tensor)
    axes = {axis: along(place, shape[axis]) for place, axis in enumerate(order)}
    primitive = with_expressions(tensor.primitive, lambda expression: substitute(expression, axes))
    if isinstance(primitive, Concat):
        primitive = replace(primitive, axis=order.index(primitive.axis))
    stored = with_contiguous_depth(replace(tensor, shape=tuple(shape[axis] for axis in order), primitive=primitive))
    return replace(tensor, primitive=Map(stored.at(along(axis, shape[axis]) for axis in order)), nodes=())
