"""Builds loops, which also stand for recurrences and branches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import BOOL
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Input, Loop, Result
from sofiegen.ir.recording import Region, current, recording, require_equal
from sofiegen.ir.size import Size, Symbolic, show, symbols_in
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import reshape

Body: TypeAlias = Callable[[Symbolic, list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]
"""From the step and the states to the next states and the tensors to stack. It may read tensors from outside."""


def loop(
    trips: Size, initial: Sequence[Tensor], body: Body, *, conditional: bool = False
) -> tuple[list[Tensor], list[Tensor]]:
    """The last states, and the stacks, each with the steps as a new first axis.

    A conditional loop also ends once its first state, a bool, is false. It can have no stacks.
    Nothing is moved out of the body but constants: compute beforehand what is the same in every step.
    """
    step = current().new_symbol("step")
    region = Region((*current().region.steps, step))
    with recording(region=region):
        states = [Tensor(x.shape, x.dtype, Input()) for x in initial]
        following, stacked = body(step, states)
        following = [_like(state, x) for state, x in zip(states, following, strict=True)]
    assert not (conditional and (stacked or initial[0].dtype != BOOL))
    outputs = {f"result{number}": x for number, x in enumerate([*following, *stacked])}
    graph = Graph({}, outputs, region.checks, region.measures)
    for x in stacked:
        if any(symbols_in(size) & {step, *graph.measured} for size in x.shape):
            raise ModelError(
                f"the shape of {x.name!r}, which leaves its subgraph, depends on the step or on data inside it. "
                "Pad it to a size that is known outside."
            )

    captured: dict[Tensor, Tensor] = {}

    def is_outside(x: Tensor) -> bool:
        return x.region is not region and not x.is_constant

    def placeholder(x: Tensor) -> Tensor:
        return captured.setdefault(x, Tensor(x.shape, x.dtype, Input(), x.name, (), region)) if is_outside(x) else x

    graph = graph.rewrite(placeholder, is_outside)
    inputs = {f"operand{number}": x for number, x in enumerate([*states, *captured.values()])}
    operands = tuple(x.at() for x in (*initial, *captured))
    whole = Tensor((), BOOL, Loop(trips, step, replace(graph, inputs=inputs), operands, len(states), conditional)).at()
    shapes = [*(x.shape for x in initial), *((trips, *x.shape) for x in stacked)]
    results = [
        Tensor(shape, x.dtype, Result(whole, name)) for shape, (name, x) in zip(shapes, outputs.items(), strict=True)
    ]
    return results[: len(states)], results[len(states) :]


def _like(state: Tensor, following: Tensor) -> Tensor:
    problem = f"a value carried round its loop changes from {state.dtype} {show(state.shape)} to {following.dtype} "
    problem += show(following.shape)
    if state.dtype != following.dtype or state.rank != following.rank:
        raise ModelError(f"{problem}. Give it one type and shape.")
    for before, after in zip(state.shape, following.shape, strict=True):
        require_equal(after, before, problem)
    return following if following.shape == state.shape else reshape(following, state.shape)
