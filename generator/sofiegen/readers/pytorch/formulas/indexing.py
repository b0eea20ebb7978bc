"""Operators that search, pick or scatter."""

import math

import torch

from sofiegen.readers.pytorch.formulas.values import Operand, Value, common_type, converted, formula, like, op

_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}


@formula()
def searchsorted(
    edges: Value,
    x: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    """Counts the edges before each value, which needs no `sorter`. A NaN comes after all."""
    is_shared = edges.rank == 1
    edges, x = converted(common_type(edges, x), edges, x)
    edges, x = edges if is_shared else op("Unsqueeze", edges, [-2]), op("Unsqueeze", x, [-1])
    before = ~(edges > x if right or side == "right" else edges >= x)
    return op("ReduceSum", before.to(torch.int32 if out_int32 else torch.int64), [-1], keepdims=0)


@formula()
def bucketize(x: Operand, boundaries: Value, out_int32: bool = False, right: bool = False) -> Value:
    return searchsorted(boundaries, x, out_int32, right)


@formula("diagonal_copy")
def diagonal(x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    """Multiplying by a unit matrix would spread an infinity or a NaN from off the diagonal."""
    assert x.rank is not None
    pair = [dim1 % x.rank, dim2 % x.rank]
    x = op("Transpose", x, perm=[*(axis for axis in range(x.rank) if axis not in pair), *pair])
    rows, columns = x.size(-2), x.size(-1)
    length = op("Max", op("Min", rows - max(-offset, 0), columns - max(offset, 0)), 0)
    places = op("Range", 0, length, 1) * (columns + 1) + (offset if offset > 0 else -offset * columns)
    flat = op("Concat", x.shape(0, -2), x.shape(-2, -1) * x.shape(-1), axis=0)
    return op("Gather", op("Reshape", x, flat, allowzero=1), places, axis=-1)


def _cut_to(src: Value, index: Value) -> Value:
    """A source may be larger than its index."""
    return op("Slice", src, index.shape() * 0, index.shape())


@formula()
def scatter_reduce(
    x: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool = True
) -> Value | None:
    if x.rank == 0 or x.dtype == torch.bool:
        return None

    def scattered(base: Value, updates: Operand, reduction: str) -> Value:
        spread = op("Expand", like(x, updates), index.shape())
        return op("ScatterElements", base, index, spread, axis=dim, reduction=reduction)

    is_real = x.dtype.is_floating_point
    low, high = (-math.inf, math.inf) if is_real else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    neutral = {"prod": 1, "amax": low, "amin": high}.get(reduce, 0)
    result = scattered(x if include_self else scattered(x, neutral, "none"), _cut_to(src, index), _REDUCTIONS[reduce])
    if reduce != "mean":
        return result
    counts = op("Max", scattered(op("Expand", like(x, int(include_self)), x.shape()), 1, "add"), 1)
    return result / counts if is_real else op("FloorDivide", result, counts)


@formula()
def index_add(x: Value, dim: int, index: Value, source: Value, alpha: float = 1) -> Value:
    """Each of repeated indices adds its part."""
    assert x.rank is not None
    aligned = op("Reshape", index, [-1 if axis == dim % x.rank else 1 for axis in range(x.rank)])
    terms = source if alpha == 1 else source * alpha
    return op("ScatterElements", x, op("Expand", aligned, source.shape()), terms, axis=dim, reduction="add")


@formula()
def copy(x: Value, src: Value, non_blocking: bool = False) -> Value:
    return op("Expand", converted(x.dtype, x, src)[1], x.shape())


@formula(only_for=".pt")
def index_put(x: Value, indices: object, values: Operand, accumulate: bool = False) -> Value | None:
    """The exporter scatters into zeros and adds those to x, so only the last of repeated indices counts."""
    writer = x.writer
    if not accumulate or (addition := writer.makers[writer.result]).op_type != "Add":
        return None
    _, places, updates = writer.makers[addition.input[1]].input
    return writer.node("ScatterND", [addition.input[0], places, updates], x.dtype, reduction="add")


@formula(only_for=".pt")
def roll(x: Value, shifts: list[int], dims: list[int]) -> Value | None:
    """A shift may be longer than its axis."""
    if not dims or all(abs(shift) <= 1 for shift in shifts):
        return None
    for shift, axis in zip(shifts, dims, strict=True):
        places = op("Mod", op("Range", 0, x.size(axis), 1) - shift, op("Max", x.size(axis), 1))
        x = op("Gather", x, places, axis=axis)
    return x


@formula()
def narrow(x: Value, dim: int, start: Operand, length: Operand) -> Value | None:
    """From a negative start, the exporters take the end of the axis for position 0."""
    if isinstance(start, Value) or start >= 0:
        return None
    first = op("Unsqueeze", x.size(dim) + start, [0])
    return op("Slice", x, first, first + length, [dim])
