"""Builds sliding windows. A convolution keeps the form [batch, ..., channels], and has weights in ONNX's order."""

from collections.abc import Callable, Sequence

from sofiegen.ir.build import contract, full, matmul, reduce
from sofiegen.ir.dtypes import FLOAT32, Number, carrier
from sofiegen.ir.index import DEPTH, Index, along, identity
from sofiegen.ir.lookups import scatter
from sofiegen.ir.primitives import Convolution, Reduction, Window
from sofiegen.ir.size import Size, excess, larger, product
from sofiegen.ir.tensor import Tensor, common_type
from sofiegen.ir.views import element, move_axis, narrow, pad, reshape, transpose, view, with_extent

_MOST_AXES_OF_A_KERNEL = 3


def convolve(x: Tensor, weights: Tensor, windows: Sequence[Window], groups: int, *, transposed: bool = False) -> Tensor:
    channels = weights.shape[1] * groups if transposed else weights.shape[0]
    shape = (x.shape[0], *(window.outputs for window in windows), channels)
    if groups == 1 and all(_is_pointwise(window, transposed) for window in windows):
        position = [along(DEPTH, x.shape[-1]), along(x.rank - 1, channels)][:: 1 if transposed else -1]
        image = [along(axis + 1, window.outputs) * window.stride for axis, window in enumerate(windows)]
        left = x.at([along(0, shape[0]), *image, along(DEPTH, x.shape[-1])])
        return contract(shape, x.shape[-1], left, weights.at([*position, *[Index()] * len(windows)]))
    dtype = common_type([x, weights])
    if weights.is_constant and weights.count and carrier(dtype) == FLOAT32 and len(windows) <= _MOST_AXES_OF_A_KERNEL:
        return Tensor(shape, dtype, Convolution(x.at(), weights.at(), tuple(windows), groups, transposed))
    return unfolded(x, weights, windows, groups, transposed)


def _is_pointwise(window: Window, transposed: bool) -> bool:
    unpadded = window.taps == 1 and window.before == 0 and window.after == 0
    return unpadded and not (transposed and (window.stride != 1 or window.outputs != window.inputs))


def padded_for(x: Tensor, axis: int, window: Window, value: Tensor | Number = 0) -> Tensor:
    """One axis with enough padding for every tap of every output."""
    return pad(x, axis, window.before, window.overhang, value)


def sliding(window: Window, output_axis: int, extent: Size, tap_axis: int) -> Index:
    """Where a tap lies in the padded axis."""
    return along(output_axis, extent) * window.stride + along(tap_axis, window.taps) * window.dilation


def under_taps(x: Tensor, axis: int, window: Window, padding: Number) -> Tensor:
    """What each output along one axis sees, with the taps as a new last axis."""
    shape = (*with_extent(x.shape, axis, window.outputs), window.taps)
    position = list(identity(shape)[:-1])
    position[axis] = sliding(window, axis, window.outputs, x.rank)
    return view(padded_for(x, axis, window, padding), shape, position)


def pooled(reduction: Reduction, x: Tensor, axis: int, window: Window) -> Tensor:
    return element(reduce(reduction, under_taps(x, axis, window, reduction.neutral(x.dtype)), -1), -1, 0)


def unfolded(x: Tensor, weights: Tensor, windows: Sequence[Window], groups: int, transposed: bool) -> Tensor:
    """The same convolution as a matrix product, with im2col before it or col2im after it."""
    return (_spread if transposed else gathered)(x, weights, windows, groups)


def patches_of(x: Tensor, windows: Sequence[Window], groups: int, inputs: Size, padding: Tensor | Number = 0) -> Tensor:
    """What each output sees of its group's channels, as [groups, batch, ..., taps, ..., inputs]."""
    for axis, window in enumerate(windows):
        x = padded_for(x, axis + 1, window, padding)
    pixels, taps = (x.shape[0], *(window.outputs for window in windows)), [window.taps for window in windows]
    shape, rank = (groups, *pixels, *taps, inputs), len(windows)
    at = identity(shape)
    image = (sliding(window, 2 + axis, window.outputs, 2 + rank + axis) for axis, window in enumerate(windows))
    return view(x, shape, [at[1], *image, at[0] * inputs + at[-1]])


def gathered(
    x: Tensor, weights: Tensor, windows: Sequence[Window], groups: int, multiply: Callable[..., Tensor] = matmul
) -> Tensor:
    channels, inputs = weights.shape[:2]
    assert isinstance(channels, int)
    patches = patches_of(x, windows, groups, inputs)
    pixels, depth = patches.shape[1 : x.rank], product(weights.shape[1:])
    matrices = transpose(reshape(move_axis(weights, 1, -1), (groups, channels // groups, depth)), [0, 2, 1])
    sums = multiply(reshape(patches, (groups, product(pixels), depth)), matrices)
    return reshape(transpose(sums, [1, 0, 2]), (*pixels, channels))


def _spread(x: Tensor, weights: Tensor, windows: Sequence[Window], groups: int) -> Tensor:
    rank, (channels, outputs) = len(windows), weights.shape[:2]
    assert isinstance(channels, int)
    pixels, taps = x.shape[:-1], [window.taps for window in windows]
    rows = transpose(reshape(x, (product(pixels), groups, channels // groups)), [1, 0, 2])
    matrices = reshape(move_axis(weights, 1, -1), (groups, channels // groups, product(taps) * outputs))
    shares = reshape(matmul(rows, matrices), (groups, *pixels, *taps, outputs))

    # The canvas holds all that the taps reach, and all of the result.
    margins = [excess(-window.before) for window in windows]
    extents = [
        margin + larger((window.inputs - 1) * window.stride + window.span, excess(window.before + window.outputs))
        for margin, window in zip(margins, windows, strict=True)
    ]
    at = identity(shares.shape)
    image = (
        sliding(window, 2 + axis, window.inputs, 2 + rank + axis) + Index(start=margins[axis])
        for axis, window in enumerate(windows)
    )
    canvas = full((pixels[0], *map(excess, extents), groups * outputs), 0, x.dtype)
    result = scatter(canvas, shares, [at[1], *image, at[0] * outputs + at[-1]], Reduction.SUM)
    for axis, window in enumerate(windows):
        result = narrow(result, axis + 1, margins[axis] + window.before, window.outputs)
    return result
