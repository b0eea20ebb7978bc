"""Random operators and Dropout.

Nothing is kept between calls. An element's bits are a hash of the call's seed, the node, the steps of the loops
around it, and the element's position.
"""

import math
import struct
from collections.abc import Sequence

from sofiegen.errors import ModelError, ValueNeededError
from sofiegen.ir.build import cast, full, positions, reduce
from sofiegen.ir.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT64, DType, carrier, is_float
from sofiegen.ir.expression import Function
from sofiegen.ir.graph import SEED
from sofiegen.ir.lookups import gather
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import current
from sofiegen.ir.size import Shape, Size, show
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.ir.views import reshape
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import element_type, integers, single

_BINARY_DIGITS = {BFLOAT16: 8, FLOAT16: 11, FLOAT32: 24, FLOAT64: 53}
_GOLDEN_STEP = 0x9E3779B97F4A7C15


def _shifted(bits: Tensor, places: int) -> Tensor:
    return apply(Function.SHIFT_RIGHT, bits, places)


def _draw(key: Tensor, number: Tensor | int) -> Tensor:
    """That value of the SplitMix64 sequence which starts from the key (Steele, Lea and Flood, 2014)."""
    offset = (number + 1) * _GOLDEN_STEP
    bits = key + (offset if isinstance(offset, Tensor) else offset % 2**64)
    bits = (bits ^ _shifted(bits, 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ _shifted(bits, 27)) * 0x94D049BB133111EB
    return bits ^ _shifted(bits, 31)


def _random_bits(shape: Shape, seed: float) -> Tensor:
    recording = current()
    (node_seed,) = struct.unpack("<Q", struct.pack("<d", seed))
    key = _draw(_draw(_draw(SEED, 0), next(recording.streams)), node_seed)
    for step in recording.region.steps:
        key = _draw(key, full((), step, UINT64))
    number = full((), 0, UINT64)
    for axis, extent in enumerate(shape):
        position = cast(positions(extent, len(shape) - axis - 1), UINT64)
        if axis and not isinstance(extent, int):
            # A new sequence starts, so that no value depends on a dynamic size.
            key, number = _draw(key, number), position
        else:
            number = number * extent + position if axis else position
    return _draw(key, number)


def _fraction(bits: Tensor, dtype: DType) -> Tensor:
    """Uniform in [0, 1), with no more digits than the type holds."""
    digits = _BINARY_DIGITS[dtype]
    return cast(cast(_shifted(bits, 64 - digits), INT64), carrier(dtype)) * 2.0**-digits


def _exponential(bits: Tensor, dtype: DType) -> Tensor:
    """Exponentially distributed. It is always finite, and in float64 never 0."""
    return -apply(Function.LOG, (cast(cast(_shifted(bits, 12), INT64), dtype) + 0.5) * 2.0**-52)


def _float_type(code: int | None, like: DType = FLOAT32) -> DType:
    dtype = like if code is None else element_type(code)
    if not is_float(dtype):
        raise ModelError(f"it would draw values of type {dtype}. Set its dtype to a type of floats.")
    return dtype


def _blank(shape: Sequence[Size]) -> Tensor:
    if any(isinstance(extent, int) and extent < 0 for extent in shape):
        raise ModelError(f"its shape {show(shape)} has a negative size. Export the model again.")
    return full(shape, 0, FLOAT32)


@operator("RandomUniformLike")
def random_uniform_like(
    like: Tensor, *, dtype: int | None = None, low: float = 0.0, high: float = 1.0, seed: float = 0.0
) -> Tensor:
    result = _float_type(dtype, like.dtype)
    return cast(low + (high - low) * _fraction(_random_bits(like.shape, seed), result), result)


@operator("RandomUniform")
def random_uniform(
    *, shape: Sequence[int], dtype: int | None = None, low: float = 0.0, high: float = 1.0, seed: float = 0.0
) -> Tensor:
    return random_uniform_like(_blank(shape), dtype=dtype, low=low, high=high, seed=seed)


@operator("RandomNormalLike")
def random_normal_like(
    like: Tensor, *, dtype: int | None = None, mean: float = 0.0, scale: float = 1.0, seed: float = 0.0
) -> Tensor:
    """By the method of Box and Muller."""
    result = _float_type(dtype, like.dtype)
    bits = _random_bits(like.shape, seed)
    radius = apply(Function.SQRT, 2.0 * _exponential(bits, carrier(result)))
    angle = 2 * math.pi * _fraction(_draw(bits, 0), carrier(result))
    return cast(mean + scale * radius * apply(Function.COS, angle), result)


@operator("RandomNormal")
def random_normal(
    *, shape: Sequence[int], dtype: int | None = None, mean: float = 0.0, scale: float = 1.0, seed: float = 0.0
) -> Tensor:
    return random_normal_like(_blank(shape), dtype=dtype, mean=mean, scale=scale, seed=seed)


def _happens(probability: Tensor, shape: Shape, seed: float) -> Tensor:
    return _fraction(_random_bits(shape, seed), FLOAT64) < cast(probability, FLOAT64)


@operator("Bernoulli")
def bernoulli(probability: Tensor, *, dtype: int | None = None, seed: float = 0.0) -> Tensor:
    result = probability.dtype if dtype is None else element_type(dtype)
    return cast(_happens(probability, probability.shape, seed), result)


@operator("Multinomial")
def multinomial(logits: Tensor, *, dtype: int | None = None, sample_size: int = 1, seed: float = 0.0) -> Tensor:
    """Each class waits an exponential time, at its own rate, and the first wins."""
    result = INT32 if dtype is None else element_type(dtype)
    if logits.rank != 2 or sample_size < 0 or result not in (INT32, INT64):
        raise ModelError(
            f"it cannot draw {sample_size} samples of type {result} from shape {show(logits.shape)}. "
            "It needs a matrix, and gives int32 or int64."
        )
    batch, classes = logits.shape
    waits = _exponential(_random_bits((batch, sample_size, classes), seed), FLOAT64)
    times = apply(Function.LOG, waits) - reshape(cast(logits, FLOAT64), (batch, 1, classes))
    wins = equal(times, reduce(Reduction.MIN, times, 2)) & (times < math.inf)
    winner = reshape(reduce(Reduction.MIN, where(wins, positions(classes), classes), 2), (batch, sample_size))
    # A row with a NaN, or with no possible class, has no winner. The lookup then makes the call throw.
    return cast(gather(positions(classes), winner.shape, [winner]), result)


@operator("Dropout")
def dropout_6(x: Tensor, *, is_test: int = 0, ratio: float = 0.5) -> list[Tensor]:
    if not is_test:
        raise ModelError("it is in training mode. Export the model for inference (in PyTorch, after model.eval()).")
    return dropout_7(x)


@operator("Dropout", since=7)
def dropout_7(x: Tensor, *, ratio: float = 0.5) -> list[Tensor]:
    return [x, full(x.shape, 1, x.dtype)]


@operator("Dropout", since=10)
def dropout_10(x: Tensor, *, ratio: float = 0.5) -> list[Tensor]:
    return [x, full(x.shape, True, BOOL)]


@operator("Dropout", since=12)
def dropout(
    x: Tensor, ratio: Tensor | None = None, training_mode: Tensor | None = None, *, seed: int = 0
) -> list[Tensor]:
    if training_mode is None or _is_known_to_be_off(training_mode):
        return dropout_10(x)
    dropped = cast(single(ratio, "ratio"), FLOAT64) if ratio else full((), 0.5, FLOAT64)
    dropped = where(single(training_mode, "training_mode"), dropped, 0.0)
    mask = ~_happens(dropped, x.shape, seed)
    scale = where((dropped >= 0.0) & (dropped < 1.0), 1.0 / (1.0 - dropped), math.nan)
    wide = carrier(x.dtype)
    return [cast(cast(x, wide) * cast(mask, wide) * cast(scale, wide), x.dtype), mask]


def _is_known_to_be_off(training_mode: Tensor) -> bool:
    try:
        return not any(integers(training_mode, "training_mode"))
    except ValueNeededError:
        return False
