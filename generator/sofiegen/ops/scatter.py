"""Operators that write at positions which another tensor names."""

from sofiegen.ir.dtypes import BOOL
from sofiegen.ir.index import identity
from sofiegen.ir.lookups import scatter
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Shape, show
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import view
from sofiegen.ops.gather import element_places, tuple_places
from sofiegen.ops.registry import operator
from sofiegen.ops.values import one_of

_REDUCTIONS = {"none": None, "add": Reduction.SUM, "mul": Reduction.PROD, "max": Reduction.MAX, "min": Reduction.MIN}
_LOGICAL_REDUCTIONS = _REDUCTIONS | {"add": Reduction.MAX, "mul": Reduction.MIN}


def _reduction(name: bytes, x: Tensor) -> Reduction | None:
    return (_LOGICAL_REDUCTIONS if x.dtype == BOOL else _REDUCTIONS)[one_of(name, "reduction", *_REDUCTIONS)]


def _fitted(updates: Tensor, shape: Shape) -> Tensor:
    problem = f"its updates have shape {show(updates.shape)} instead of {show(shape)}"
    require_equal(updates.rank, len(shape), problem)
    for extent, wanted in zip(updates.shape, shape, strict=True):
        require_equal(extent, wanted, problem)
    return view(updates, shape, identity(shape))


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: bytes = b"none"
) -> Tensor:
    return scatter(x, _fitted(updates, indices.shape), element_places(x, indices, axis), _reduction(reduction, x))


@operator("ScatterND", since=11)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: bytes = b"none") -> Tensor:
    shape, places = tuple_places(x, indices)
    return scatter(x, _fitted(updates, shape), places, _reduction(reduction, x))
