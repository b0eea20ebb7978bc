"""Builds loops, which also stand for recurrences and branches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.build import full, measure, reduce
from sofiegen.ir.dtypes import BOOL, INT64
from sofiegen.ir.graph import Graph, GraphRegion, Loop
from sofiegen.ir.index import identity
from sofiegen.ir.primitives import Input, Reduction, Result
from sofiegen.ir.recording import current, recording, require_equal
from sofiegen.ir.size import Size, Symbolic, at_zero, show, smaller, symbols_in
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import reshape, view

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
    region = GraphRegion((*current().region.steps, step))
    with recording(region=region):
        states = [Tensor(x.shape, x.dtype, Input()) for x in initial]
        following, stacked = body(step, states)
        following = [_like(state, x) for state, x in zip(states, following, strict=True)]
    assert not (conditional and (stacked or initial[0].dtype != BOOL))
    sizes = _sizes_outside(trips, region, dict(zip(states, initial, strict=True)), stacked)
    with recording(region=region):
        stacked = [_with_sizes(x, sizes) for x in stacked]
    results = _results(trips, region, dict(zip(states, initial, strict=True)), [*following, *stacked], conditional)
    return results[: len(states)], results[len(states) :]


def _sizes_outside(
    trips: Size, region: GraphRegion, initial: dict[Tensor, Tensor], stacked: Sequence[Tensor]
) -> dict[Size, Size]:
    """A stack needs its shape before the loop, so the first step decides. Sizes from data take a trial of that step."""
    inner = set(Graph({}, {}, {}, region.measures).measured)
    sizes = {size: at_zero(size, region.steps[-1]) for x in stacked for size in x.shape}
    if from_data := [size for size in sizes if symbols_in(size) & inner]:
        with recording(region=region):
            values = [full((), size, INT64) for size in from_data]
        tried = _results(smaller(trips, 1), region, initial, [*initial, *values], conditional=False)
        for size, stack in zip(from_data, tried[len(initial) :], strict=True):
            sizes[size] = measure(reduce(Reduction.SUM, stack, 0))
    return sizes


def _with_sizes(x: Tensor, sizes: dict[Size, Size]) -> Tensor:
    shape = tuple(sizes[size] for size in x.shape)
    for size in x.shape:
        require_equal(size, sizes[size], f"the shape of {x.name!r} changes from step to step")
    return x if shape == x.shape else view(x, shape, identity(shape))


def _results(
    trips: Size, region: GraphRegion, initial: dict[Tensor, Tensor], given: Sequence[Tensor], conditional: bool
) -> list[Tensor]:
    """Closes a body. `initial` has the first value of each state, and `given` starts with their next ones."""
    outputs = {f"result{number}": x for number, x in enumerate(given)}
    captured: dict[Tensor, Tensor] = {}

    def is_outside(x: Tensor) -> bool:
        return x.region is not region and not x.is_constant

    def placeholder(x: Tensor) -> Tensor:
        return captured.setdefault(x, Tensor(x.shape, x.dtype, Input(), x.name, (), region)) if is_outside(x) else x

    graph = Graph({}, outputs, dict(region.checks), list(region.measures)).rewrite(placeholder, is_outside)
    graph = replace(graph, inputs={f"operand{number}": x for number, x in enumerate([*initial, *captured.values()])})
    operands = tuple(x.at() for x in (*initial.values(), *captured))
    whole = Tensor((), BOOL, Loop(trips, region.steps[-1], graph, operands, len(initial), conditional)).at()
    shapes = [*(x.shape for x in initial), *((trips, *x.shape) for x in given[len(initial) :])]
    return [
        Tensor(shape, x.dtype, Result(whole, name)) for shape, (name, x) in zip(shapes, outputs.items(), strict=True)
    ]


def _like(state: Tensor, following: Tensor) -> Tensor:
    problem = f"a value carried round its loop changes from {state.dtype} {show(state.shape)} to {following.dtype} "
    problem += show(following.shape)
    if state.dtype != following.dtype or state.rank != following.rank:
        raise ModelError(f"{problem}. Give it one type and shape.")
    for before, after in zip(state.shape, following.shape, strict=True):
        require_equal(after, before, problem)
    return following if following.shape == state.shape else reshape(following, state.shape)
