"""Turns each loop into one step, which has its body's program and writes all of its results."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from sofiegen.ir.graph import Graph, Loop
from sofiegen.ir.primitives import Result
from sofiegen.ir.program import Program, Repeat, Step
from sofiegen.ir.tensor import Tensor


def plan_loops(steps: list[Step], optimise: Callable[[Graph, str], Program]) -> list[Step]:
    used: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)
    others: list[Step] = []
    for step in steps:
        if isinstance(step, Tensor) and isinstance(step.primitive, Result):
            used[step.primitive.loop.tensor][step.primitive.output] = step
        else:
            others.append(step)
    return [
        _repeat(step, used[step], optimise) if isinstance(step, Tensor) and step in used else step for step in others
    ]


def _repeat(tensor: Tensor, used: dict[str, Tensor], optimise: Callable[[Graph, str], Program]) -> Repeat:
    loop = tensor.primitive
    assert isinstance(loop, Loop)
    states = {
        name: replace(x, primitive=Result(tensor.at(), name), name=f"{tensor.name}_state")
        for name, x in list(loop.body.outputs.items())[: loop.states]
    }
    results = states | used  # A stack that nothing reads is not computed.
    body = optimise(replace(loop.body, outputs={name: loop.body.outputs[name] for name in results}), tensor.name)
    return Repeat(loop, tensor.nodes, body, results, [replace(state) for state in states.values()])
