"""A graph put in the order in which it runs, with a place in memory for every tensor."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from sofiegen.ir.graph import Graph, Loop
from sofiegen.ir.size import Shape, Size
from sofiegen.ir.tensor import Tensor

_FLOATS_PER_CACHE_LINE = 16


def in_whole_cache_lines(floats: int) -> int:
    """Every slot starts at one."""
    return floats + -floats % _FLOATS_PER_CACHE_LINE


@dataclass(frozen=True)
class Memory:
    """Tensors that are never needed at the same time share a slot."""

    slots: list[list[Size]]
    """For each slot, the counts of floats that it must have room for: the largest of them, at the call."""
    slot_of: dict[Tensor, int]


@dataclass(frozen=True, eq=False)
class Chain:
    """Steps that treat events independently, so a few events at a time can go through all of them."""

    events: Shape
    """The extents that lead every step's shape, without those that are 1."""
    steps: list[Tensor]
    fetched: list[Tensor]
    """Tensors from outside, of which each event reads its own part."""
    delivered: list[Tensor]
    """The steps that are needed outside."""
    memory: Memory
    """For one event."""


@dataclass(frozen=True, eq=False)
class Repeat:
    """A loop, with the program of its body."""

    loop: Loop
    nodes: tuple[str, ...]
    body: Program
    results: dict[str, Tensor]
    """For each output of the body: a state at the end, or a stack."""
    spares: list[Tensor]
    """For each state, the memory that takes turns with its result."""


Step: TypeAlias = Tensor | Chain | Repeat


@dataclass(frozen=True)
class Program:
    graph: Graph
    on_load: list[Tensor]
    """Run once, when the weights are loaded."""
    kept: list[Tensor]
    """Those of `on_load` that calls read."""
    steps: list[Step]
    memory: Memory
    fallbacks: list[Program] = field(default_factory=list)
    """The model's later versions. What they need on load is in this program's `on_load`."""
    stand_ins: dict[Tensor, Tensor] = field(default_factory=dict)
    """For each of their constants, the tensor of `on_load` that has its values."""

    @property
    def chains(self) -> list[Chain]:
        """Those inside its loops too."""
        inner = [chain for step in self.steps if isinstance(step, Repeat) for chain in step.body.chains]
        return [step for step in self.steps if isinstance(step, Chain)] + inner
