"""From a graph to a program. Each pass is one file, and none changes a result by more than rounding."""

from functools import partial

from sofiegen.backends.cpu.chain_layers import chain_layers
from sofiegen.backends.cpu.pack_weights import pack_weights
from sofiegen.backends.cpu.unfold_convolutions import unfold_convolutions
from sofiegen.backends.device.order_filters import order_filters
from sofiegen.ir.graph import Graph
from sofiegen.ir.program import Program, Repeat
from sofiegen.passes.check_limits import check_elements, check_folded
from sofiegen.passes.choose_layouts import choose_layouts
from sofiegen.passes.distribute_products import distribute_products
from sofiegen.passes.fold import fold
from sofiegen.passes.forward_views import alias_views
from sofiegen.passes.fuse import fuse
from sofiegen.passes.fuse_epilogues import fuse_epilogues
from sofiegen.passes.join_versions import join_versions
from sofiegen.passes.order_operands import order_operands
from sofiegen.passes.place_outputs import place_outputs
from sofiegen.passes.plan_loops import plan_loops
from sofiegen.passes.plan_memory import plan_call


def optimise(graph: Graph, *, packed: bool, on_device: bool = False, in_loop: bool = False) -> Program:
    """`packed` says whether the back end has kernels for packed layers."""
    if graph.versions:
        return join_versions(graph, [optimise(each, packed=packed, on_device=on_device) for each in graph.versions])
    check_elements(graph)
    if on_device:
        graph = order_filters(graph)
    elif not packed:
        graph = unfold_convolutions(graph)
    graph = fuse(alias_views(choose_layouts(graph)))
    graph = fuse_epilogues(fuse(distribute_products(graph)))
    if packed:
        graph = pack_weights(graph, chains=not in_loop)
    graph = place_outputs(order_operands(graph))
    on_load, kept, per_call = fold(graph)
    steps = plan_loops(
        chain_layers(per_call, graph), partial(optimise, packed=packed, on_device=on_device, in_loop=True)
    )
    for step in steps:
        if isinstance(step, Repeat):
            on_load, kept = [*on_load, *step.body.on_load], [*kept, *step.body.kept]
    check_folded(on_load)
    return Program(graph, list(dict.fromkeys(on_load)), list(dict.fromkeys(kept)), steps, plan_call(steps, graph))
