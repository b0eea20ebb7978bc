"""Resize and Upsample, one axis at a time. For fixed sizes, the places and their weights are computed on load.

Coordinates are in float32 and in ONNX Runtime's order of operations, because their rounding picks the nearest element.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce as fold

import numpy as np

from sofiegen.errors import ModelError, ValueNeededError
from sofiegen.ir.build import cast, full, known, positions, reduce
from sofiegen.ir.dtypes import FLOAT32, FLOAT64, INT64, DType
from sofiegen.ir.expression import Function
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import Place
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_at_most
from sofiegen.ir.size import MOST_ELEMENTS, Size, floor_quotient, larger, show, smaller
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.ir.views import element, with_extent
from sofiegen.lowering import values
from sofiegen.lowering.registry import operator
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

_CROP = "tf_crop_and_resize"
_TIE = 1e-6
"""How near to a half a coordinate counts as one, as in ONNX Runtime."""
_SIMPLE_DENOMINATOR = 256
"""A scale with one up to this is exact, so the size it gives can stay a formula."""


@dataclass(frozen=True)
class _Axis:
    number: int
    inputs: Size
    outputs: Size
    scale: Tensor
    region: tuple[Tensor, Tensor] | None = None
    """Its start and its end, as fractions of the input."""


def _if_known(x: Tensor) -> float | None:
    try:
        return values.numbers(x, "scales")[0]
    except ValueNeededError:
        return None


def _as_size(whole: Tensor) -> Size:
    return values.sizes(cast(whole, INT64), "result's shape")[0]


def _entries(x: Tensor, count: int, role: str) -> list[Tensor]:
    if x.shape != (count,):
        raise ModelError(f"its {role} has shape {show(x.shape)}, and needs {count} numbers. Export the model again.")
    return [element(x, 0, number) for number in range(count)]


def _scaled_axis(number: int, inputs: Size, scale: Tensor) -> _Axis:
    """The scale may follow from dynamic sizes, as PyTorch writes it before opset 11, but not from data."""
    try:
        (value,) = values.numbers(scale, "scales")
    except ValueNeededError as error:
        if error.inputs:
            raise
    else:
        if not 0 < value < MOST_ELEMENTS:
            raise ModelError(f"it has the scale {value}, which must be finite and above 0. Export the model again.")
        scale = full((), value, FLOAT32)
        numerator, denominator = value.as_integer_ratio()
        if denominator <= _SIMPLE_DENOMINATOR:
            return _Axis(number, inputs, floor_quotient(inputs * numerator, denominator), scale)
    # Rounded to float32, 0.7 times 10 is the 7 that was meant. Exactly, it is a little less.
    return _Axis(number, inputs, _as_size(scale * inputs), scale)


def _sized_axis(number: int, inputs: Size, outputs: Size, dtype: DType) -> _Axis:
    scale = full((), 1, dtype) if outputs == inputs else full((), outputs, dtype) / inputs
    return _Axis(number, inputs, outputs, scale)


def _with_one_scale(axes: list[_Axis], choice: Function) -> list[_Axis]:
    scale = fold(lambda first, second: apply(choice, first, second), (axis.scale for axis in axes))
    return [replace(axis, scale=scale, outputs=_as_size(scale * axis.inputs + 0.5)) for axis in axes]


def _half_pixel(at: Tensor, axis: _Axis) -> Tensor:
    return (at + 0.5) / cast(axis.scale, at.dtype) - 0.5


def _half_pixel_symmetric(at: Tensor, axis: _Axis) -> Tensor:
    offset = (1 - axis.outputs / (axis.scale * axis.inputs)) * axis.inputs / 2
    return cast(cast(offset, FLOAT64) + _half_pixel(cast(at, FLOAT64), axis), at.dtype)


def _unless_single(coordinates: Tensor, axis: _Axis, single: Tensor | float) -> Tensor:
    return where(equal(full((), axis.outputs, INT64), 1), single, coordinates)


def _gaps(axis: _Axis) -> Size:
    """Between the outputs. A single one has none, and must not raise an exception by 0 / 0."""
    return larger(axis.outputs - 1, 1)


def _cropped(at: Tensor, axis: _Axis) -> Tensor:
    assert axis.region
    start, end = (cast(bound, at.dtype) for bound in axis.region)
    last = axis.inputs - 1
    return _unless_single(start * last + at * (end - start) * last / _gaps(axis), axis, (start + end) / 2 * last)


_COORDINATES: dict[str, Callable[[Tensor, _Axis], Tensor]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": lambda at, axis: _unless_single(_half_pixel(at, axis), axis, 0),
    "align_corners": lambda at, axis: _unless_single(at * (axis.inputs - 1) / _gaps(axis), axis, 0),
    "asymmetric": lambda at, axis: at / cast(axis.scale, at.dtype),
    "tf_half_pixel_for_nn": lambda at, axis: (at + 0.5) / cast(axis.scale, at.dtype),
    _CROP: _cropped,
}

_NEAREST: dict[str, Callable[[Tensor, _Axis], Tensor]] = {
    "round_prefer_floor": lambda at, _: where(at - floor(at) - 0.5 > _TIE, ceil(at), floor(at)),
    "round_prefer_ceil": lambda at, _: where(at - floor(at) - 0.5 < -_TIE, floor(at), ceil(at)),
    "floor": lambda at, _: floor(at),
    "ceil": lambda at, _: ceil(at),
    "before_opset_11": lambda at, axis: where(axis.scale < 1, ceil(at), floor(at)),
}


@dataclass(frozen=True)
class _Filter:
    mode: str
    nearest_mode: str
    cubic_coefficient: float
    antialias: bool
    exclude_outside: bool

    def taps(self, coordinates: Tensor, axis: _Axis) -> Taps:
        if self.mode == "nearest":
            return Taps(with_trailing(_NEAREST[self.nearest_mode](coordinates, axis)))
        radius = 1 if self.mode == "linear" else 2
        if self.antialias:
            shrink = cast(where((axis.scale > 0) & (axis.scale < 1), axis.scale, 1), coordinates.dtype)
            places, distance = neighbours(coordinates, _as_size(ceil(radius / shrink)))
            distance = distance * shrink
        else:
            places, distance = neighbours(coordinates, radius)
        weights = linear_weights(distance) if radius == 1 else cubic_weights(distance, self.cubic_coefficient)
        if self.exclude_outside:
            weights = where(within(places, axis.inputs), weights, 0)
        if self.antialias or self.exclude_outside:
            weights = weights / reduce(Reduction.SUM, weights, -1)
        return Taps(places, weights)


def _shrinks(axis: _Axis) -> bool:
    return (_if_known(axis.scale) or 1) < 1


def _changes_nothing(axis: _Axis) -> bool:
    is_whole = axis.region is None or [_if_known(bound) for bound in axis.region] == [0, 1]
    return axis.outputs == axis.inputs and _if_known(axis.scale) == 1 and is_whole


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: bytes = b"half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: bytes = b"stretch",
    mode: bytes = b"nearest",
    nearest_mode: bytes = b"round_prefer_floor",
) -> Tensor:
    transformation = values.one_of(coordinate_transformation_mode, "coordinate_transformation_mode", *_COORDINATES)
    policy = values.one_of(keep_aspect_ratio_policy, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    kind = values.one_of(mode, "mode", "nearest", "linear", "cubic")
    rounding = values.one_of(nearest_mode, "nearest_mode", *_NEAREST)
    method = _Filter(kind, rounding, cubic_coeff_a, bool(antialias), bool(exclude_outside))
    precision = FLOAT64 if x.dtype == FLOAT64 and kind != "nearest" else FLOAT32

    changes = _planned(x, values.distinct_axes(axes, x.rank) or range(x.rank), scales, sizes, policy, precision)
    if transformation == _CROP:
        if not (roi and sizes):
            raise ModelError(f"ONNX's tools agree about {_CROP} only with roi and sizes. Give both, and no scales.")
        bounds = _entries(roi, 2 * len(changes), "roi")
        changes = [replace(axis, region=(bounds[k], bounds[len(changes) + k])) for k, axis in enumerate(changes)]

    y, is_inside = x, None
    # Reading along the last axis is the slowest, so it comes when the image is smallest.
    for axis in sorted(changes, key=lambda axis: (0, axis.number) if _shrinks(axis) else (1, -axis.number)):
        if _changes_nothing(axis):
            continue
        require_at_most(smaller(axis.outputs, 1), axis.inputs, f"it cannot resize its empty axis {axis.number}")
        at = _COORDINATES[transformation](cast(positions(axis.outputs, x.rank - 1 - axis.number), precision), axis)
        shape = with_extent(y.shape, axis.number, axis.outputs)
        sources: list[Place | Taps] = list(identity(shape))
        sources[axis.number] = method.taps(at, axis)
        y = interpolated(y, shape, sources)
        if axis.region:
            is_inside = is_inside & within(at, axis.inputs) if is_inside else within(at, axis.inputs)
    return cast(where(is_inside, y, extrapolation_value) if is_inside else y, x.dtype)


def _planned(
    x: Tensor, numbers: Sequence[int], scales: Tensor | None, sizes: Tensor | None, policy: str, precision: DType
) -> list[_Axis]:
    # In opset 11, an empty tensor stands for an input that is left out.
    scales, sizes = (given if given and given.count != 0 else None for given in (scales, sizes))
    if scales and not sizes:
        entries = _entries(scales, len(numbers), "scales")
        return [_scaled_axis(number, x.shape[number], scale) for number, scale in zip(numbers, entries, strict=True)]
    if scales or not sizes:
        raise ModelError("it needs either scales or sizes, and not both. Export the model again.")
    wanted = map(_as_size, _entries(sizes, len(numbers), "sizes"))
    axes = [_sized_axis(number, x.shape[number], size, precision) for number, size in zip(numbers, wanted, strict=True)]
    if policy == "stretch":
        return axes
    return _with_one_scale(axes, Function.MINIMUM if policy == "not_larger" else Function.MAXIMUM)


@operator("Upsample", since=9)
@operator("Resize", since=10)
def resize_10(x: Tensor, scales: Tensor, *, mode: bytes = b"nearest") -> Tensor:
    return resize(
        x, None, scales, mode=mode, coordinate_transformation_mode=b"asymmetric", nearest_mode=b"before_opset_11"
    )


@operator("Upsample", since=7)
def upsample_7(x: Tensor, *, scales: Sequence[float], mode: bytes = b"nearest") -> Tensor:
    return resize_10(x, known(np.array(scales, FLOAT32)), mode=mode)


@operator("Upsample")
def upsample_1(x: Tensor, *, height_scale: float, width_scale: float, mode: bytes = b"nearest") -> Tensor:
    return upsample_7(x, scales=[1, 1, height_scale, width_scale], mode=mode.replace(b"bilinear", b"linear"))
