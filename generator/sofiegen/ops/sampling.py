"""Operators that read an image at places which the data chooses: grids, regions and deformed kernels."""

from collections.abc import Sequence
from dataclasses import replace

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, full, matmul, measure, positions, reduce
from sofiegen.ir.dtypes import INT64, carrier
from sofiegen.ir.expression import Function
from sofiegen.ir.index import along, identity
from sofiegen.ir.lookups import Place
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_at_most, require_equal
from sofiegen.ir.size import Size, product, show
from sofiegen.ir.tensor import Tensor, apply, where
from sofiegen.ir.views import broadcast_to, element, reshape
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import one_of, sizes
from sofiegen.ops.arithmetic import clamp
from sofiegen.ops.convolution import checked_filter
from sofiegen.ops.interpolation import (
    Taps,
    ceil,
    cubic_weights,
    floor,
    interpolated,
    linear_weights,
    neighbours,
    with_trailing,
    within,
)
from sofiegen.ops.windows import image_axes, per_axis, sliding_windows


def _shaped(x: Tensor, shape: Sequence[Size], role: str) -> Tensor:
    """Checked to have this shape, and in the type of its arithmetic."""
    problem = f"its {role} has shape {show(x.shape)}, and needs {show(shape)}"
    require_equal(x.rank, len(shape), problem)
    for actual, wanted in zip(x.shape, shape, strict=True):
        require_equal(actual, wanted, problem)
    return cast(broadcast_to(x, shape), carrier(x.dtype))


def _reflected(places: Tensor, extent: Size, align_corners: int) -> Tensor:
    """The mirrors stand on the outermost elements, or half an element beyond them."""
    mirror, period = (0, 2 * (extent - 1)) if align_corners else (-0.5, 2 * extent)
    # A period of 0 gives NaN, which as a place is 0.
    phase = apply(Function.FMOD, apply(Function.ABS, places - mirror), period)
    return apply(Function.MINIMUM, phase, period - phase) + mirror


def _taps(coordinates: Tensor, mode: str) -> Taps:
    if mode == "nearest":
        return Taps(with_trailing(apply(Function.ROUND, coordinates)))
    places, distance = neighbours(coordinates, 1 if mode == "linear" else 2)
    return Taps(places, linear_weights(distance) if mode == "linear" else cubic_weights(distance))


def _zero_outside(taps: Taps, extent: Size) -> Taps:
    return replace(taps, present=within(taps.places, extent))


@operator("GridSample", since=16)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: bytes = b"linear", padding_mode: bytes = b"zeros"
) -> Tensor:
    # Opset 20 dropped the "bi".
    kind = one_of(mode, "mode", "nearest", "linear", "cubic", "bilinear", "bicubic").removeprefix("bi")
    padding = one_of(padding_mode, "padding_mode", "zeros", "border", "reflection")
    rank, image = len(image_axes(x)), grid.shape[1:-1]
    require_equal(grid.rank, x.rank, f"its grid of shape {show(grid.shape)} does not suit {rank} image axes")
    grid = reshape(_shaped(grid, (x.shape[0], *image, rank), "grid"), (x.shape[0], 1, *image, rank))
    all_taps = []
    for axis, extent in enumerate(x.shape[2:]):
        doubled = element(grid, -1, rank - 1 - axis) + 1
        taps = _taps(doubled / 2 * (extent - 1) if align_corners else (doubled * extent - 1) / 2, kind)
        if padding == "reflection":
            taps = replace(taps, places=_reflected(taps.places, extent, align_corners))
        all_taps.append(_zero_outside(taps, extent) if padding == "zeros" else taps)
    shape = (*x.shape[:2], *image)
    return cast(interpolated(x, shape, [*identity(shape)[:2], *all_taps]), x.dtype)


