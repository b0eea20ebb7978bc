"""Operators that order the elements along an axis."""

from sofiegen.ir.build import call
from sofiegen.ir.dtypes import INT64
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import Place, gather
from sofiegen.ir.primitives import Kernel
from sofiegen.ir.recording import require_at_most
from sofiegen.ir.size import Size, product
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import checked_axis, move_axis
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import single, sizes


def top_positions(x: Tensor, k: Size, *, largest: bool) -> Tensor:
    """Of the k largest or smallest in each row, in order. Equal values keep theirs, and NaN is above every number."""
    *rows, count = x.shape
    require_at_most(k, count, f"it asks for {k} of {count} elements")
    return call(Kernel.TOP_K, (*rows, k), [product(rows), count, k, int(largest)], [x], dtype=INT64)


def _top(x: Tensor, k: Size, axis: int, largest: bool) -> list[Tensor]:
    axis = checked_axis(axis, x.rank)
    indices = move_axis(top_positions(move_axis(x, axis, -1), k, largest=largest), -1, axis)
    places: list[Place] = list(identity(indices.shape))
    places[axis] = indices
    return [gather(x, indices.shape, places), indices]


@operator("TopK")
def top_k_by_attribute(x: Tensor, *, k: int, axis: int = -1) -> list[Tensor]:
    require_at_most(0, k, f"its k is the negative size {k}")
    return _top(x, k, axis, largest=True)


@operator("TopK", since=10)
def top_k(x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """The order is free without `sorted`, so sorting is right there too."""
    return _top(x, sizes(single(k, "k"), "k")[0], axis, bool(largest))
