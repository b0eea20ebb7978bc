"""Merges element-wise work into the kernel that uses it, so that it never goes through memory.

1. A map joins a map, a reduction or a concatenation.
2. A matrix product joins a map of its own shape, which becomes its epilogue.

A tensor joins only if one kernel alone reads it, at one position, and each element once: nothing is
computed twice. What is constant never joins what is not, or every call would repeat it.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from sofiegen.ir.expression import Expression, Load, Product, replace_loads
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Position, contiguous, long_axes
from sofiegen.ir.primitives import Concat, Map, MatMul, Reduce, loads_of, with_loads
from sofiegen.ir.tensor import Tensor

_MOST_MEMBERS = 48
"""Compilers take more than linear time over one long expression."""


@dataclass(eq=False)
class _Kernel:
    root: Tensor
    members: list[Tensor] = field(default_factory=list)
    """The tensors that joined, users first."""
    product: Load | None = None


def fuse(graph: Graph) -> Graph:
    tensors = graph.tensors()
    kernels = _form_kernels(tensors, set(graph.outputs.values()))
    fused: dict[Tensor, Tensor] = {}
    for tensor in tensors:
        if tensor in kernels:
            fused[tensor] = _merge(kernels[tensor], fused) if tensor.operands else tensor
    return replace(graph, outputs={name: fused[tensor] for name, tensor in graph.outputs.items()})


def _form_kernels(tensors: list[Tensor], outputs: set[Tensor]) -> dict[Tensor, _Kernel]:
    kernels: dict[Tensor, _Kernel] = {}
    reads: dict[Tensor, set[tuple[_Kernel, Position]]] = defaultdict(set)
    in_memory = set(outputs)
    for tensor in reversed(tensors):
        loads = loads_of(tensor.primitive)
        kernel, position = next(iter(reads[tensor]), (None, ()))
        if kernel and len(reads[tensor]) == 1 and tensor not in in_memory and _can_join(tensor.at(position), kernel):
            kernel.members.append(tensor)
            if isinstance(tensor.primitive, MatMul):
                kernel.product = tensor.at(position)
            loads = [load.substitute(dict(enumerate(position))) for load in loads]
        else:
            kernel = kernels[tensor] = _Kernel(tensor)
        for load in loads:
            reads[load.tensor].add((kernel, load.position))
        if not isinstance(tensor.primitive, Map | Reduce | Concat):
            in_memory.update(tensor.operands)
    return kernels


def _can_join(load: Load, kernel: _Kernel) -> bool:
    tensor, root = load.tensor, kernel.root
    if tensor.is_constant != root.is_constant:
        return False
    if isinstance(tensor.primitive, MatMul):
        same_shape = [size for size in tensor.shape if size != 1] == [size for size in root.shape if size != 1]
        in_order = same_shape and load.offset == contiguous(root.shape)
        return isinstance(root.primitive, Map) and kernel.product is None and in_order
    walked = set(long_axes(root.shape))
    if isinstance(root.primitive, Concat):
        walked.discard(root.primitive.axis)
    if isinstance(root.primitive, Reduce) and root.primitive.depth != 1:
        walked.add(DEPTH)
    return isinstance(tensor.primitive, Map) and walked <= load.offset.axes and len(kernel.members) < _MOST_MEMBERS


def _merge(kernel: _Kernel, fused: dict[Tensor, Tensor]) -> Tensor:
    expanded: dict[Tensor, Expression] = {}

    def stored(load: Load) -> Load:
        return Load(fused[load.tensor], load.position)

    def expand(load: Load) -> Expression:
        if load.tensor not in kernel.members:
            return stored(load)
        if not isinstance(load.tensor.primitive, Map):
            return Product()
        if load.tensor not in expanded:
            axes = dict(enumerate(load.position))
            body = load.tensor.primitive.body
            expanded[load.tensor] = replace_loads(body, lambda inner: expand(inner.substitute(axes)))
        return expanded[load.tensor]

    primitive = with_loads(kernel.root.primitive, expand)
    if kernel.product:
        product, axes = kernel.product.tensor.primitive, dict(enumerate(kernel.product.position))
        assert isinstance(product, MatMul) and isinstance(primitive, Map)
        left, right = (stored(operand.substitute(axes)) for operand in (product.left, product.right))
        primitive = MatMul(product.depth, left, right, primitive.body)
    nodes = (node for tensor in reversed([kernel.root, *kernel.members]) for node in tensor.nodes)
    return replace(kernel.root, primitive=primitive, nodes=tuple(dict.fromkeys(nodes)))