@operator("AffineGrid", since=20)
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    shape = sizes(size, "size")
    if len(shape) not in (4, 5):
        raise ModelError(f"its size is {show(shape)}, and needs 4 or 5 numbers. Export the model again.")
    batch, rank = shape[0], len(shape) - 2
    matrices = reshape(_shaped(theta, (batch, rank, rank + 1), "theta"), (batch, *[1] * rank, rank, rank + 1))
    grid = element(matrices, -1, rank)
    for axis, extent in enumerate(shape[2:]):
        if align_corners:
            require_at_most(2, extent, "it aligns the corners of a single element, about which ONNX's tools disagree")
        steps = cast(2 * positions(extent, rank - axis) - (extent - 1), grid.dtype)
        grid = grid + element(matrices, -1, rank - 1 - axis) * (steps / (extent - 1 if align_corners else extent))
    return cast(grid, theta.dtype)


def _most(counts: Tensor) -> Size:
    """The largest, and at least 1."""
    largest = reduce(Reduction.MAX, reshape(counts, [counts.count]), 0)
    return measure(cast(apply(Function.RELU, largest - 1), INT64)) + 1


def _over_regions(x: Tensor, images: Tensor, rows: Taps, columns: Taps, reduction: Reduction) -> Tensor:
    """The fields of the taps are [region, bin, ...], with any number of axes of taps."""
    regions, height, width = *rows.places.shape[:2], columns.places.shape[1]

    def placed(taps: Taps, *bins: Size) -> Taps:
        full_shape = taps.places.shape
        shape = (regions, 1, *bins, product(full_shape[2:]))
        weights, present = (
            field and reshape(broadcast_to(field, full_shape), shape) for field in (taps.weights, taps.present)
        )
        return Taps(reshape(taps.places, shape), weights, present)

    # A lookup would count a negative one from the end.
    images = with_trailing(where(images < 0, x.shape[0], images), 3)
    sources: list[Place | Taps] = [images, along(1, x.shape[1]), placed(rows, height, 1), placed(columns, 1, width)]
    return cast(interpolated(x, (regions, x.shape[1], height, width), sources, reduction), x.dtype)


def _checked_regions(x: Tensor, rois: Tensor, columns: int) -> Tensor:
    require_equal(x.rank, 4, f"its input has shape {show(x.shape)}, and needs rank 4")
    return _shaped(rois, (product(rois.shape[:1]), columns), "rois")


