"""Computes the products of 8-bit integers with a constant matrix of them as integers.

1. `find_integer_layers` takes each exact product, and each float product of two dequantised factors. The scales of the
   second kind move behind the sum, which has no rounding error at all.
2. `finish_integer_layers` makes the map that alone reads a layer's sums its epilogue.
"""

from collections import Counter
from dataclasses import dataclass, replace

from sofiegen.backends.cpp.vector_forms import is_integer_vector, reads_by_vectors
from sofiegen.backends.cpu.pack_weights import has_even_rows
from sofiegen.backends.cpu.primitives import IntegerDense, IntegerPack
from sofiegen.ir.dtypes import BOOL, BYTES, FLOAT32, INT32
from sofiegen.ir.expression import Apply, Expression, Function, IntegerProduct
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, contiguous, long_axes
from sofiegen.ir.primitives import ExactProduct, MatMul
from sofiegen.ir.rewriting import replace_loads, substitute
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Alias, Load, Map, Tensor, loads
from sofiegen.passes.order_operands import computed

_MOST_TERMS = (2**31 - 1) // (255 * 255)
"""A longer sum may wrap round, which is what an exact product means, but not what a float one does."""


@dataclass(frozen=True)
class _Factor:
    """(steps - zero) * scale, where the first two are of one 8-bit type."""

    steps: Load
    zero: Load | None = None
    scale: Load | None = None

    @property
    def parameter_axes(self) -> set[int]:
        return {axis for load in (self.zero, self.scale) if load for axis in _unviewed(load).offset.axes}


def find_integer_layers(graph: Graph) -> Graph:
    return graph.rewrite(_as_integer_layer)


def _as_integer_layer(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul | ExactProduct) or tensor.is_constant or 0 in tensor.shape:
        return tensor
    x, weights = (product.right, product.left) if product.left.tensor.is_constant else (product.left, product.right)
    depth, columns = product.depth, weights.offset.axes - {DEPTH}
    column = min(columns, default=tensor.rank)
    outputs = (*tensor.shape, 1)[column]
    is_layer = weights.tensor.is_constant and len(columns) <= 1 and column not in x.offset.axes
    if not (is_layer and isinstance(outputs, int) and isinstance(depth, int) and depth > 0):
        return tensor
    left, right = _factor(x), _factor(weights)
    if not (left and right) or DEPTH in left.parameter_axes | right.parameter_axes:
        return tensor
    if isinstance(product, MatMul) and depth > _MOST_TERMS:
        return tensor

    rows = {axis: extent for axis, extent in enumerate(tensor.shape) if axis != column}
    outputs_first = _unviewed(right.steps).offset.stride(DEPTH) == 1  # As they are stored, which saves a copy.
    matrix = _whole(right.steps, {column: outputs, DEPTH: depth} if outputs_first else {DEPTH: depth, column: outputs})
    pack = IntegerPack(depth, outputs, matrix, outputs_first, _zero_points(right, {column: outputs}))
    layer = Tensor((), INT32, pack, f"{matrix.tensor.name}_packed", ())
    if not layer.is_constant:
        return tensor
    dense = IntegerDense(_whole(left.steps, rows | {DEPTH: depth}), _zero_points(left, rows), layer.at())
    sums = replace(tensor, shape=(*rows.values(), outputs), dtype=INT32, primitive=dense)
    value: Expression = sums.at(along(axis, extent) for axis, extent in (rows | {column: outputs}).items())
    if isinstance(product, MatMul):
        value = Apply(Function.CAST, (value,))
        for scale in _smaller_first([_unviewed(each.scale) for each in (left, right) if each.scale], tensor):
            value = Apply(Function.MULTIPLY, (value, scale))
    return replace(tensor, primitive=Map(value))


def _unviewed(load: Load) -> Load:
    while isinstance(source := _definition(load), Load):
        load = source
    return load


def _definition(load: Load) -> Expression | None:
    primitive = load.tensor.primitive
    return substitute(primitive.body, dict(enumerate(load.position))) if isinstance(primitive, Map) else None


