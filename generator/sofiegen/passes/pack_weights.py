"""Turns each product of events with a constant matrix into a dense layer with packed weights.

1. A constant that the epilogue first adds to every event is packed as the bias.
2. A left operand that is not one contiguous row for each event is copied into that form.
3. An epilogue that mixes events is split off as a map of its own.
"""

from dataclasses import replace

from sofiegen.ir.events import Access, access, event_rank, strategy_for
from sofiegen.ir.expression import Apply, Expression, Function, Load, Product, loads, parts, rewrite
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along, contiguous
from sofiegen.ir.primitives import Dense, Map, MatMul, Pack
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.choose_layouts import copy_in_order


def pack_weights(graph: Graph) -> Graph:
    return graph.rewrite(_as_dense_layer)


def _as_dense_layer(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul) or tensor.is_constant:
        return tensor
    if product.left.tensor.is_constant:
        product = replace(product, left=product.right, right=product.left)
    column = product.column_axis(tensor.shape)
    leading = tensor.shape[:column]
    events = tuple(extent for extent in leading if extent != 1)
    inputs, outputs = product.depth, 1 if column is None else tensor.shape[column]
    is_matrix = product.right.tensor.is_constant and product.right.offset.axes <= {DEPTH, column}
    if not (is_matrix and inputs != 0 and event_rank(tensor.shape, events) is not None):
        return tensor
    if not (isinstance(inputs, int) and isinstance(outputs, int)):
        return tensor

    left = product.left
    if left.offset != contiguous(leading) * inputs + along(DEPTH, inputs) or access(left, leading) != Access.OWN:
        left = copy_in_order(left, dict(enumerate(leading)) | {DEPTH: inputs})
        if access(left, leading) != Access.OWN:
            return tensor

    bias, epilogue = _split_bias(product.epilogue, column)
    to_layer = {} if column is None else {column: along(0, outputs)}
    weights = product.right.substitute(to_layer)
    pack = Pack(strategy_for(events), inputs, outputs, weights, bias.substitute(to_layer) if bias else None)
    layer = Tensor((), tensor.dtype, pack, name=f"{weights.tensor.name}_packed").at()

    if all(access(load, leading) != Access.MIXED for load in loads(epilogue)):
        return replace(tensor, primitive=Dense(events, left, layer, epilogue))
    sums = replace(tensor, primitive=Dense(events, left, layer, Product()))
    return replace(tensor, primitive=Map(rewrite(epilogue, lambda part: sums.at() if part == Product() else None)))


def _split_bias(epilogue: Expression, column: int | None) -> tuple[Load | None, Expression]:
    users = [part for part in parts(epilogue) if isinstance(part, Apply) and Product() in part.operands]
    if len(users) == 1 and users[0].function == Function.ADD:
        for operand in users[0].operands:
            if isinstance(operand, Load) and operand.tensor.is_constant and operand.offset.axes <= {column}:
                return operand, rewrite(epilogue, lambda part: Product() if part is users[0] else None)
    return None, epilogue
