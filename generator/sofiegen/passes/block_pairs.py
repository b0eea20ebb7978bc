"""Computes a matrix over all pairs a few rows at a time, so that it is never whole in memory.

1. A *pair tensor* combines two long axes that none of its operands has together, as distances do. So is whatever is
   computed from one and keeps both axes.
2. A group is the pair tensors that feed each other, the steps that read them, such as a top-k or a reduction, and all
   that lies between those.
3. If each of its steps reads only its own row of the others, and no pair tensor is an output, it becomes a loop.
4. The blocks of a loop are equally long, so the last may overlap the one before.

The body goes through all the passes again, so even the first of them may meet a step that has an epilogue.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations
from typing import TypeAlias

from sofiegen.ir.dtypes import BOOL
from sofiegen.ir.expression import parts
from sofiegen.ir.graph import Graph, Loop, in_order
from sofiegen.ir.index import DEPTH, Index, along, contiguous, identity, long_axes
from sofiegen.ir.primitives import Call, Concat, Input, Kernel, MatMul, Reduce, Result
from sofiegen.ir.rewriting import axes_of, substitute, with_expressions, with_loads
from sofiegen.ir.size import Shape, Size, floor_quotient, overlength, product, smaller, symbol, symbols_in
from sofiegen.ir.tensor import Alias, Load, Lookup, Map, Tensor
from sofiegen.ir.views import with_extent
from sofiegen.passes.order_operands import copy_in_order, order_operands

_BLOCK = symbol("#pair_block")
_MOST_ROWS = 32
_LONG_IF_FIXED = 512

_Rows: TypeAlias = dict[Tensor, int]
"""The steps of a group, operands first, each with its axis of rows."""


def block_pairs(graph: Graph) -> Graph:
    tensors = graph.tensors()
    if not any(map(_new_pair, tensors)) or any(_BLOCK in _symbols_of(tensor) for tensor in tensors):
        return graph
    # Copies of operands are made once, and so must be there before the loop is.
    prepared = blocked = order_operands(graph).rewrite(_with_contiguous_columns)
    while rows := next(_groups(blocked), None):
        blocked = _as_loop(blocked, rows)
    return graph if blocked is prepared else blocked


def _symbols_of(tensor: Tensor) -> set[Size]:
    return {each for size in (*tensor.shape, *tensor.primitive.used_sizes) for each in symbols_in(size)}


def _new_pair(tensor: Tensor) -> tuple[int, int] | None:
    """The two axes that it is the first to combine."""
    primitive = tensor.primitive
    long = [axis for axis, size in enumerate(tensor.shape) if not isinstance(size, int) or size >= _LONG_IF_FIXED]
    if len(long) < 2 or tensor.is_constant or not isinstance(primitive, Map | Reduce | MatMul):
        return None
    read = [load.offset.axes for load in primitive.loads if not load.tensor.is_constant]
    used = [axes_of(x) for each in primitive.expressions for x in parts(each) if isinstance(x, Load | Lookup)]
    for pair in combinations(long, 2):
        if all(any(axis in axes for axes in read) for axis in pair) and not any(axes >= {*pair} for axes in used):
            return pair
    return None


def _with_contiguous_columns(tensor: Tensor) -> Tensor:
    """Every row of a reduction over pairs reads all the points, so it pays to transpose them."""
    reduce, pair = tensor.primitive, _new_pair(tensor)
    if not (pair and isinstance(reduce, Reduce) and pair[1] == long_axes(tensor.shape)[-1]):
        return tensor
    column = pair[1]
    plain = {part for part in parts(reduce.body) if isinstance(part, Load)}
    extents = dict(enumerate(tensor.shape[:column])) | {DEPTH: reduce.depth, column: tensor.shape[column]}

    def transposed(load: Load) -> Load:
        if load not in plain or load.offset.stride(column) in (0, 1):
            return load
        return copy_in_order(load, {axis: size for axis, size in extents.items() if axis in load.offset.axes})

    return replace(tensor, primitive=with_loads(reduce, transposed))


def _groups(graph: Graph) -> Iterator[_Rows]:
    tensors = graph.tensors()
    pairs: dict[Tensor, Shape] = {}
    readers: dict[Tensor, list[Tensor]] = defaultdict(list)
    for tensor in tensors:
        for operand in tensor.operands:
            readers[operand].append(tensor)
            if operand in pairs and all(
                tensor.shape.count(size) >= pairs[operand].count(size) for size in pairs[operand]
            ):
                pairs[tensor] = pairs[operand]
        if tensor not in pairs and (axes := _new_pair(tensor)):
            pairs[tensor] = tuple(tensor.shape[axis] for axis in axes)

    seen: set[Tensor] = set()
    for first in pairs:
        if first in seen:
            continue
        connected = [first]
        for tensor in connected:
            neighbours = [x for x in tensor.operands if x in pairs] + (readers[tensor] if tensor in pairs else [])
            connected += [x for x in dict.fromkeys(neighbours) if x not in connected]
        seen.update(connected)
        later = _descendants(tensors, set(connected))
        steps = [tensor for tensor in in_order(connected) if tensor in later]
        if any(root in pairs and root in steps for root in graph.roots) or _waits_for_itself(graph, steps, later):
            continue
        if any(overlength(x.count) for step in steps for x in (step, *step.operands)):
            continue  # The formulas for a block would be far longer still.
        for axis, other in permutations(_new_pair(first) or (), 2):
            rows = _rows(steps, first, axis)
            if rows and not any(_reads_pairs_from_outside(step, rows, first.shape[other]) for step in steps):
                yield rows


def _descendants(tensors: list[Tensor], sources: set[Tensor]) -> set[Tensor]:
    """With the sources."""
    found = set(sources)
    for tensor in tensors:
        if not found.isdisjoint(tensor.operands):
            found.add(tensor)
    return found


def _waits_for_itself(graph: Graph, steps: list[Tensor], later: set[Tensor]) -> bool:
    """Whether it needs a size that is measured only once some of its steps have run."""
    first = next((number for number, measure in enumerate(graph.measures) if measure in later), None)
    return first is not None and any(_symbols_of(x) & set(graph.measured[first:]) for x in in_order(steps))


def _reads_pairs_from_outside(step: Tensor, rows: _Rows, columns: Size) -> bool:
    """Then as much is in memory anyway. A mask of [events, particles] on the particles' features is such a case."""
    extents = dict(enumerate(step.shape)) | {DEPTH: getattr(step.primitive, "depth", 1)}
    across = {axis for axis, size in extents.items() if size == columns and axis != rows[step]}
    outside = (load.offset.axes for load in step.primitive.loads if load.tensor not in rows)
    return any(rows[step] in axes and axes & across for axes in outside)


