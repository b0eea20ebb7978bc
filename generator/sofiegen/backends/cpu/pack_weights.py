"""Gives each product with a constant matrix, and each convolution, weights that are packed on load.

1. A product becomes a dense layer. A constant that its epilogue first adds to every row is packed as the bias.
2. A left operand whose rows are not evenly spaced is copied. An epilogue that reads such rows is split off as a map.
3. A convolution absorbs a bias and a ReLU. The rest of its epilogue becomes a map.
"""

from dataclasses import replace

from sofiegen.backends.cpu.absorb import absorb
from sofiegen.backends.cpu.primitives import Dense, Pack, PackedConvolution, PackFilter
from sofiegen.ir.expression import Expression, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along, contiguous, long_axes
from sofiegen.ir.primitives import Convolution, MatMul
from sofiegen.ir.rewriting import rewrite
from sofiegen.ir.size import Shape, is_static
from sofiegen.ir.tensor import Map, Tensor, indices
from sofiegen.passes.order_operands import copy_in_order, runs_forwards


def pack_weights(graph: Graph) -> Graph:
    return graph.rewrite(_packed)


def _packed(tensor: Tensor) -> Tensor:
    match tensor.primitive:
        case Convolution() as convolution:
            return _packed_convolution(tensor, convolution)
        case MatMul() as product if not tensor.is_constant and product.depth != 0 and 0 not in tensor.shape:
            return _packed_product(tensor, product)
    return tensor


def _packed_product(tensor: Tensor, product: MatMul) -> Tensor:
    column, left, weights = product.column_axis(tensor.shape), product.left, product.right
    inputs, outputs = product.depth, 1 if column is None else tensor.shape[column]
    is_matrix = weights.tensor.is_constant and weights.offset.axes <= {DEPTH, column}
    if not (is_matrix and isinstance(inputs, int) and isinstance(outputs, int) and is_static([weights.offset.start])):
        return tensor
    weights = weights.substitute({} if column is None else {column: along(0, outputs)})
    if not runs_forwards(weights):
        weights = copy_in_order(weights, {DEPTH: inputs, 0: outputs})
    leading = tensor.shape[:column]
    if not (has_even_rows(left, leading) and runs_forwards(left) and (inputs == 1 or left.offset.stride(DEPTH) == 1)):
        left = copy_in_order(left, dict(enumerate(leading)) | {DEPTH: inputs})

    absorbed = absorb(product.epilogue, column, outputs, bias_only=True)
    pack = Pack(inputs, outputs, weights, absorbed.bias)
    layer = Tensor((), tensor.dtype, pack, name=f"{weights.tensor.name}_packed").at()
    events = tuple(extent for extent in leading if extent != 1)
    if has_even_rows(absorbed.rest, leading):
        return replace(tensor, primitive=Dense(events, left, layer, absorbed.rest))
    return _then(replace(tensor, primitive=Dense(events, left, layer, Product())), absorbed.rest)


def has_even_rows(value: Expression, leading: Shape) -> bool:
    """Whether each of its loads and coordinates moves by a fixed step from one row to the next."""
    axes, rows = long_axes(leading), contiguous(leading)
    return all(
        index.stride(axis) == rows.stride(axis) * index.stride(axes[-1]) for index in indices(value) for axis in axes
    )


def _then(sums: Tensor, epilogue: Expression) -> Tensor:
    if epilogue == Product():
        return sums
    return replace(sums, primitive=Map(rewrite(epilogue, lambda part: sums.at() if part == Product() else None)))


def _packed_convolution(tensor: Tensor, convolution: Convolution) -> Tensor:
    channels, weights = tensor.shape[-1], convolution.weights.tensor
    assert isinstance(channels, int)
    absorbed = absorb(convolution.epilogue, tensor.rank - 1, channels)
    bias = absorbed.bias
    if bias and bias.offset != along(0, channels):
        bias = copy_in_order(bias, {0: channels})
    pack = PackFilter(weights.at(), bias, convolution.windows, convolution.groups, convolution.transposed)
    layer = Tensor((), tensor.dtype, pack, name=f"{weights.name}_packed").at()
    sums = PackedConvolution(convolution.image, layer, convolution.windows, absorbed.relu)
    return _then(replace(tensor, primitive=sums), absorbed.rest)
