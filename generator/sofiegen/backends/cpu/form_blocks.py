"""Takes a run of steps a block of rows at a time, so that what lies between them stays in the cache.

Rows are counted by a tensor's first long axis: the edges of a graph, or the events of a batch with all their particles.
1. A run grows over the steps with as many rows, as long as each reads only its own row of what the run computes.
   Any other tensor may be read in any way, as a gather does.
2. A scatter joins with the rows of its updates, which so keep their order. Nothing in the run may read its result.
3. A few steps that do not fit, such as a product on the nodes, may move in front if they read nothing of the run.
4. Every block passes over all the run's weights, so a run ends before they outgrow the L2 cache.
"""

from dataclasses import replace
from typing import NamedTuple

from sofiegen.backends.cpu.primitives import Dense
from sofiegen.ir.expression import Coordinate, Expression, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import Index, long_axes
from sofiegen.ir.primitives import Concat, Input, Reduce, Scatter
from sofiegen.ir.program import Blocks, Chain, Step, members_of
from sofiegen.ir.rewriting import rewrite, with_expressions
from sofiegen.ir.size import (
    Shape,
    Size,
    estimate,
    exact_quotient,
    floor_quotient,
    is_batch,
    is_static,
    overlength,
    product,
    smaller,
    symbol,
)
from sofiegen.ir.tensor import Load, Map, Tensor, loads
from sofiegen.ir.views import with_extent
from sofiegen.passes.row_wise import Access, access, event_rank, readers_of

_MOST_WEIGHTS = 2**16
_ROWS_FOR_ALL_TILES = 96
"""A multiple of the rows in every tile of a product."""
_ROWS_IN_A_VECTOR, _WIDEST_ROW = 16, 1024
_FLOATS_FOR_L1, _FLOATS_FOR_L2 = 6144, 2**16
"""In a block of one tensor."""
_MOST_WORK_FOR_AN_ELEMENT = 128
"""The multiply-adds beside which its way through memory no longer counts."""
_FEWEST_ELEMENTS = 8
"""In a row of the widest tensor that the blocks keep out of memory."""
_MOST_STEPS_PASSED = 4
_FEWEST_BLOCKS = 4
"""Otherwise it is worth more that the kernels are compiled for a fixed number of rows."""


def form_blocks(steps: list[Step], graph: Graph) -> list[Step]:
    readers = readers_of([tensor for step in steps for tensor in members_of(step)], graph)
    formed: list[Step] = []
    start = 0
    while start < len(steps):
        run, end = _Run(), start
        passed: list[Step] = []
        for place in range(start, len(steps)):
            if run.takes(steps[place]):
                end = place + 1
            elif place - end < _MOST_STEPS_PASSED and run.may_follow(steps[place]):
                passed.append(steps[place])
            else:
                break
        blocks, within = run.formed(readers), steps[start:end]
        formed += [*(step for step in passed if step in within), blocks] if blocks else within
        start = end
    return formed


class _Rows(NamedTuple):
    axis: int
    extent: Size


def _walked(tensor: Tensor) -> Shape:
    return tensor.primitive.extents if isinstance(tensor.primitive, Scatter) else tensor.shape


def _rows_of(tensor: Tensor) -> _Rows | None:
    """None for a step that cannot be done for some of its rows."""
    shape = _walked(tensor)
    if 0 in shape or not (axes := long_axes(shape)):
        return None
    rows = _Rows(axes[0], shape[axes[0]])
    match tensor.primitive:
        case Map() | Reduce() | Scatter() | Dense(events=(_, *_)):
            return rows
        case Concat(axis) if axis > rows.axis:
            return rows
    return None


def _is_own_row(load: Load, rows: _Rows) -> bool:
    """A load that moves by a whole row cannot leave its own, or the first or last row would leave the tensor."""
    stride = load.offset.stride(rows.axis)
    return stride != 0 and stride * rows.extent == load.tensor.storage.count


def _layers(tensors: list[Tensor]) -> list[Dense]:
    return [tensor.primitive for tensor in tensors if isinstance(tensor.primitive, Dense)]


