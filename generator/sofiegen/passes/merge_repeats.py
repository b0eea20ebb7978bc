"""Common-subexpression elimination: what a graph computes twice is computed once.

1. Tensors that are computed alike become one, which has the nodes of all.
2. Equal parts of one expression become one part.

It runs after `fuse`, where each tensor that is left goes through memory anyway. Before, it would give a cheap map
two readers, and so keep it out of both their kernels.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from sofiegen.ir.expression import Apply, Checked, Expression, operands_of, parts
from sofiegen.ir.forms import Forms
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Call
from sofiegen.ir.rewriting import with_expressions, with_loads
from sofiegen.ir.tensor import Load, Lookup, Tensor
from sofiegen.ir.user_code import Formula, UserFunction


class _Values(Forms):
    def form(self, value: object) -> Hashable:
        match value:
            case Apply(function=Formula()) | Call(kernel=UserFunction()):
                return id(value)  # A user's C++ may count its calls, or draw random numbers.
            case Checked():
                return self.number(value.operands), value.extent  # Both nodes are at fault, so a message names either.
        return super().form(value)


def merge_repeats(graph: Graph) -> Graph:
    forms = _Values()
    twins: dict[int, list[Tensor]] = defaultdict(list)
    for tensor in graph.tensors():
        twins[forms.number(tensor)].append(tensor)

    merged: dict[Tensor, Tensor] = {}

    def moved(load: Load) -> Load:
        return Load(merged[load.tensor], load.position)

    for first, *others in twins.values():
        primitive = first.primitive
        if any(_has_repeats(expression, forms) for expression in primitive.expressions):
            primitive = with_expressions(primitive, lambda expression: _without_repeats(expression, forms))
        if any(merged[operand] is not operand for operand in first.operands):
            primitive = with_loads(primitive, moved)
        nodes = tuple(dict.fromkeys(node for twin in (first, *others) for node in twin.nodes))
        is_same = primitive is first.primitive and not others
        kept = first if is_same else replace(first, primitive=primitive, nodes=nodes)
        merged.update(dict.fromkeys([first, *others], kept))
    return graph.with_roots(merged)


def _has_repeats(expression: Expression, forms: Forms) -> bool:
    computed = [forms.number(part) for part in parts(expression) if operands_of(part)]
    return len(set(computed)) < len(computed)


def _without_repeats(expression: Expression, forms: Forms) -> Expression:
    first: dict[int, Expression] = {}
    for part in parts(expression):
        rebuilt = part
        if isinstance(part, Apply | Checked | Lookup):
            rebuilt = replace(part, operands=tuple(first[forms.number(operand)] for operand in part.operands))
        first.setdefault(forms.number(part), rebuilt)
    return first[forms.number(expression)]
