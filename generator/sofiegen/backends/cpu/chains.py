"""Prints a chain: its steps, inside a function of the few events that are in flight."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import Names, block
from sofiegen.backends.cpu.events import event_width
from sofiegen.backends.cpu.steps import write_step
from sofiegen.ir.program import Chain, Step
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor

Mark: TypeAlias = Callable[[Step], list[str]]
"""The lines that tell a profiler which step runs from there on. Only `sofiegen bench` asks for any."""

_FLOATS_PER_CACHE_LINE = 16


def unmarked(step: Step) -> list[str]:
    return []


def in_whole_cache_lines(floats: int) -> int:
    return floats + -floats % _FLOATS_PER_CACHE_LINE


def _slot_offsets(chain: Chain) -> list[int]:
    """Where each slot of one event starts, and then where the last one ends."""
    offsets = [0]
    for (width,) in chain.memory.slots:
        assert isinstance(width, int)
        offsets.append(offsets[-1] + in_whole_cache_lines(width))
    return offsets


def _strategy(chain: Chain) -> str:
    return f"rt::Strategy::{chain.strategy.name.lower()}"


def floats_for_an_event(chain: Chain) -> int:
    return _slot_offsets(chain)[-1]


def room_for(chain: Chain) -> str:
    """The floats that it needs at `slots`."""
    return f"{floats_for_an_event(chain)} * rt::events_in_flight<Isa>({_strategy(chain)})"


def write_chain(chain: Chain, outer: Scope, names: Names, mark: Mark) -> list[str]:
    offsets = _slot_offsets(chain)
    own = {tensor: names.new("e", tensor.name) for tensor in chain.memory.slot_of}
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
        lines += ["", *mark(step), f"float* const {own[step]} = {place};", *write_step(step, scope)]
    lines += mark(chain)
    lines += [f"{transfer('deliver', tensor, own[tensor], outer.pointers[tensor])};" for tensor in chain.delivered]
    opening = f"rt::for_each_event<Isa, {_strategy(chain)}>({outer.size(product(chain.events))}, [&](auto events)"
    return block(opening, lines, "});")
