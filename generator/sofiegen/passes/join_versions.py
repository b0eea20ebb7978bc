"""Makes one program of a model's versions, in which equal constants are computed and kept once."""

from collections.abc import Sequence
from dataclasses import replace

from sofiegen.ir.forms import Forms
from sofiegen.ir.graph import Graph, in_order
from sofiegen.ir.program import Program
from sofiegen.ir.rewriting import with_loads
from sofiegen.ir.tensor import Load, Tensor


def join_versions(graph: Graph, programs: Sequence[Program]) -> Program:
    first, *fallbacks = programs
    forms = Forms()
    with_form = {forms.number(tensor): tensor for tensor in in_order(first.on_load)}
    stand_ins: dict[Tensor, Tensor] = {}
    for tensor in in_order(tensor for program in fallbacks for tensor in program.on_load):
        primitive = with_loads(tensor.primitive, lambda load: Load(stand_ins[load.tensor], load.position))
        stand_ins[tensor] = with_form.setdefault(forms.number(tensor), replace(tensor, primitive=primitive))
    on_load = [*first.on_load, *(stand_ins[tensor] for program in fallbacks for tensor in program.on_load)]
    kept = [*first.kept, *(stand_ins[tensor] for program in fallbacks for tensor in program.kept)]
    return replace(
        first,
        graph=replace(first.graph, pinned=graph.pinned),
        on_load=list(dict.fromkeys(on_load)),
        kept=list(dict.fromkeys(kept)),
        fallbacks=fallbacks,
        stand_ins={tensor: stand_ins[tensor] for program in fallbacks for tensor in program.on_load},
    )
