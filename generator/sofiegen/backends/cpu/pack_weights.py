"""Gives each product with a constant matrix, and each convolution, weights that are packed on load.

1. In a network of dense layers over one batch, a product becomes a layer of a chain. A constant that its epilogue first
   adds to every event is packed as the bias. An epilogue that mixes events is split off as a map of its own.
2. Any other product, and a convolution, absorbs a bias and a ReLU. The rest becomes a map.
3. A left operand whose rows do not lie as the kernel needs is copied.
"""

from dataclasses import replace
from functools import partial

from sofiegen.backends.cpu.absorb import absorb
from sofiegen.backends.cpu.events import Access, access, event_rank, strategy_for
from sofiegen.backends.cpu.primitives import Dense, Pack, PackedConvolution, PackedProduct, PackFilter
from sofiegen.ir.expression import Expression, Load, Product, loads, rewrite
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, contiguous, long_axes
from sofiegen.ir.primitives import Convolution, Loop, Map, MatMul
from sofiegen.ir.size import Shape, Size, alternatives, is_static, product, symbols_in
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.order_operands import copy_in_order, runs_forwards


def pack_weights(graph: Graph) -> Graph:
    """Chains cost compile time and a second copy of the weights. They pay where the layers are all of the work."""
    tensors = graph.tensors()
    batches = {layer.events for layer in map(_as_layer, tensors) if layer}
    has_other_work = any(isinstance(tensor.primitive, Convolution | Loop) for tensor in tensors)
    in_loop = any(tensor.region.steps for tensor in graph.inputs.values())
    return graph.rewrite(partial(_packed, chains=not in_loop and len(batches) == 1 and not has_other_work))


def _packed(tensor: Tensor, chains: bool) -> Tensor:
    if isinstance(tensor.primitive, Convolution):
        return _packed_convolution(tensor, tensor.primitive)
    layer = _as_layer(tensor)
    return tensor if layer is None else (layer.in_chain() if chains else None) or layer.by_rows()


def _as_layer(tensor: Tensor) -> "_Layer | None":
    primitive = tensor.primitive
    if not isinstance(primitive, MatMul) or tensor.is_constant or primitive.depth == 0 or 0 in tensor.shape:
        return None
    column = primitive.column_axis(tensor.shape)
    outputs = 1 if column is None else tensor.shape[column]
    weights = primitive.right
    is_matrix = weights.tensor.is_constant and weights.offset.axes <= {DEPTH, column}
    is_fixed = is_static([primitive.depth, outputs, weights.offset.start])
    return _Layer(tensor, primitive, column) if is_matrix and is_fixed else None


def _then(sums: Tensor, epilogue: Expression) -> Tensor:
    if epilogue == Product():
        return sums
    return replace(sums, primitive=Map(rewrite(epilogue, lambda part: sums.at() if part == Product() else None)))


class _Layer:
    def __init__(self, tensor: Tensor, product: MatMul, column: int | None) -> None:
        self.tensor, self.product, self.column = tensor, product, column
        self.leading: Shape = tensor.shape[:column]
        self.events = tuple(extent for extent in self.leading if extent != 1)
        inputs, outputs = product.depth, 1 if column is None else tensor.shape[column]
        assert isinstance(inputs, int) and isinstance(outputs, int)
        self.inputs, self.outputs = inputs, outputs
        self.weights = product.right.substitute({} if column is None else {column: along(0, outputs)})
        if not runs_forwards(self.weights):
            self.weights = copy_in_order(self.weights, {DEPTH: inputs, 0: outputs})

    def in_chain(self) -> Tensor | None:
        events, count = self.events, product(self.events)
        is_batch = len(events) <= 1 and (isinstance(count, int) or symbols_in(count) == alternatives(count))
        if not is_batch or event_rank(self.tensor.shape, events) is None:
            return None
        left = self.product.left
        if left.offset != self._rows(self.inputs) or access(left, self.leading) != Access.OWN:
            left = self._contiguous_left()
        absorbed = absorb(self.product.epilogue, self.column, self.outputs, bias_only=True)
        layer = self._pack(Pack(strategy_for(events), self.inputs, self.outputs, self.weights, absorbed.bias))
        if all(access(load, self.leading) != Access.MIXED for load in loads(absorbed.rest)):
            return replace(self.tensor, primitive=Dense(events, left, layer, absorbed.rest))
        return _then(replace(self.tensor, primitive=Dense(events, left, layer, Product())), absorbed.rest)

    def by_rows(self) -> Tensor:
        left, axes = self.product.left, long_axes(self.leading)
        stride = left.offset.stride(axes[-1]) if axes else self.inputs
        if left.offset.terms != self._rows(stride).terms or not runs_forwards(left):
            left, stride = self._contiguous_left(), self.inputs
        absorbed = absorb(self.product.epilogue, self.column, self.outputs)
        layer = self._pack(Pack(None, self.inputs, self.outputs, self.weights, absorbed.bias))
        sums = PackedProduct(product(self.leading), stride, left, layer, absorbed.relu)
        return _then(replace(self.tensor, primitive=sums), absorbed.rest)

    def _rows(self, stride: Size) -> Index:
        return contiguous(self.leading) * stride + along(DEPTH, self.inputs)

    def _contiguous_left(self) -> Load:
        return copy_in_order(self.product.left, dict(enumerate(self.leading)) | {DEPTH: self.inputs})

    def _pack(self, pack: Pack) -> Load:
        return Tensor((), self.tensor.dtype, pack, name=f"{self.weights.tensor.name}_packed").at()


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