@operator("RoiAlign", since=16)
def roi_align(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: bytes = b"half_pixel",
    mode: bytes = b"avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    shift = one_of(coordinate_transformation_mode, "coordinate_transformation_mode", "half_pixel", "output_half_pixel")
    is_average = one_of(mode, "mode", "avg", "max") == "avg"
    height, width = per_axis([output_height, output_width], 2, "its output's shape", 1)
    corners = _checked_regions(x, rois, 4) * spatial_scale - (0.5 if shift == "half_pixel" else 0)

    def taps_along(column: int, bins: int, extent: Size) -> Taps:
        start, end = (with_trailing(element(corners, 1, corner), 2) for corner in (column, column + 2))
        bin_size = (end - start if shift == "half_pixel" else apply(Function.MAXIMUM, end - start, 1)) / bins
        samples = full(start.shape, sampling_ratio, start.dtype) if sampling_ratio > 0 else ceil(bin_size)
        sample = cast(positions(sampling_ratio if sampling_ratio > 0 else _most(samples)), start.dtype)
        # A region that needs fewer samples than the others repeats its last, which an average then leaves out.
        counts = sample < samples if is_average else samples > 0
        sample, samples = apply(Function.MINIMUM, sample, samples - 1), apply(Function.MAXIMUM, samples, 1)
        at = start + cast(positions(bins, 1), start.dtype) * bin_size + (sample + 0.5) * bin_size / samples
        places, distance = neighbours(clamp(at, 0, extent - 1), 1)
        weights = linear_weights(distance) / with_trailing(samples) if is_average else linear_weights(distance)
        return Taps(places, weights, with_trailing(counts & (at >= -1) & (at <= extent)))

    images = _shaped(batch_indices, corners.shape[:1], "batch_indices")
    rows, columns = taps_along(1, height, x.shape[2]), taps_along(0, width, x.shape[3])
    return _over_regions(x, images, rows, columns, Reduction.SUM if is_average else Reduction.MAX)


@operator("RoiAlign", since=10)
def roi_align_10(
    *inputs: Tensor,
    mode: bytes = b"avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    return roi_align(
        *inputs,
        coordinate_transformation_mode=b"output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@operator("MaxRoiPool")
def max_roi_pool(x: Tensor, rois: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0) -> Tensor:
    height, width = per_axis(pooled_shape, 2, "pooled_shape", 1)
    rois = _checked_regions(x, rois, 5)
    scaled = rois * spatial_scale
    corners = apply(Function.COPY_SIGN, floor(apply(Function.ABS, scaled) + 0.5), scaled)

    def taps_along(column: int, bins: int, extent: Size) -> Taps:
        start, end = (with_trailing(element(corners, 1, corner), 2) for corner in (column, column + 2))
        bin_size, number = apply(Function.MAXIMUM, end - start + 1, 1) / bins, cast(positions(bins, 1), start.dtype)
        first = clamp(start + floor(number * bin_size), 0, extent)
        stop = clamp(start + ceil((number + 1) * bin_size), 0, extent)
        places = apply(Function.MINIMUM, first + cast(positions(_most(stop - first)), start.dtype), stop - 1)
        return Taps(places, present=first < stop)

    rows, columns = taps_along(2, height, x.shape[2]), taps_along(1, width, x.shape[3])
    return _over_regions(x, cast(element(rois, 1, 0), INT64), rows, columns, Reduction.MAX)


@operator("DeformConv", since=19)
def deform_conv(
    x: Tensor,
    weights: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    offset_group: int = 1,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    outputs, inputs, *kernel = checked_filter(x, weights, kernel_shape, group)
    channels, batch, rank = inputs * group, x.shape[0], len(kernel)
    require_equal(x.shape[1], channels, f"its input has {x.shape[1]} channels, and its weights take {channels}")
    if offset_group < 1 or channels % offset_group:
        raise ModelError(f"offset_group is {offset_group}, for {channels} channels. Export the model again.")
    windows = sliding_windows(x.shape[2:], kernel, pads=pads, strides=strides, dilations=dilations)
    image, members = [window.outputs for window in windows], channels // offset_group
    shape = (batch, offset_group, members, *kernel, *image)
    offset = _shaped(offset, (batch, offset_group * product(kernel) * rank, *image), "offset")
    offset = reshape(offset, (batch, offset_group, 1, *kernel, rank, *image))

    all_taps = []
    for axis, window in enumerate(windows):
        corner = positions(window.outputs, rank - 1 - axis) * window.stride - window.before
        regular = corner + positions(window.taps, 2 * rank - 1 - axis) * window.dilation
        at = cast(regular, offset.dtype) + element(offset, 3 + rank, axis)
        all_taps.append(_zero_outside(_taps(at, "linear"), window.inputs))
    own = identity(shape)
    patches = interpolated(x, shape, [own[0], own[1] * members + own[2], *all_taps])
    if mask:
        mask = _shaped(mask, (batch, offset_group * product(kernel), *image), "mask")
        patches = patches * reshape(mask, (batch, offset_group, 1, *kernel, *image))

    depth = inputs * product(kernel)
    matrices = reshape(cast(weights, patches.dtype), (group, outputs // group, depth))
    y = reshape(matmul(matrices, reshape(patches, (batch, group, depth, product(image)))), (batch, outputs, *image))
    return cast(y + with_trailing(_shaped(bias, [outputs], "bias"), rank) if bias else y, x.dtype)
