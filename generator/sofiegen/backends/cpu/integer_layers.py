"""Computes the products of 8-bit integers with a constant matrix of them as integers.

That is each exact product, and each float product or convolution of two dequantised factors. The scales of the second
kind move behind the sum, which has no rounding error at all.
"""

from dataclasses import dataclass, replace

from sofiegen.backends.cpu.whole_layers import Layer, definition, unviewed, whole
from sofiegen.ir.convolution import patches_of
from sofiegen.ir.dtypes import BOOL, BYTES, FLOAT32, INT32
from sofiegen.ir.expression import Apply, Expression, Function, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, identity
from sofiegen.ir.primitives import Convolution, ExactProduct, MatMul
from sofiegen.ir.recording import recording
from sofiegen.ir.size import Size, estimate, product
from sofiegen.ir.tensor import Alias, Load, Map, Tensor
from sofiegen.ir.views import move_axis, reshape
from sofiegen.passes.order_operands import computed

_MOST_TERMS = (2**31 - 1) // (255 * 255)
"""A longer sum may wrap round, which is what an exact product means, but not what a float one does."""
_FEWEST_CHANNELS = 16
"""A convolution with fewer outputs would spend longer copying its windows than multiplying them."""


@dataclass(frozen=True)
class _Factor:
    """(steps - zero) * scale, where the first two are of one 8-bit type."""

    steps: Load
    zero: Load | None = None
    scale: Load | None = None

    @property
    def parameter_axes(self) -> set[int]:
        return {axis for load in (self.zero, self.scale) if load for axis in unviewed(load).offset.axes}

    def parameters(self, axes: dict[int, Index]) -> list[Load | None]:
        """The zero point and the scale, for a reader with other axes. They must vary along no more than these."""
        return [
            load and load.substitute(dict.fromkeys(load.offset.axes, Index()) | axes)
            for load in (self.zero, self.scale)
        ]


def find_integer_layers(graph: Graph) -> Graph:
    return graph.rewrite(_as_integer_layer)


def _as_integer_layer(tensor: Tensor) -> Tensor:
    match tensor.primitive:
        case Convolution() as convolution:
            with recording(name=tensor.name, nodes=tensor.nodes):
                return _on_windows(tensor, convolution)
        case MatMul(depth, first, second, Product()) | ExactProduct(_, depth, first, second):
            if layer := Layer.of(tensor, depth, first, second):
                left, right = _factor(layer.x), _factor(layer.weights)
                if left and right and DEPTH not in left.parameter_axes | right.parameter_axes:
                    return _summed(layer, left, right)
    return tensor


def _on_windows(tensor: Tensor, convolution: Convolution) -> Tensor:
    """Each window becomes a row of bytes. It is padded with the zero point, which stands for 0."""
    image, weights = convolution.image.tensor, convolution.weights.tensor
    left, right, outputs = _factor(image.at()), _factor(weights.at()), tensor.shape[-1]
    is_plain = convolution.groups == 1 and not convolution.transposed and estimate(outputs) >= _FEWEST_CHANNELS
    if not (is_plain and left and right) or left.parameter_axes or right.parameter_axes - {0}:
        return tensor
    pixels, depth, column = tensor.shape[:-1], product(weights.shape[1:]), along(tensor.rank - 1, outputs)
    steps, kernel = (
        whole(each.steps, dict(enumerate(x.shape))).tensor for each, x in ((left, image), (right, weights))
    )
    padding = whole(_at_origin(left.zero), {}).tensor if left.zero else 0
    rows = reshape(patches_of(steps, convolution.windows, 1, image.shape[-1], padding), (*pixels, depth))
    matrix = reshape(move_axis(kernel, 1, -1), (outputs, depth))
    left = _Factor(rows.at((*identity(pixels), along(DEPTH, depth))), *left.parameters({}))
    right = _Factor(matrix.at((column, along(DEPTH, depth))), *right.parameters({0: column}))
    layer = Layer.of(tensor, depth, left.steps, right.steps)
    # If the image's bytes are constant too, the layer takes those for its weights.
    return _summed(layer, left, right) if layer and layer.x == left.steps else tensor


def _summed(layer: Layer, left: _Factor, right: _Factor) -> Tensor:
    tensor = layer.result
    if tensor.dtype != INT32 and layer.inputs > _MOST_TERMS:
        return tensor
    zeros = _zero_points(left, layer.rows), _zero_points(right, layer.columns)
    value: Expression = replace(layer, x=left.steps, weights=right.steps).sums(INT32, *zeros)
    if tensor.dtype != INT32:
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
        case Apply(Function.SUBTRACT, (Load() as first, Load() as second)) if functions_left > 1:
            value, zero = _factor(first, 1), _factor(second, 1)
            if value and zero and value.steps.dtype == zero.steps.dtype:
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
    return _Factor(reshaped.at(load.position), *factor.parameters({}))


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
