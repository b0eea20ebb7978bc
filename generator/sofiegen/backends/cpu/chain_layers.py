"""Gathers each run of dense layers, with the steps around them that treat events independently, into a chain."""

from collections import defaultdict

from sofiegen.backends.cpu.events import Access, access, event_rank, event_width
from sofiegen.backends.cpu.primitives import Dense
from sofiegen.ir.expression import is_plain
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Concat, Map, Reduce, expressions_of, loads_of
from sofiegen.ir.program import Chain, Step
from sofiegen.ir.size import Shape
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.plan_memory import Use, assign_slots


def chain_layers(tensors: list[Tensor], graph: Graph) -> list[Step]:
    readers: dict[Tensor, set[Tensor | None]] = defaultdict(set)
    for tensor in tensors:
        for operand in tensor.operands:
            readers[operand.storage].add(tensor)
    for output in graph.outputs.values():
        readers[output.storage].add(None)

    steps: list[Step] = []
    end = 0
    for position, tensor in enumerate(tensors):
        if position >= end and isinstance(tensor.primitive, Dense):
            events, start = tensor.primitive.events, position
            while start > end and _fits(tensors[start - 1], events):
                start -= 1
            steps += tensors[end:start]
            end = position + 1
            while end < len(tensors) and _fits(tensors[end], events):
                end += 1
            steps.append(_chain(events, tensors[start:end], readers))
    return [*steps, *tensors[end:]]


def _fits(tensor: Tensor, events: Shape) -> bool:
    rank = event_rank(tensor.shape, events)
    if rank is None:
        return False
    match tensor.primitive:
        case Dense() as layer:
            return layer.events == events
        case Concat(axis=axis) if axis < rank:
            return False
        case Map() | Reduce() | Concat() if all(map(is_plain, expressions_of(tensor.primitive))):
            return all(access(load, tensor.shape[:rank]) != Access.MIXED for load in loads_of(tensor.primitive))
    return False


def _own_operands(tensor: Tensor, events: Shape) -> list[Tensor]:
    leading = tensor.shape[: event_rank(tensor.shape, events)]
    return [load.tensor.storage for load in loads_of(tensor.primitive) if access(load, leading) == Access.OWN]


def _chain(events: Shape, steps: list[Tensor], readers: dict[Tensor, set[Tensor | None]]) -> Chain:
    members = set(steps)
    uses = [Use(_own_operands(step, events), [step]) for step in steps]
    fetched = list(dict.fromkeys(tensor for use in uses for tensor in use.reads if tensor not in members))
    delivered = [step for step in steps if not readers[step] <= members]
    memory = assign_slots([Use([], fetched), *uses, Use(delivered, [])], lambda tensor: event_width(tensor, events))
    return Chain(events, steps, fetched, delivered, memory)
