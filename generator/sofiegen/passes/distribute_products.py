"""Moves a layer in front of the gathers and broadcasts that feed it, where it has far fewer rows to do.

A graph network's first layer on each edge reads concat(x[i], x[j], e). That is x[i] W1 + x[j] W2 + e W3, and the first
two products can be taken once for each node. Each piece of a layer's input is treated on its own:
1. A load that is broadcast along some rows is multiplied before it is broadcast.
2. A lookup of whole rows in a table that is no longer than the result looks up the table's product.
3. Any other piece is multiplied as it is. That includes x[j] - x[i], which is exact however close the two are, while
   the difference of their products is not.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from sofiegen.ir.expression import Apply, Checked, Expression, Function, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, long_axes, subscript_axis
from sofiegen.ir.primitives import Concat, MatMul
from sofiegen.ir.rewriting import axes_of, substitute
from sofiegen.ir.size import Size, estimate, is_static, product
from sofiegen.ir.tensor import Load, Lookup, Map, Tensor
from sofiegen.passes.order_operands import computed

_FEWEST_INPUTS_SAVED = 8
"""Adding up the parts costs about as much as this many more inputs."""


class _Term(NamedTuple):
    """sum(value * weights) along DEPTH."""

    value: Expression
    weights: Load
    depth: int


def distribute_products(graph: Graph) -> Graph:
    def distributed(tensor: Tensor) -> Tensor:
        if isinstance(tensor.primitive, MatMul) and tensor.primitive.epilogue == Product() and not tensor.is_constant:
            return _Layer(tensor, tensor.primitive).distributed()
        return tensor

    return graph.rewrite(distributed)


class _Layer:
    def __init__(self, tensor: Tensor, layer: MatMul) -> None:
        self.tensor, self.layer = tensor, layer
        self.column = layer.column_axis(tensor.shape)
        self.rows = {axis: tensor.shape[axis] for axis in long_axes(tensor.shape) if axis != self.column}

    def distributed(self) -> Tensor:
        weights = self.layer.right
        if self.column is None or not (weights.tensor.is_constant and weights.offset.axes <= {DEPTH, self.column}):
            return self.tensor
        terms = self._pieces()
        if sum(term.depth for term in terms if self._has_fewer_rows(term.value)) < _FEWEST_INPUTS_SAVED:
            return self.tensor
        total = reduce(lambda a, b: Apply(Function.ADD, (a, b)), map(self._product, terms))
        return replace(self.tensor, primitive=Map(total))

    def _pieces(self) -> list[_Term]:
        left, depth = self.layer.left, self.layer.depth
        source, axes = left.tensor.primitive, dict(enumerate(left.position))
        if not isinstance(depth, int):
            return []
        if isinstance(source, Map):
            return [_Term(substitute(source.body, axes), self.layer.right, depth)]
        if not (isinstance(source, Concat) and is_static(source.lengths) and sum(source.lengths) == depth):
            return []
        if axes[source.axis] != along(DEPTH, depth):
            return []
        pieces, start = [], 0
        for length, body in zip(map(estimate, source.lengths), source.bodies, strict=True):
            weights = self.layer.right.substitute({DEPTH: along(DEPTH, length) + Index(start=start)})
            pieces.append(_Term(self._behind(substitute(body, axes)), weights, length))
            start += length
        return pieces

    def _behind(self, value: Expression) -> Expression:
        """A gather with several readers is a tensor of its own, but each may still multiply the table."""
        if isinstance(value, Load) and isinstance(source := value.tensor.primitive, Map):
            lookup = substitute(source.body, dict(enumerate(value.position)))
            if isinstance(lookup, Lookup) and self._has_fewer_rows(lookup):
                return lookup
        return value

    def _has_fewer_rows(self, value: Expression) -> bool:
        match value:
            case Load(tensor):
                return not tensor.is_constant and not self.rows.keys() <= value.offset.axes
            case Lookup(load, subscripts):
                is_whole_row = not any(DEPTH in axes_of(subscript) for subscript in subscripts)
                table, result = (estimate(product(rows.values())) for rows in (self._rows_of(value), self.rows))
                return not load.tensor.is_constant and is_whole_row and table <= result
        return False

    def _rows_of(self, value: Load | Lookup) -> dict[int, Size]:
        load = value if isinstance(value, Load) else value.load
        rows = {axis: extent for axis, extent in self.rows.items() if axis in load.offset.axes}
        for number, subscript in enumerate(value.operands if isinstance(value, Lookup) else ()):
            assert isinstance(subscript, Checked)
            rows[subscript_axis(number)] = subscript.extent
        return rows

    def _product(self, term: _Term) -> Expression:
        assert self.column is not None
        name, nodes, outputs = self.tensor.name, self.tensor.nodes, self.tensor.shape[self.column]
        value, weights = term.value, term.weights
        if not isinstance(value, Load) and not self._has_fewer_rows(value):
            value = computed(value, self.rows | {DEPTH: term.depth}, f"{name}_piece", nodes)
        assert isinstance(value, Load | Lookup)
        extents = self._rows_of(value) | {self.column: outputs}
        axes = {axis: along(place, extents[axis]) for place, axis in enumerate(extents)}
        left = (value if isinstance(value, Load) else value.load).substitute(axes)
        part = MatMul(term.depth, left, weights.substitute(axes))
        result = Tensor(tuple(extents.values()), self.tensor.dtype, part, f"{name}_part", nodes)
        load = result.at(along(axis, extent) for axis, extent in extents.items())
        return load if isinstance(value, Load) else replace(value, load=load)