def _rows(steps: list[Tensor], first: Tensor, axis: int) -> _Rows | None:
    """Follows an axis of the first step through all the others."""
    edges = [(step, load.tensor, _common_axes(step, load)) for step in steps for load in step.primitive.loads]
    links = [(reader, read, axes) for reader, read, axes in edges if read in steps]
    links += [(read, reader, {theirs: own for own, theirs in axes.items()}) for reader, read, axes in links]
    rows, reached = {first: axis}, [first]
    for tensor in reached:
        for other, axes in ((other, axes) for own, other, axes in links if own is tensor):
            if rows[tensor] not in axes or rows.get(other, axes[rows[tensor]]) != axes[rows[tensor]]:
                return None
            reached += [other] * (other not in rows)
            rows[other] = axes[rows[tensor]]
    return {step: rows[step] for step in steps}


def _common_axes(reader: Tensor, load: Load) -> dict[int, int]:
    """For each axis along which the reader keeps in step with what it loads, that tensor's axis."""
    own, theirs = reader.shape, load.tensor.shape
    match reader.primitive:
        case Alias():
            places = {(product(theirs[:axis]), theirs[axis]): axis for axis in long_axes(theirs)}
            keys = {axis: (product(own[:axis]), own[axis]) for axis in long_axes(own)}
            return {axis: places[key] for axis, key in keys.items() if key in places}
        case Call(Kernel.TOP_K):
            return {axis: axis for axis in range(reader.rank - 1)}
        case Map() | Reduce() | MatMul() | Concat():
            joined = reader.primitive.axis if isinstance(reader.primitive, Concat) else None
            return {
                axis: place
                for place, index in enumerate(load.position)
                for axis in index.axes
                if axis >= 0
                and axis != joined
                and (index, own[axis]) == (along(axis, own[axis]), theirs[place])
                and sum(axis in other.axes for other in load.position) == 1
            }
    return {}


