"""Fourier transforms and the mel scale. The window functions are ONNX's own function bodies."""

import math
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, matmul, positions
from sofiegen.ir.dtypes import FLOAT64, DType, carrier
from sofiegen.ir.expression import Function
from sofiegen.ir.index import identity
from sofiegen.ir.recording import require_at_most, require_equal
from sofiegen.ir.size import MOST_ELEMENTS, Size, floor_quotient, larger, show, smaller
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.ir.views import broadcast_to, checked_axis, element, move_axis, narrow, pad, reshape, stack, view
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import element_type, integers, single, sizes

_LONGEST_DIRECT = 128
"""A longer transform of fixed length is split into two shorter ones."""

_Complex: TypeAlias = list[Tensor]
"""The real part and, unless it is 0, the imaginary one."""


def _roots(rows: Size, columns: Size, length: Size, sign: int, dtype: DType) -> _Complex:
    """exp(sign * 2 pi i * row * column / length)."""
    steps = apply(Function.FMOD, positions(rows, 1) * positions(columns), larger(length, 1))
    angle = sign * 2 * math.pi * cast(steps, FLOAT64) / length
    return [cast(apply(function, angle), dtype) for function in (Function.COS, Function.SIN)]


def _transform(x: _Complex, length: Size, outputs: Size, sign: int) -> _Complex:
    """The first outputs of the transform along the last axis, which is no longer than `length`."""
    *batch, given = x[0].shape
    dtype, first = x[0].dtype, 1
    if isinstance(length, int) and length > _LONGEST_DIRECT:
        if length > MOST_ELEMENTS:  # Looking for a factor would take minutes.
            raise ModelError(f"its transform has length {length}, and 2^46 is the limit. Check its sizes.")
        first = max(factor for factor in range(1, math.isqrt(length) + 1) if length % factor == 0)
    if first == 1:
        cosines, sines = _roots(given, outputs, length, sign, dtype)
        if len(x) == 1:
            return [matmul(x[0], cosines), matmul(x[0], sines)]
        return [matmul(x[0], cosines) - matmul(x[1], sines), matmul(x[0], sines) + matmul(x[1], cosines)]

    def swapped(parts: _Complex) -> _Complex:
        return [move_axis(part, -1, -2) for part in parts]

    # One step of Cooley and Tukey's method.
    second = floor_quotient(length, first)
    grid = [reshape(pad(part, -1, 0, length - given), (*batch, first, second)) for part in x]
    real, imaginary = _transform(swapped(grid), first, first, sign)
    cosines, sines = _roots(second, first, length, sign, dtype)
    turned = [real * cosines - imaginary * sines, real * sines + imaginary * cosines]
    whole = swapped(_transform(swapped(turned), second, second, sign))
    return [narrow(reshape(part, (*batch, length)), -1, 0, outputs) for part in whole]


def _parts(x: Tensor) -> _Complex:
    if x.rank < 2 or x.shape[-1] not in (1, 2):
        raise ModelError(
            f"its signal has shape {show(x.shape)}. The last axis must have a fixed size: 1 if real, 2 if complex."
        )
    return [element(cast(x, carrier(x.dtype)), -1, part) for part in range(1 + (x.shape[-1] == 2))]


def _length(tensor: Tensor, role: str) -> Size:
    (length,) = sizes(single(tensor, role), role)
    return length


@operator("DFT")
def dft_17(
    x: Tensor, dft_length: Tensor | None = None, *, axis: int = 1, inverse: int = 0, onesided: int = 0
) -> Tensor:
    parts, axis = _parts(x), checked_axis(axis, x.rank)
    if axis == x.rank - 1:
        raise ModelError("its axis is the last, which holds the real and imaginary parts. Choose another.")
    if onesided and len(parts) != 1 + bool(inverse):
        raise ModelError("a one-sided transform takes a real signal, and its inverse a complex one. Unset onesided.")
    given, gives_real = x.shape[axis], bool(inverse and onesided)
    length = _length(dft_length, "dft_length") if dft_length else 2 * (given - 1) if gives_real else given
    require_at_most(1, length, f"its transform has length {length}")
    half = floor_quotient(length, 2) + 1
    used = smaller(given, half if gives_real else length)
    parts = [narrow(move_axis(part, axis, -1), -1, 0, used) for part in parts]
    if gives_real:  # Each frequency stands for its mirror image too, unless it is that itself.
        is_own_image = equal(positions(used), 0) | equal(2 * positions(used), length)
        parts = [where(is_own_image, part, 2.0 * part) for part in parts]
    parts = _transform(parts, length, half if onesided and not inverse else length, 1 if inverse else -1)
    parts = [move_axis(part / length if inverse else part, -1, axis) for part in parts[: 2 - gives_real]]
    return cast(stack(parts, -1), x.dtype)


@operator("DFT", since=20)
def dft(
    x: Tensor, dft_length: Tensor | None = None, axis: Tensor | None = None, *, inverse: int = 0, onesided: int = 0
) -> Tensor:
    (along,) = integers(single(axis, "axis"), "axis") if axis else [-2]
    return dft_17(x, dft_length, axis=along, inverse=inverse, onesided=onesided)


@operator("STFT")
def stft(
    x: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    if x.rank != 3 or (window and window.rank != 1):
        raise ModelError("its signal needs three axes, and its window one. Export the model again.")
    batch, samples, parts = x.shape
    step = _length(frame_step, "frame_step")
    length = _length(frame_length, "frame_length") if frame_length else window.shape[0] if window else samples
    require_at_most(1, step, f"its frame_step is {step}")
    require_at_most(length, samples, f"its frames of {length} samples are longer than its signal of {samples}")
    shape = (batch, floor_quotient(samples - length, step) + 1, length, parts)
    event, frame, sample, part = identity(shape)
    frames = cast(view(x, shape, [event, frame * step + sample, part]), carrier(x.dtype))
    if window:
        require_equal(window.shape[0], length, f"its window has {window.shape[0]} values for frames of {length}")
        frames = frames * broadcast_to(reshape(cast(window, frames.dtype), (window.shape[0], 1)), shape)
    return cast(dft_17(frames, axis=2, onesided=onesided), x.dtype)


@operator("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower_edge: Tensor,
    upper_edge: Tensor,
    *,
    output_datatype: int = 1,
) -> Tensor:
    bands, length = _length(num_mel_bins, "num_mel_bins"), _length(dft_length, "dft_length")
    rate = cast(single(sample_rate, "sample_rate"), FLOAT64)
    # The mel scale's own factor cancels.
    low, high = (apply(Function.LOG1P, cast(single(edge, "edge"), FLOAT64) / 700) for edge in (lower_edge, upper_edge))
    hertz = 700 * apply(Function.EXPM1, low + cast(positions(bands + 2), FLOAT64) * ((high - low) / (bands + 2)))
    corners = apply(Function.FLOOR, hertz * (length + 1) / rate)
    left, peak, right = (narrow(corners, 0, start, bands) for start in range(3))
    bins = cast(positions(floor_quotient(length, 2) + 1, 1), FLOAT64)
    rise, run = where(bins < peak, bins - left, right - bins), where(bins < peak, peak - left, right - peak)
    slopes = rise / apply(Function.MAXIMUM, run, 1.0)  # A side of no width has no bin on it.
    return cast(where(equal(bins, peak), 1.0, apply(Function.RELU, slopes)), element_type(output_datatype))
