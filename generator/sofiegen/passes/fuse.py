"""Merges a map into the map, reduction or concatenation that uses it, so that it never goes through memory.

A map joins only if one kernel alone reads it, at one position, and each element once: nothing is
computed twice. What is constant never joins what is not, or every call would repeat it.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from sofiegen.ir.expression import Expression, operands_of, parts
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Position, long_axes
from sofiegen.ir.primitives import Concat, Reduce
from sofiegen.ir.rewriting import replace_loads, substitute, with_loads
from sofiegen.ir.size import estimate, product
from sofiegen.ir.tensor import Load, Lookup, Map, Tensor

_MOST_FUNCTIONS = 96
"""Compilers take more than linear time over one long expression."""


@dataclass(eq=False)
class _Kernel:
    root: Tensor
    members: list[Tensor] = field(default_factory=list)
    """The tensors that joined, users first."""
    functions: int = 0


def fuse(graph: Graph) -> Graph:
    tensors = graph.tensors()
    kernels = _form_kernels(tensors, set(graph.roots))
    fused: dict[Tensor, Tensor] = {}
    for tensor in tensors:
        if tensor in kernels:
            fused[tensor] = _merge(kernels[tensor], fused) if tensor.operands else tensor
    return graph.with_roots(fused)


def _form_kernels(tensors: list[Tensor], roots: set[Tensor]) -> dict[Tensor, _Kernel]:
    kernels: dict[Tensor, _Kernel] = {}
    reads: dict[Tensor, set[tuple[_Kernel, Position]]] = defaultdict(set)
    in_memory = set(roots)
    for tensor in reversed(tensors):
        loads = tensor.primitive.loads
        kernel, position = next(iter(reads[tensor]), (None, ()))
        if kernel and len(reads[tensor]) == 1 and tensor not in in_memory and _can_join(tensor.at(position), kernel):
            kernel.members.append(tensor)
            loads = [load.substitute(dict(enumerate(position))) for load in loads]
        else:
            kernel = kernels[tensor] = _Kernel(tensor)
        kernel.functions += _functions_in(tensor)
        for load in loads:
            reads[load.tensor].add((kernel, load.position))
        if not isinstance(tensor.primitive, Map | Reduce | Concat):
            in_memory.update(tensor.operands)
        for body in tensor.primitive.expressions:
            in_memory.update(part.load.tensor for part in parts(body) if isinstance(part, Lookup))
    return kernels


def _can_join(load: Load, kernel: _Kernel) -> bool:
    tensor, root = load.tensor, kernel.root
    if not isinstance(tensor.primitive, Map) or tensor.is_constant != root.is_constant:
        return False
    walked = {axis: root.shape[axis] for axis in long_axes(root.shape)}
    if isinstance(root.primitive, Concat):
        walked.pop(root.primitive.axis, None)
    if isinstance(root.primitive, Reduce) and root.primitive.depth != 1:
        walked[DEPTH] = root.primitive.depth
    # Windows that overlap move along every axis, and still read an element many times.
    is_read_once = walked.keys() <= load.offset.axes and estimate(product(walked.values())) <= estimate(tensor.count)
    return is_read_once and kernel.functions + _functions_in(tensor) <= _MOST_FUNCTIONS


def _functions_in(tensor: Tensor) -> int:
    """In the longest of its expressions. A bare load counts as one."""
    return (
        max(
            (sum(bool(operands_of(part)) for part in parts(body)) for body in tensor.primitive.expressions),
            default=0,
        )
        or 1
    )


def _merge(kernel: _Kernel, fused: dict[Tensor, Tensor]) -> Tensor:
    expanded: dict[Tensor, Expression] = {}

    def expand(load: Load) -> Expression:
        member = load.tensor
        if member not in kernel.members:
            return Load(fused[member], load.position)
        if member not in expanded:
            assert isinstance(member.primitive, Map)
            expanded[member] = replace_loads(substitute(member.primitive.body, dict(enumerate(load.position))), expand)
        return expanded[member]

    primitive = with_loads(kernel.root.primitive, expand)
    nodes = (node for tensor in reversed([kernel.root, *kernel.members]) for node in tensor.nodes)
    return replace(kernel.root, primitive=primitive, nodes=tuple(dict.fromkeys(nodes)))
