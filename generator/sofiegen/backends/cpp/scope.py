"""What a kernel call needs to know about the place where it stands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.sizes import Sizes
from sofiegen.backends.cpp.text import around
from sofiegen.backends.cpp.user_code import UserCode
from sofiegen.ir.program import Step
from sofiegen.ir.size import Shape, Size
from sofiegen.ir.tensor import Load, Tensor

DOUBLES = "doubles"
"""A parameter of `run`: what its input was rounded from, or null."""

Mark: TypeAlias = Callable[[Step], list[str]]
"""The lines that tell a profiler which step runs from there on. Only `sofiegen bench` asks for any."""


def unmarked(step: Step) -> list[str]:
    return []


@dataclass
class Activations:
    """Epilogues that read no tensor, each defined once, so that equal layers share one compiled kernel."""

    names: Names
    name_of: dict[tuple[str, ...], str] = field(default_factory=dict)

    def add(self, lines: list[str], hint: str) -> str:
        if tuple(lines) not in self.name_of:
            self.name_of[tuple(lines)] = self.names.new("then", hint)
        return self.name_of[tuple(lines)]

    def definitions(self) -> list[str]:
        return [
            line
            for lines, name in self.name_of.items()
            for line in around(f"inline constexpr auto {name} = ", lines, ";")
        ]


@dataclass(frozen=True)
class Scope:
    size: Sizes
    names: Names
    mark: Mark
    activations: Activations
    user_code: UserCode
    pointers: Mapping[Tensor, str]
    headers: set[str] = field(default_factory=set)
    """Gathers the runtime's headers that the calls need, beyond the back end's own."""
    rounded_input: str = ""
    """The pointer to an input that the call may have rounded from doubles."""
    step: str = ""
    """In a loop, its counter."""
    rows: Size | None = None
    """In a block, how many it has."""
    events: Shape | None = None
    """In a chain, its events."""
    event_pointers: Mapping[Tensor, str] = field(default_factory=dict)
    """In a chain, the part of each tensor that belongs to the events in flight."""

    def pointer(self, load: Load) -> str:
        return self.pointers[load.tensor.storage]

    def start(self, load: Load) -> str:
        """The address of the element at the origin."""
        start = load.offset.start
        return self.pointer(load) + (f" + ({self.size(start)})" if start != 0 else "")
