"""NumPy's broadcasting, for sizes that may turn out to be 1 only at the call.

For usual calls such sizes are taken to be equal, and that is noted. lowering/versions.py then builds the model once
more, with strides that become 0 where a size is 1.
"""

from collections.abc import Sequence

from sofiegen.ir.index import Index, Position, along
from sofiegen.ir.recording import (
    Calls,
    Need,
    current,
    is_given,
    require_at_most,
    require_equal,
    require_one_or_equal,
)
from sofiegen.ir.size import Shape, Size, Symbolic, can_be_one, differ, first_not_one, never_negative, overlength, show


def broadcast(shapes: list[Shape]) -> Shape:
    """The common shape."""
    result: list[Size] = []
    for axis in range(-max(map(len, shapes)), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        chosen = min(extents, key=lambda x: (_is_one_or_none(x), not isinstance(x, int), overlength(x)), default=1)
        result.append(common_extent(chosen, extents))
        for extent in extents:
            if extent != result[-1]:
                require_broadcast(extent, result[-1], f"shapes {' and '.join(map(show, shapes))} do not broadcast")
    return tuple(result)


def common_extent(usual: Size, extents: Sequence[Size]) -> Size:
    """`usual` is what it comes to unless that is 1."""
    others = [extent for extent in extents if extent != usual and not _always_stretches(extent, usual)]
    if not others or not can_be_one(usual):
        return usual
    if current().calls == Calls.USUAL:
        current().assumed.extend(Need(usual, "equal", extent) for extent in others)
        return usual
    if current().calls == Calls.STRETCHED_BY_CALLER:
        if not is_given(usual):
            return first_not_one([usual, *others])
        others = list(filter(is_given, others))
    return next((extent for extent in others if not can_be_one(extent)), first_not_one([usual, *others]))


def require_broadcast(extent: Size, target: Size, problem: str) -> None:
    if _always_stretches(extent, target):
        require_at_most(target, target * extent, problem)
    elif not _may_stretch(extent, target):
        require_equal(target, extent, problem)
    elif current().calls == Calls.USUAL:
        current().assumed.append(Need(target, "equal", extent))
        require_equal(target, extent, problem)
    else:
        require_one_or_equal(extent, target)


def stretched(extent: Size, axis: int, target: Size) -> Index:
    """Where an axis is read, as the reader's `axis` runs up to `target`."""
    if _always_stretches(extent, target):
        return Index()
    is_switched = current().calls != Calls.USUAL and _may_stretch(extent, target)
    return along(axis, target) * differ(extent, 1) if is_switched else along(axis, target)


def broadcast_position(shape: Shape, target: Shape) -> Position:
    """Where a tensor of `shape` is read for each element of `target`."""
    axes = range(len(target) - len(shape), len(target))
    return tuple(stretched(extent, axis, target[axis]) for axis, extent in zip(axes, shape, strict=True))


def _is_one_or_none(extent: Size) -> bool:
    """As x[:1] is, along a dynamic axis."""
    return isinstance(extent, Symbolic) and never_negative(1 - extent)


def _always_stretches(extent: Size, target: Size) -> bool:
    return extent == 1 or (extent != target and _is_one_or_none(extent))


def _may_stretch(extent: Size, target: Size) -> bool:
    return target not in (1, extent) and can_be_one(extent)
