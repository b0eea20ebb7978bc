"""Operators that write at positions which another tensor names."""

from collections.abc import Sequence

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, full, positions
from sofiegen.ir.dtypes import BOOL, FLOAT64, INT64, UINT64, is_float
from sofiegen.ir.expression import Function
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import Place, along_axis, gather, scatter
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_at_most, require_equal
from sofiegen.ir.size import Shape, larger, show
from sofiegen.ir.tensor import Tensor, apply, common_type, where
from sofiegen.ir.views import checked_axis, reshape, view, with_extent
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import one_of
from sofiegen.ops.gather import element_places, followed_by, tuple_places

_REDUCTIONS = {"none": None, "add": Reduction.SUM, "mul": Reduction.PROD, "max": Reduction.MAX, "min": Reduction.MIN}
_LOGICAL_REDUCTIONS = _REDUCTIONS | {"add": Reduction.MAX, "mul": Reduction.MIN}


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: bytes = b"none"
) -> Tensor:
    return _scatter(x, _fitted(updates, indices.shape), element_places(x, indices, axis), reduction)


@operator("ScatterND", since=11)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: bytes = b"none") -> Tensor:
    shape, places = tuple_places(x, indices)
    return _scatter(x, _fitted(updates, shape), places, reduction)


def _fitted(updates: Tensor, shape: Shape) -> Tensor:
    problem = f"its updates have shape {show(updates.shape)} instead of {show(shape)}"
    require_equal(updates.rank, len(shape), problem)
    for extent, wanted in zip(updates.shape, shape, strict=True):
        require_equal(extent, wanted, problem)
    return view(updates, shape, identity(shape))


def _scatter(x: Tensor, updates: Tensor, places: Sequence[Place], reduction: bytes) -> Tensor:
    if x.dtype == BOOL:
        return scatter(x, updates, places, _LOGICAL_REDUCTIONS[one_of(reduction, "reduction", *_LOGICAL_REDUCTIONS)])
    name = one_of(reduction, "reduction", *_REDUCTIONS, "mean")
    return _mean(x, updates, places) if name == "mean" else scatter(x, updates, places, _REDUCTIONS[name])


def _mean(x: Tensor, updates: Tensor, places: Sequence[Place]) -> Tensor:
    """Of each element and its updates. Integers round down."""
    dtype = common_type([x, updates])
    wide = FLOAT64 if is_float(dtype) else UINT64 if dtype == UINT64 else INT64
    x, updates = cast(x, wide), cast(updates, wide)
    counts = scatter(full(x.shape, 1, wide), full(updates.shape, 1, wide), places, Reduction.SUM)
    if is_float(dtype):
        return cast(scatter(x, updates, places, Reduction.SUM) / counts, dtype)
    # Quotients and remainders are summed apart, so that nothing overflows.
    divisors = gather(counts, updates.shape, places)
    whole, rest = (
        scatter(apply(part, x, counts), apply(part, updates, divisors), places, Reduction.SUM)
        for part in (Function.DIVIDE, Function.FMOD)
    )
    return cast(whole + rest / counts - cast(apply(Function.FMOD, rest, counts) < 0, wide), dtype)


@operator("TensorScatter", since=24)
def tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: bytes = b"linear"
) -> Tensor:
    axis = checked_axis(axis, cache.rank)
    if axis == 0 or update.rank != cache.rank:
        raise ModelError("its axis may not be 0, and its update needs the rank of its cache. Export the model again.")
    length, capacity = update.shape[axis], cache.shape[axis]
    require_at_most(length, capacity, f"its update of length {length} is longer than its cache of {capacity}")
    update = _fitted(update, with_extent(cache.shape, axis, length))
    targets = positions(length, cache.rank - 1 - axis)
    if starts:
        targets = targets + followed_by(reshape(starts, cache.shape[:1]), cache.rank - 1)
    if one_of(mode, "mode", "linear", "circular") == "circular":
        targets = apply(Function.FMOD, targets, larger(capacity, 1))
    else:
        targets = where(targets < 0, capacity, targets)  # It throws, instead of counting from the end.
    return scatter(cache, update, along_axis(update.shape, axis, targets))
