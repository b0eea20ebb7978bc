"""A graph put in the order in which it runs, with a place in memory for every tensor."""

from dataclasses import dataclass
from typing import TypeAlias

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Strategy
from sofiegen.ir.size import Shape, Size
from sofiegen.ir.tensor import Tensor


@dataclass(frozen=True)
class Memory:
    """Tensors that are never needed at the same time share a slot."""

    slots: list[list[Size]]
    """For each slot, the element counts that it must hold: the largest of them, at the call."""
    slot_of: dict[Tensor, int]


@dataclass(frozen=True, eq=False)
class Chain:
    """Steps that treat events independently, so a few events at a time can go through all of them."""

    events: Shape
    """The extents that lead every step's shape, without those that are 1."""
    strategy: Strategy
    steps: list[Tensor]
    fetched: list[Tensor]
    """Tensors from outside, of which each event reads its own part."""
    delivered: list[Tensor]
    """The steps that are needed outside."""
    memory: Memory
    """For one event."""


Step: TypeAlias = Tensor | Chain


@dataclass(frozen=True)
class Program:
    graph: Graph
    on_load: list[Tensor]
    """Run once, when the weights are loaded."""
    kept: list[Tensor]
    """Those of `on_load` that calls read."""
    steps: list[Step]
    memory: Memory
