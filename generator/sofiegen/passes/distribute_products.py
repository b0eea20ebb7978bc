"""Moves a layer in front of the gathers and broadcasts that feed it, where it has far fewer rows to do.

A graph network's first layer on each edge reads concat(x[i], x[j] - x[i]). That is x[i] (W1 - W2) + x[j] W2, and both
products can be taken once for each node. Each piece of a layer's input is treated on its own:
1. A load that is broadcast along some rows is multiplied before it is broadcast.
2. A lookup of whole rows in a table that is no longer than the result looks up the table's product.
3. A sum or difference of those is distributed, if its operands already carry the rounding of an earlier layer.
   A difference of raw inputs is exact however close they are, and would not stay so.
4. Any other piece is multiplied as it is.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from sofiegen.ir.expression import Apply, Checked, Expression, Function, Load, Lookup, axes_of, loads, substitute
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, long_axes, subscript_axis
from sofiegen.ir.primitives import Concat, Convolution, Map, MatMul, expressions_of
from sofiegen.ir.size import Size, estimate, is_static, product
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.order_operands import computed

_FEWEST_INPUTS_SAVED = 8
"""Adding up the parts costs about as much as this many more inputs."""


class _Term(NamedTuple):
    """sum(value * weights) along DEPTH."""

    value: Expression
    weights: Expression
    depth: int


def distribute_products(graph: Graph) -> Graph:
    after_a_layer: set[Tensor] = set()

    def distributed(tensor: Tensor) -> Tensor:
        primitive = tensor.primitive
        sources = [any(load.tensor in after_a_layer for load in loads(body)) for body in expressions_of(primitive)]
        if isinstance(primitive, MatMul) and not tensor.is_constant:
            tensor = _Layer(tensor, primitive, after_a_layer).distributed()
        if isinstance(primitive, MatMul | Convolution) or (all if isinstance(primitive, Concat) else any)(sources):
            after_a_layer.add(tensor)
        return tensor

    return graph.rewrite(distributed)


class _Layer:
    def __init__(self, tensor: Tensor, layer: MatMul, after_a_layer: set[Tensor]) -> None:
        self.tensor, self.layer, self.after_a_layer = tensor, layer, after_a_layer
        self.column = layer.column_axis(tensor.shape)
        self.rows = {axis: tensor.shape[axis] for axis in long_axes(tensor.shape) if axis != self.column}

    def distributed(self) -> Tensor:
        weights = self.layer.right
        if self.column is None or not (weights.tensor.is_constant and weights.offset.axes <= {DEPTH, self.column}):
            return self.tensor
        terms: dict[tuple[Expression, int], _Term] = {}
        saved = 0
        for piece in self._pieces():
            small = self._small_terms(piece)
            saved += piece.depth * bool(small)
            for term in small or [piece]:
                if same := terms.get((term.value, term.depth)):
                    term = term._replace(weights=Apply(Function.ADD, (same.weights, term.weights)))
                terms[term.value, term.depth] = term
        if saved < _FEWEST_INPUTS_SAVED:
            return self.tensor
        total = reduce(lambda a, b: Apply(Function.ADD, (a, b)), map(self._product, terms.values()))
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
            pieces.append(_Term(substitute(body, axes), weights, length))
            start += length
        return pieces

    def _small_terms(self, term: _Term, *, in_sum: bool = False) -> list[_Term]:
        """The term as a sum of ones with fewer rows, or none if it is not one."""
        match term.value:
            case Apply(Function.ADD | Function.SUBTRACT as function, (first, second)):
                weights = term.weights if function == Function.ADD else Apply(Function.NEGATE, (term.weights,))
                halves = [term._replace(value=first), _Term(second, weights, term.depth)]
                found = [self._small_terms(half, in_sum=True) for half in halves]
                return [*found[0], *found[1]] if all(found) else []
            case Load() as load:
                is_small = not self.rows.keys() <= load.offset.axes
            case Lookup(load, subscripts):
                is_whole_row = not any(DEPTH in axes_of(subscript) for subscript in subscripts)
                table, result = (estimate(product(rows.values())) for rows in (self._rows_of(term.value), self.rows))
                is_small = is_whole_row and table <= result
            case _:
                return []
        may_round = not in_sum or load.tensor in self.after_a_layer
        return [term] if is_small and may_round and not load.tensor.is_constant else []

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
        if not isinstance(value, Load) and not self._small_terms(term):
            value = computed(value, self.rows | {DEPTH: term.depth}, f"{name}_piece", nodes)
        if not isinstance(weights, Load):
            weights = computed(weights, {DEPTH: term.depth, self.column: outputs}, f"{name}_weights")
        assert isinstance(value, Load | Lookup)
        extents = self._rows_of(value) | {self.column: outputs}
        axes = {axis: along(place, extents[axis]) for place, axis in enumerate(extents)}
        left = (value if isinstance(value, Load) else value.load).substitute(axes)
        part = MatMul(term.depth, left, weights.substitute(axes))
        result = Tensor(tuple(extents.values()), self.tensor.dtype, part, f"{name}_part", nodes)
        load = result.at(along(axis, extent) for axis, extent in extents.items())
        return load if isinstance(value, Load) else replace(value, load=load)