class _Run:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.rows: Size | None = None
        self.members: dict[Tensor, None] = {}
        self.weights = 0

    def takes(self, step: Step) -> bool:
        """Adds a step, if it fits. The first is always taken, but may leave the run without rows."""
        tensors = members_of(step)
        weights = self.weights + sum(layer.pack.elements for layer in _layers(tensors))
        rows = _rows_of(tensors[0]) if weights <= _MOST_WEIGHTS and not _shares_own_rows(step) else None
        if not self.steps:
            self.rows = rows and rows.extent
        elif rows is None or rows.extent != self.rows or not all(map(self._reads_own_rows, tensors)):
            return False
        self.steps.append(step)
        self.members.update(dict.fromkeys(tensors))
        self.weights = weights
        return True

    def may_follow(self, step: Step) -> bool:
        operands = (operand.storage for tensor in members_of(step) for operand in tensor.operands)
        return bool(self.rows and _rows_of(members_of(step)[0])) and self.members.keys().isdisjoint(operands)

    def _reads_own_rows(self, tensor: Tensor) -> bool:
        rows, step = _rows_of(tensor), tensor.primitive
        assert rows
        if isinstance(step, Scatter) and any(load.tensor.storage in self.members for load in loads(step.base)):
            return False
        return all(
            _is_own_row(load, rows) and not isinstance(load.tensor.storage.primitive, Scatter)
            for load in step.loads
            if load.tensor.storage in self.members
        )

    def formed(self, readers: dict[Tensor, set[Tensor | None]]) -> Blocks | None:
        """None if blocks would gain nothing."""
        rows, members = self.rows, list(self.members)
        is_like_softmax = sum(isinstance(tensor.primitive, Reduce) for tensor in members) > 1
        if rows is None or not (_layers(members) or is_like_softmax):
            return None
        steps = [step for step in self.steps if isinstance(step, Tensor | Chain)]
        results = [tensor for step in steps for tensor in (step.delivered if isinstance(step, Chain) else [step])]
        widths = {x: exact_quotient(x.count, rows) or 0 for x in results if not isinstance(x.primitive, Scatter)}
        inner = [tensor for tensor in widths if readers[tensor] <= self.members.keys()]
        if any(overlength(tensor.count) for tensor in results):
            return None  # The formulas for a block's memory would be far longer still.
        if not _memory_counts([estimate(widths[tensor]) for tensor in inner], _layers(members)):
            return None
        most = _rows_in_block(list(widths.values()), _layers(members))
        if isinstance(rows, int) and isinstance(most, int) and rows < _FEWEST_BLOCKS * most:
            return None
        block = _Block(rows)
        narrowed = {step: block.narrowed(step) for step in steps if isinstance(step, Tensor)}
        fetched = [tensor for step in steps if isinstance(step, Chain) for tensor in step.fetched]
        parts = {tensor: block.part_of(tensor) for tensor in (*block.parts, *fetched, *widths)}
        delivered = [tensor for tensor in results if tensor not in inner]
        most = smaller(rows, most)
        return Blocks(rows, most, block.first, block.count, steps, delivered, narrowed, parts)


def _shares_own_rows(step: Step) -> bool:
    """Whether a chain would need a tensor both as a whole and by the block."""
    return isinstance(step, Chain) and any(
        load.tensor.storage in step.fetched
        and access(load, member.shape[: event_rank(member.shape, step.events)]) != Access.OWN
        for member in step.steps
        for load in member.primitive.loads
    )


def _memory_counts(widths: list[int], layers: list[Dense]) -> bool:
    """Whether it is worth keeping tensors with these rows in the cache."""
    work = sum(estimate(product(layer.events[1:])) * layer.pack.elements for layer in layers)
    return max(widths, default=0) >= _FEWEST_ELEMENTS and work <= _MOST_WORK_FOR_AN_ELEMENT * sum(widths)


def _rows_in_block(widths: list[Size], layers: list[Dense]) -> Size:
    widest = max(widths, key=estimate)
    unit = _ROWS_FOR_ALL_TILES if layers else _ROWS_IN_A_VECTOR
    if is_static(widths) and estimate(widest) <= _WIDEST_ROW and all(len(layer.events) == 1 for layer in layers):
        return unit * max(1, _FLOATS_FOR_L1 // (unit * estimate(widest)))
    # Here a block may end in a tile that is part empty, which counts for less in a larger one.
    return floor_quotient(_FLOATS_FOR_L2, widest + 1) + 1


class _Block:
    """Rewrites steps for the rows in hand."""

    def __init__(self, rows: Size) -> None:
        self._rows = rows
        self.first, self.count = symbol("#first_row"), symbol("#rows", batch=is_batch(rows))
        self.parts: dict[Tensor, Tensor] = {}

    def part_of(self, tensor: Tensor) -> Tensor:
        if tensor not in self.parts:
            width = exact_quotient(tensor.count, self._rows)
            assert width is not None
            self.parts[tensor] = replace(tensor, shape=(self.count * width,), primitive=Input())
        return self.parts[tensor]

    def narrowed(self, tensor: Tensor) -> Tensor:
        rows, step = _rows_of(tensor), tensor.primitive
        assert rows
        shift = {rows.axis: Index(((rows.axis, 1),), self.first)}

        def in_block(part: Expression) -> Expression | None:
            if isinstance(part, Coordinate):
                return Coordinate(part.index.substitute(shift))
            if isinstance(part, Load) and _is_own_row(part, rows):
                return self.part_of(part.tensor.storage).at([part.offset])
            return part.substitute(shift) if isinstance(part, Load) else None

        if isinstance(step, Scatter):
            extents = with_extent(step.extents, rows.axis, self.count)
            step = replace(step, base=Product(), extents=extents, target=step.target.substitute(shift))
        elif isinstance(step, Dense):
            step = replace(step, events=(self.count, *step.events[1:]))
        shape = tensor.shape if isinstance(step, Scatter) else with_extent(tensor.shape, rows.axis, self.count)
        return replace(tensor, shape=shape, primitive=with_expressions(step, lambda each: rewrite(each, in_block)))