def _factor(load: Load, functions_left: int = 3) -> _Factor | None:
    """As DequantizeLinear and MatMulInteger build it, and through any transposes, slices and reshapes after them."""
    load = _unviewed(load)
    if isinstance(load.tensor.primitive, Alias):
        return _reshaped_factor(load, functions_left)
    match _definition(load) if functions_left else None:
        case Apply(Function.CAST, (Load() as steps,), dtype) if steps.dtype in BYTES and dtype == FLOAT32:
            return _Factor(steps)
        case Apply(Function.SUBTRACT, (Load() as first, Load() as second)):
            value, zero = _factor(first, 1), _factor(second, 1)
            if value and zero and value.steps.dtype == zero.steps.dtype and functions_left > 1:
                return _Factor(value.steps, zero.steps)
        case Apply(Function.MULTIPLY, (Load() as first, Load() as scale)) if functions_left == 3:
            return (centred := _factor(first, 2)) and replace(centred, scale=scale)
    return None


def _reshaped_factor(load: Load, functions_left: int) -> _Factor | None:
    source = load.tensor
    while isinstance(source.primitive, Alias):
        source = source.operands[0]
    factor = _factor(source.at(), functions_left)
    if factor is None or factor.parameter_axes:
        return None
    steps = _whole(factor.steps, dict(enumerate(source.shape)))
    reshaped = replace(load.tensor, dtype=steps.dtype, primitive=Alias(steps))
    zero, scale = (each and _at_origin(each) for each in (factor.zero, factor.scale))
    return _Factor(reshaped.at(load.position), zero, scale)


def _at_origin(load: Load) -> Load:
    return load.substitute(dict.fromkeys(load.offset.axes, Index()))


def _whole(load: Load, extents: dict[int, Size]) -> Load:
    """A row-major tensor of those axes. It is an alias if they lie so already."""
    return computed(load, extents, load.tensor.name).tensor.at()


def _zero_points(factor: _Factor, lines: dict[int, Size]) -> Load | None:
    """One for all lines, or one for each."""
    if factor.zero is None:
        return None
    zero = _unviewed(factor.zero)
    return _whole(zero, lines) if zero.offset.axes else _whole(_at_origin(factor.zero), {})


def _smaller_first(scales: list[Load], product: Tensor) -> list[Load]:
    """In that order nothing overflows or underflows unless the result does. The product of the scales might."""
    if len(scales) < 2:
        return scales
    first, second = scales
    in_order = Apply(Function.LESS, (Apply(Function.ABS, (first,)), Apply(Function.ABS, (second,))), BOOL)
    extents = {axis: product.shape[axis] for axis in sorted(first.offset.axes | second.offset.axes)}
    return [
        computed(Apply(Function.WHERE, (in_order, *pair)), extents, f"{product.name}_scale", product.nodes)
        for pair in ((first, second), (second, first))
    ]


def finish_integer_layers(graph: Graph) -> Graph:
    reads = Counter(load.tensor for tensor in graph.tensors() for load in set(tensor.primitive.loads))
    reads.update(graph.roots)
    read_once: set[Tensor] = set()

    def with_epilogue(tensor: Tensor, original: Tensor) -> Tensor:
        if isinstance(tensor.primitive, IntegerDense) and reads[original] == 1:
            read_once.add(tensor)
        elif isinstance(tensor.primitive, Map):
            for load in loads(tensor.primitive.body):
                if load.tensor in read_once and (joined := _joined(load, tensor, tensor.primitive.body)):
                    return joined
        return tensor

    return graph.rewrite_with_originals(with_epilogue)


def _joined(sums: Load, reader: Tensor, body: Expression) -> Tensor | None:
    dense, shape = sums.tensor.primitive, reader.shape
    assert isinstance(dense, IntegerDense)
    axes = long_axes(shape)
    same_shape = [shape[axis] for axis in axes] == [extent for extent in sums.tensor.shape if extent != 1]
    is_vector = (body.dtype == FLOAT32 or is_integer_vector(body)) and reads_by_vectors(body, sums)
    if not (same_shape and sums.offset == contiguous(shape) and is_vector):
        return None
    if not all(has_even_rows(load, shape if dense.pack.outputs == 1 else shape[: axes[-1]]) for load in loads(body)):
        return None
    epilogue = replace_loads(body, lambda load: IntegerProduct() if load == sums else load)
    nodes = tuple(dict.fromkeys([*sums.tensor.nodes, *reader.nodes]))
    return replace(reader, primitive=replace(dense, epilogue=epilogue), nodes=nodes)
