"""From a graph to a program. Each pass is one file, and none changes a result by more than rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Prepared, TargetStep
from sofiegen.ir.program import Program, Repeat, Step
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.check_limits import check_elements, check_folded
from sofiegen.passes.choose_layouts import choose_layouts
from sofiegen.passes.distribute_products import distribute_products
from sofiegen.passes.fold import fold
from sofiegen.passes.forward_views import alias_views
from sofiegen.passes.fuse import fuse
from sofiegen.passes.fuse_epilogues import fuse_epilogues
from sofiegen.passes.join_versions import join_versions
from sofiegen.passes.merge_repeats import merge_repeats
from sofiegen.passes.order_operands import order_operands
from sofiegen.passes.place_outputs import place_outputs
from sofiegen.passes.plan_loops import plan_loops
from sofiegen.passes.plan_memory import plan_call

Pass: TypeAlias = Callable[[Graph], Graph]

_FUSION: tuple[Pass, ...] = (
    choose_layouts,
    alias_views,
    fuse,
    merge_repeats,
    distribute_products,
    fuse,
    fuse_epilogues,
)
_PLACEMENT: tuple[Pass, ...] = (order_operands, merge_repeats, place_outputs)


@dataclass(frozen=True)
class TargetPasses:
    """What a target adds to the shared passes."""

    first: tuple[Pass, ...] = ()
    """These see the graph as the operators built it."""
    after_fusion: tuple[Pass, ...] = ()
    primitives: tuple[type[Prepared | TargetStep], ...] = ()
    """Those that they may bring in."""
    form_chains: Callable[[list[Tensor], Graph], list[Step]] = lambda tensors, _: list(tensors)
    """From the tensors of a call, in order, to its steps."""


def optimise(graph: Graph, target: TargetPasses) -> Program:
    if graph.versions:
        return join_versions(graph, [optimise(version, target) for version in graph.versions])
    check_elements(graph)
    for rewrite in (*target.first, *_FUSION, *target.after_fusion, *_PLACEMENT):
        graph = rewrite(graph)
    on_load, kept, per_call = fold(graph)
    steps = plan_loops(target.form_chains(per_call, graph), partial(optimise, target=target))
    for step in steps:
        if isinstance(step, Repeat):
            on_load, kept = [*on_load, *step.body.on_load], [*kept, *step.body.kept]
    check_folded(on_load)
    return Program(graph, list(dict.fromkeys(on_load)), list(dict.fromkeys(kept)), steps, plan_call(steps, graph))
