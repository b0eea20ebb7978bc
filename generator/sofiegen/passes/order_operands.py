"""Makes the operands of every matrix product row-major, as its kernels need.

The left one must be contiguous along the summed axis, and the right one along the columns. Neither may run backwards
or overlap itself. One that does not fit is copied. For a weight that happens once, on load.
"""

from dataclasses import replace

from sofiegen.ir.expression import Expression
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along
from sofiegen.ir.primitives import MatMul
from sofiegen.ir.rewriting import substitute
from sofiegen.ir.size import Size, has_switch, never_negative
from sofiegen.ir.tensor import Load, Map, Tensor


def order_operands(graph: Graph) -> Graph:
    return graph.rewrite(lambda tensor: _with_contiguous_columns(with_contiguous_depth(tensor)))


def computed(value: Expression, extents: dict[int, Size], name: str, nodes: tuple[str, ...] = ()) -> Load:
    """The same values, loaded from a new tensor whose axes are those of `extents`, in that order."""
    body = substitute(value, {axis: along(new, extents[axis]) for new, axis in enumerate(extents)})
    stored = Tensor(tuple(extents.values()), value.dtype, Map(body), name, nodes)
    return stored.at(along(axis, extent) for axis, extent in extents.items())


def copy_in_order(load: Load, extents: dict[int, Size]) -> Load:
    return computed(load, extents, f"{load.tensor.name}_copy", load.tensor.nodes)


def runs_forwards(load: Load) -> bool:
    return all(never_negative(stride) for _, stride in load.offset.terms)


def _rows_are_apart(load: Load, inner: int, extents: dict[int, Size]) -> bool:
    """Sliding windows overlap, and so do rows that a call broadcasts. BLAS allows neither."""
    others = [stride for axis, stride in load.offset.terms if axis != inner]
    is_transpose = all(len(index.terms) <= 1 for index in load.position)
    return all((is_transpose and not has_switch(each)) or never_negative(each - extents[inner]) for each in others)


def _row_major(load: Load, tensor: Tensor, depth: Size, innermost: list[int]) -> Load:
    extents = dict(enumerate(tensor.shape)) | {DEPTH: depth}
    is_contiguous = extents[innermost[-1]] == 1 or load.offset.stride(innermost[-1]) == 1
    is_broadcast = any(extents[axis] != 1 and axis not in load.offset.axes for axis in innermost)
    if is_contiguous and runs_forwards(load) and not is_broadcast and _rows_are_apart(load, innermost[-1], extents):
        return load
    axes = [*sorted(load.offset.axes - set(innermost)), *innermost]
    return copy_in_order(load, {axis: extents[axis] for axis in axes})


def with_contiguous_depth(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul):
        return tensor
    return replace(tensor, primitive=replace(product, left=_row_major(product.left, tensor, product.depth, [DEPTH])))


def _with_contiguous_columns(tensor: Tensor) -> Tensor:
    product = tensor.primitive
    if not isinstance(product, MatMul):
        return tensor
    column = product.column_axis(tensor.shape)
    right = _row_major(product.right, tensor, product.depth, [DEPTH] if column is None else [DEPTH, column])
    return replace(tensor, primitive=replace(product, right=right))
