"""Prints a chain: its steps, inside a function of the few events that are in flight."""

from dataclasses import replace

from sofiegen.backends.cpp.grid import Grid, Run
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import block, comment
from sofiegen.backends.cpu.dispatch import write_step
from sofiegen.backends.cpu.primitives import Dense
from sofiegen.ir.program import Chain, in_whole_cache_lines
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.row_wise import event_width

_WIDEST_TILE = 32


def _slot_offsets(chain: Chain) -> list[int]:
    """Where each slot of one event starts, and then where the last one ends."""
    offsets = [0]
    for (width,) in chain.memory.slots:
        assert isinstance(width, int)
        offsets.append(offsets[-1] + in_whole_cache_lines(width))
    return offsets


def most_room_for(chain: Chain) -> int:
    return _slot_offsets(chain)[-1] * _WIDEST_TILE


def room_for(chain: Chain) -> str:
    """The floats that it needs at `slots`."""
    return f"{_slot_offsets(chain)[-1]} * rt::events_in_flight<Isa>"


def write_chain(chain: Chain, outer: Scope) -> list[str]:
    outer.headers.add("cpu/events.hxx")
    offsets = _slot_offsets(chain)
    own = {tensor: outer.names.new("e", tensor.name) for tensor in chain.memory.slot_of}
    scope = replace(outer, events=chain.events, event_pointers=own)

    def slot(tensor: Tensor) -> str:
        offset = offsets[chain.memory.slot_of[tensor]]
        return f"slots + {offset} * Layout::events" if offset else "slots"

    def transfer(method: str, tensor: Tensor, first: str, second: str) -> str:
        return f"events.template {method}<{event_width(tensor, chain.events)}>({first}, {second})"

    lines = ["using Layout = typename decltype(events)::Layout;"]
    for tensor in chain.fetched:
        fetch = transfer("fetch", tensor, outer.pointers[tensor], slot(tensor))
        lines.append(f"const float* const {own[tensor]} = {fetch};")
    for step in chain.steps:
        place = slot(step)
        if step in chain.delivered:
            place = transfer("destination", step, outer.pointers[step], place)
        lines += ["", *outer.mark(step), *map(comment, step.nodes), f"float* const {own[step]} = {place};"]
        lines += write_step(step, scope)
    lines += outer.mark(chain)
    lines += [f"{transfer('deliver', tensor, own[tensor], outer.pointers[tensor])};" for tensor in chain.delivered]
    events = chain.events if outer.rows is None else (outer.rows, *chain.events[1:])
    count = Grid(outer.size, []).extent(Run(extent=product(events)))
    weights = sum(step.primitive.pack.elements for step in chain.steps if isinstance(step.primitive, Dense))
    walk = f"rt::for_each_event<Isa, /*WeightsPerStep=*/{weights // len(chain.steps)}>"
    return block(f"{walk}({count}, [&](auto events)", lines, "});")
