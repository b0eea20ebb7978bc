"""Makes one program of a model's versions, in which equal constants are computed and kept once."""

from collections.abc import Hashable, Sequence
from dataclasses import fields, is_dataclass, replace

import numpy as np

from sofiegen.ir.expression import Load
from sofiegen.ir.graph import Graph, in_order
from sofiegen.ir.primitives import Weight, with_loads
from sofiegen.ir.program import Program
from sofiegen.ir.tensor import Tensor


def join_versions(graph: Graph, programs: Sequence[Program]) -> Program:
    first, *fallbacks = programs
    forms = _Forms()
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


class _Forms:
    """Numbers tensors and their parts, so that two have the same number if they are computed alike."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._seen: dict[int, tuple[object, int]] = {}

    def number(self, value: object) -> int:
        if id(value) not in self._seen:
            form = type(value).__name__, self._form(value)
            self._seen[id(value)] = value, self._numbers.setdefault(form, len(self._numbers))
        return self._seen[id(value)][1]

    def _form(self, value: object) -> Hashable:
        match value:
            case Tensor():
                return value.shape, value.dtype, self.number(value.primitive)
            case Weight(key):
                return key
            case np.ndarray():
                return value.tobytes()
            case tuple():
                return tuple(map(self.number, value))
        if is_dataclass(value):
            return tuple(self.number(getattr(value, field.name)) for field in fields(value))
        return repr(value)
