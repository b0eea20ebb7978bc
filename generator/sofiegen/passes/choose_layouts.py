"""Makes the operands of every matrix product row-major, as its kernels need.

The left one must be contiguous along the summed axis, and the right one along the columns.
One that is not is copied. For a weight that happens once, on load.
"""

from dataclasses import replace

from sofiegen.ir.expression import Load
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along
from sofiegen.ir.primitives import Map, MatMul
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Tensor


def choose_layouts(graph: Graph) -> Graph:
    return graph.rewrite(_with_row_major_operands)


def copy_in_order(load: Load, extents: dict[int, Size]) -> Load:
    """The same values, loaded from a copy whose axes are those of `extents`, in that order."""
    body = load.substitute({axis: along(new, extents[axis]) for new, axis in enumerate(extents)})
    source = load.tensor
    copy = Tensor(tuple(extents.values()), source.dtype, Map(body), name=f"{source.name}_copy", nodes=source.nodes)
    return copy.at(along(axis, extent) for axis, extent in extents.items())


def _with_row_major_operands(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul):
        return tensor
    column = product.column_axis(tensor.shape)
    extents = dict(enumerate(tensor.shape)) | {DEPTH: product.depth}

    def row_major(load: Load, innermost: list[int]) -> Load:
        if extents[innermost[-1]] == 1 or load.offset.stride(innermost[-1]) == 1:
            return load
        axes = [*sorted(load.offset.axes - set(innermost)), *innermost]
        return copy_in_order(load, {axis: extents[axis] for axis in axes})

    right = product.right if column is None else row_major(product.right, [DEPTH, column])
    return replace(tensor, primitive=replace(product, left=row_major(product.left, [DEPTH]), right=right))
