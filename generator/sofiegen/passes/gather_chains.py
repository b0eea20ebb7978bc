"""Gathers each run of steps that treat events independently into a chain, wherever it lies and whatever its events are.

1. A run starts from a step that the target wants in a chain, such as a dense layer. That step names the events.
2. It grows both ways over the steps that read only their own event's part of a tensor, or what all events share.
3. What all events share must be whole before the first starts, so the run cannot compute it.
4. The target says whether it keeps its ends, and whether the chain pays. If not, its steps run one after another.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Concat, Reduce
from sofiegen.ir.program import Chain, Step
from sofiegen.ir.rewriting import is_plain
from sofiegen.ir.size import Shape
from sofiegen.ir.tensor import Map, Tensor
from sofiegen.passes.plan_memory import Use, assign_slots
from sofiegen.passes.row_wise import Access, access, event_rank, event_width, readers_of


@dataclass(frozen=True)
class ChainRules:
    """A target's choices."""

    events_of: Callable[[Tensor], Shape | None]
    """For a step that may start a run, its events."""
    widest: int
    """The most elements for an event that a step may read or write in one tensor."""
    pays: Callable[[Chain], bool]
    takes_ends: Callable[[list[Tensor]], bool]
    """Whether a run with these starting steps keeps the others that come before the first and after the last."""


def gather_chains(tensors: list[Tensor], graph: Graph, rules: ChainRules) -> list[Step]:
    readers = readers_of(tensors, graph)
    steps: list[Step] = []
    done = 0
    for position, tensor in enumerate(tensors):
        if position < done or (events := rules.events_of(tensor)) is None:
            continue
        run, start, end = _Run(events, rules), position, position
        while end < len(tensors) and run.takes(tensors[end]):
            end += 1
        if starters := [each for each in tensors[position:end] if rules.events_of(each) is not None]:
            if rules.takes_ends(starters):
                while start > done and run.takes(tensors[start - 1]):
                    start -= 1
            else:
                end = tensors.index(starters[-1], position) + 1
            chain = _chain(events, tensors[start:end], readers)
            steps += [*tensors[done:start], chain] if rules.pays(chain) else tensors[done:end]
            done = end
    return [*steps, *tensors[done:]]


class _Run:
    def __init__(self, events: Shape, rules: ChainRules) -> None:
        self._events, self._rules = events, rules
        self._members: set[Tensor] = set()
        self._shared: set[Tensor] = set()

    def takes(self, tensor: Tensor) -> bool:
        """Adds a step, if it fits."""
        if not self._is_row_wise(tensor) or _operands(tensor, self._events, Access.MIXED):
            return False
        shared = _operands(tensor, self._events, Access.SHARED)
        if tensor in self._shared or not self._members.isdisjoint(shared):
            return False
        self._members.add(tensor)
        self._shared.update(shared)
        return True

    def _is_row_wise(self, tensor: Tensor) -> bool:
        events, primitive = self._events, tensor.primitive
        rank = event_rank(tensor.shape, events)
        if rank is None or not all(map(is_plain, primitive.expressions)):
            return False
        if not (isinstance(primitive, Map | Reduce | Concat) or self._rules.events_of(tensor) == events):
            return False
        widths = [event_width(each, events) for each in (tensor, *_operands(tensor, events, Access.OWN))]
        return max(widths) <= self._rules.widest and not (isinstance(primitive, Concat) and primitive.axis < rank)


def _operands(tensor: Tensor, events: Shape, kind: Access) -> list[Tensor]:
    leading = tensor.shape[: event_rank(tensor.shape, events)]
    return [load.tensor.storage for load in tensor.primitive.loads if access(load, leading) == kind]


def _chain(events: Shape, steps: list[Tensor], readers: dict[Tensor, set[Tensor | None]]) -> Chain:
    members = set(steps)
    uses = [Use(_operands(step, events, Access.OWN), [step]) for step in steps]
    fetched = list(dict.fromkeys(tensor for use in uses for tensor in use.reads if tensor not in members))
    delivered = [step for step in steps if not readers[step] <= members]
    memory = assign_slots([Use([], fetched), *uses, Use(delivered, [])], lambda tensor: event_width(tensor, events))
    return Chain(events, steps, fetched, delivered, memory)
