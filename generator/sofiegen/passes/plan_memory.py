"""Gives each intermediate tensor a slot of scratch memory, which the next one reuses once it is dead."""

from collections.abc import Callable
from typing import NamedTuple

from sofiegen.ir.graph import Graph
from sofiegen.ir.program import Chain, Memory, Step
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Tensor


class Use(NamedTuple):
    """What one step reads and writes. The two never share memory."""

    reads: list[Tensor]
    writes: list[Tensor]


def plan_call(steps: list[Step], graph: Graph) -> Memory:
    outputs = {tensor.storage for tensor in graph.outputs.values()}
    uses = []
    for step in steps:
        members, results = (step.steps, step.delivered) if isinstance(step, Chain) else ([step], [step])
        reads = [operand.storage for member in members for operand in member.operands]
        uses.append(Use(reads, [tensor for tensor in results if tensor not in outputs]))
    return assign_slots(uses, lambda tensor: tensor.count)


def assign_slots(uses: list[Use], count_of: Callable[[Tensor], Size]) -> Memory:
    last_use = {tensor: time for time, use in enumerate(uses) for tensor in (*use.writes, *use.reads)}
    memory = Memory([], {})
    free: list[int] = []
    for time, use in enumerate(uses):
        for tensor in use.writes:
            count = count_of(tensor)
            if not free:
                free.append(len(memory.slots))
                memory.slots.append([])
            slot = memory.slot_of[tensor] = min(free, key=lambda slot: _misfit(memory.slots[slot], count))
            free.remove(slot)
            memory.slots[slot] = _widened(memory.slots[slot], count)
        dead = dict.fromkeys(tensor for tensor in (*use.reads, *use.writes) if last_use[tensor] == time)
        free += [memory.slot_of[tensor] for tensor in dead if tensor in memory.slot_of]
    return memory


def _misfit(slot: list[Size], count: Size) -> float:
    """How far a slot is from the right size, where that can be told before the call."""
    differences = (held - count for held in slot)
    return min((abs(gap) for gap in differences if isinstance(gap, int)), default=float("inf"))


def _widened(slot: list[Size], count: Size) -> list[Size]:
    fixed = [size for size in (*slot, count) if isinstance(size, int)]
    dynamic = dict.fromkeys(size for size in (*slot, count) if not isinstance(size, int))
    return [*dynamic, *sorted(fixed)[-1:]]
