"""Computes the products of 8-bit integers with a constant matrix of them as integers.

That is each exact product, and each float product of two dequantised factors. The scales of the second kind move behind
the sum, which has no rounding error at all.
"""

from dataclasses import dataclass, replace

from sofiegen.backends.cpu.whole_layers import Layer, definition, unviewed, whole
from sofiegen.ir.dtypes import BOOL, BYTES, FLOAT32, INT32
from sofiegen.ir.expression import Apply, Expression, Function
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index
from sofiegen.ir.primitives import ExactProduct, MatMul
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Alias, Load, Map, Tensor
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
        return {axis for load in (self.zero, self.scale) if load for axis in unviewed(load).offset.axes}


def find_integer_layers(graph: Graph) -> Graph:
    return graph.rewrite(_as_integer_layer)


def _as_integer_layer(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul | ExactProduct):
        return tensor
    layer = Layer.of(tensor, product.depth, product.left, product.right)
    if not layer or (isinstance(product, MatMul) and layer.inputs > _MOST_TERMS):
        return tensor
    left, right = _factor(layer.x), _factor(layer.weights)
    if not (left and right) or DEPTH in left.parameter_axes | right.parameter_axes:
        return tensor
    zeros = _zero_points(left, layer.rows), _zero_points(right, layer.columns)
    value: Expression = replace(layer, x=left.steps, weights=right.steps).sums(INT32, *zeros)
    if isinstance(product, MatMul):
        value = Apply(Function.CAST, (value,))
        for scale in _smaller_first([unviewed(each.scale) for each in (left, right) if each.scale], tensor):
            value = Apply(Function.MULTIPLY, (value, scale))
    return replace(tensor, primitive=Map(value))


def _factor(load: Load, functions_left: int = 3) -> _Factor | None:
    """As DequantizeLinear and MatMulInteger build it, and through any transposes, slices and reshapes after them."""
    load = unviewed(load)
    if isinstance(load.tensor.primitive, Alias):
        return _reshaped_factor(load, functions_left)
    match definition(load) if functions_left else None:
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
    steps = whole(factor.steps, dict(enumerate(source.shape)))
    reshaped = replace(load.tensor, dtype=steps.dtype, primitive=Alias(steps))
    zero, scale = (each and _at_origin(each) for each in (factor.zero, factor.scale))
    return _Factor(reshaped.at(load.position), zero, scale)


def _at_origin(load: Load) -> Load:
    return load.substitute(dict.fromkeys(load.offset.axes, Index()))


def _zero_points(factor: _Factor, lines: dict[int, Size]) -> Load | None:
    """One for all lines, or one for each."""
    if factor.zero is None:
        return None
    zero = unviewed(factor.zero)
    return whole(zero, lines) if zero.offset.axes else whole(_at_origin(factor.zero), {})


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