def _as_loop(graph: Graph, rows: _Rows) -> Graph:
    first = next(iter(rows))
    count = first.shape[rows[first]]
    trips = floor_quotient(count, _MOST_ROWS) + 1
    length = floor_quotient(count + trips - 1, trips)
    start = smaller(_BLOCK * length, count - length)

    blocks: dict[Tensor, Tensor] = {}
    captured: dict[Tensor, Tensor] = {}

    def inside(load: Load) -> Load:
        x = load.tensor
        if x in rows:
            position = list(load.position)
            position[rows[x]] = Index(position[rows[x]].terms)  # A block counts its rows from 0.
            return blocks[x].at(position)
        if x.is_constant:
            return load
        return captured.setdefault(x, replace(x, primitive=Input(), nodes=())).at(load.position)

    for step, axis in rows.items():
        shape, primitive = with_extent(step.shape, axis, length), step.primitive
        moved = partial(substitute, replacements={axis: along(axis, length) + Index(start=start)})
        if isinstance(primitive, Call):
            primitive = replace(primitive, sizes=(product(shape[:-1]), *primitive.sizes[1:]))
        elif not isinstance(primitive, Alias):
            primitive = with_expressions(primitive, moved)
        blocks[step] = replace(step, shape=shape, primitive=with_loads(primitive, inside))

    read_outside = {*graph.roots, *(x for tensor in graph.tensors() if tensor not in rows for x in tensor.operands)}
    results = {f"result{number}": step for number, step in enumerate(x for x in rows if x in read_outside)}
    outputs = {name: _rows_first(blocks[step], rows[step]) for name, step in results.items()}
    body = Graph({f"operand{number}": x for number, x in enumerate(captured.values())}, outputs, {}, [])
    loop = Loop(trips, _BLOCK, body, tuple(x.at() for x in captured), states=0, conditional=False, first_row=start)
    whole = replace(first, shape=(), dtype=BOOL, primitive=loop).at()

    views = {}
    for name, step in results.items():
        stack = replace(step, shape=(count, *outputs[name].shape[1:]), primitive=Result(whole, name))
        own = identity(step.shape)
        views[step] = stack.at([own[rows[step]], *own[: rows[step]], *own[rows[step] + 1 :]])
    return _with_views(graph, views)


def _rows_first(block: Tensor, axis: int) -> Tensor:
    order = [axis, *(other for other in range(block.rank) if other != axis)]
    position = (along(order.index(each), size) for each, size in enumerate(block.shape))
    return replace(block, shape=tuple(block.shape[each] for each in order), primitive=Map(block.at(position)))


def _with_views(graph: Graph, views: dict[Tensor, Load]) -> Graph:
    """Replaces some tensors by views. Maps read through those, and other steps may need a copy."""
    sources: dict[Tensor, Load] = {}

    def through(load: Load) -> Load:
        return sources[load.tensor].substitute(dict(enumerate(load.position))) if load.tensor in sources else load

    def changed(tensor: Tensor, original: Tensor) -> Tensor:
        if view := views.get(original):
            is_in_order = view.offset == contiguous(tensor.shape)
            tensor = replace(tensor, primitive=Alias(view.tensor.at()) if is_in_order else Map(view))
            sources[tensor] = view
        elif isinstance(tensor.primitive, Map) and not sources.keys().isdisjoint(tensor.operands):
            tensor = replace(tensor, primitive=with_loads(tensor.primitive, through))
        return tensor

    return graph.rewrite_with_originals(changed)
