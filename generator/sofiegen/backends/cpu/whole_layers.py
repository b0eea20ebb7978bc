"""The dense layers of integers and of doubles. They read whole tensors, so the shared passes leave them as they are."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import cast

from sofiegen.backends.cpp.vector_forms import can_be_epilogue
from sofiegen.backends.cpu.pack_weights import has_even_rows
from sofiegen.backends.cpu.primitives import WholeDense, WholePack
from sofiegen.ir.dtypes import DType
from sofiegen.ir.expression import Expression, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along, contiguous, long_axes
from sofiegen.ir.rewriting import replace_loads, substitute
from sofiegen.ir.size import Size, is_static
from sofiegen.ir.tensor import Load, Map, Tensor, loads
from sofiegen.passes.order_operands import computed


@dataclass(frozen=True)
class Layer:
    """A product with a constant matrix, in terms of its result's axes."""

    result: Tensor
    x: Load
    weights: Load
    inputs: int
    outputs: int
    column: int
    """The axis of the outputs. For a single one, it is an axis that the result does not have."""

    @staticmethod
    def of(result: Tensor, depth: Size, left: Load, right: Load) -> Layer | None:
        x, weights = (right, left) if left.tensor.is_constant else (left, right)
        columns = weights.offset.axes - {DEPTH}
        column = min(columns, default=result.rank)
        outputs = (*result.shape, 1)[column]
        is_matrix = weights.tensor.is_constant and is_static(weights.offset.sizes) and len(columns) <= 1
        if result.is_constant or 0 in (depth, *result.shape) or not is_matrix or column in x.offset.axes:
            return None
        is_fixed = isinstance(depth, int) and isinstance(outputs, int)
        return Layer(result, x, weights, cast(int, depth), cast(int, outputs), column) if is_fixed else None

    @property
    def rows(self) -> dict[int, Size]:
        return {axis: extent for axis, extent in enumerate(self.result.shape) if axis != self.column}

    @property
    def columns(self) -> dict[int, Size]:
        return {self.column: self.outputs}

    def sums(self, dtype: DType, x_zero: Load | None = None, weights_zero: Load | None = None) -> Load:
        depth: dict[int, Size] = {DEPTH: self.inputs}
        outputs_first = unviewed(self.weights).offset.stride(DEPTH) == 1  # As they are stored, which saves a copy.
        matrix = whole(self.weights, self.columns | depth if outputs_first else depth | self.columns)
        pack = WholePack(self.inputs, self.outputs, matrix, outputs_first, weights_zero)
        packed = Tensor((), dtype, pack, f"{matrix.tensor.name}_packed", ())
        dense = WholeDense(whole(self.x, self.rows | depth), x_zero, packed.at(), Product(dtype))
        extents = self.rows | self.columns
        sums = replace(self.result, shape=tuple(extents.values()), dtype=dtype, primitive=dense)
        return sums.at(along(axis, extent) for axis, extent in extents.items())


def definition(load: Load) -> Expression | None:
    """What a load of a map stands for."""
    primitive = load.tensor.primitive
    return substitute(primitive.body, dict(enumerate(load.position))) if isinstance(primitive, Map) else None


def unviewed(load: Load) -> Load:
    while isinstance(source := definition(load), Load):
        load = source
    return load


def whole(load: Load, extents: dict[int, Size]) -> Load:
    """A row-major tensor of those axes. It will be an alias if they lie so already."""
    return computed(load, extents, load.tensor.name).tensor.at()


def finish_whole_layers(graph: Graph) -> Graph:
    """Makes the map that alone reads a layer's sums its epilogue."""
    reads = Counter(load.tensor for tensor in graph.tensors() for load in set(tensor.primitive.loads))
    reads.update(graph.roots)
    read_once: set[Tensor] = set()

    def with_epilogue(tensor: Tensor, original: Tensor) -> Tensor:
        if isinstance(tensor.primitive, WholeDense) and reads[original] == 1:
            read_once.add(tensor)
        elif isinstance(tensor.primitive, Map):
            for load in loads(tensor.primitive.body):
                if load.tensor in read_once and (joined := _joined(load, tensor, tensor.primitive.body)):
                    return joined
        return tensor

    return graph.rewrite_with_originals(with_epilogue)


def _joined(sums: Load, reader: Tensor, body: Expression) -> Tensor | None:
    dense, shape = sums.tensor.primitive, reader.shape
    assert isinstance(dense, WholeDense)
    axes = long_axes(shape)
    same_shape = [shape[axis] for axis in axes] == [extent for extent in sums.tensor.shape if extent != 1]
    if not (same_shape and sums.offset == contiguous(shape) and can_be_epilogue(body, sums)):
        return None
    if not has_even_rows(body, shape if dense.pack.outputs == 1 else shape[: axes[-1]]):
        return None
    epilogue = replace_loads(body, lambda load: Product(sums.dtype) if load == sums else load)
    nodes = tuple(dict.fromkeys([*sums.tensor.nodes, *reader.nodes]))
    return replace(reader, primitive=replace(dense, epilogue=epilogue), nodes=nodes)
