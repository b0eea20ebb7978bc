"""From a graph to a program. Each pass is one file, and none changes a result by more than rounding."""

from sofiegen.ir.graph import Graph
from sofiegen.ir.program import Program
from sofiegen.passes.chain_layers import chain_layers
from sofiegen.passes.choose_layouts import choose_layouts
from sofiegen.passes.fold import fold
from sofiegen.passes.forward_views import forward_views
from sofiegen.passes.fuse import fuse
from sofiegen.passes.pack_weights import pack_weights
from sofiegen.passes.place_outputs import place_outputs
from sofiegen.passes.plan_memory import plan_call


def optimise(graph: Graph, *, packed: bool) -> Program:
    """`packed` says whether the back end has kernels for packed dense layers."""
    graph = fuse(forward_views(graph))
    if packed:
        graph = pack_weights(graph)
    graph = place_outputs(choose_layouts(graph))
    on_load, kept, per_call = fold(graph)
    steps = chain_layers(per_call, graph)
    return Program(graph, on_load, kept, steps, plan_call(steps, graph))
