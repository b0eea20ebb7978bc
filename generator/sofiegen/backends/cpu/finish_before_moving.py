"""Element-wise work on a convolution's result, which was fused into a transpose, goes back into the convolution.

A plain transpose has a quick kernel, but a map would gather each vector lane by lane. A 1 x 1 convolution is a matrix
product, for which this is done only at an output.
"""

from collections import Counter
from dataclasses import replace

from sofiegen.ir.expression import Apply, Expression, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import Index, along, contiguous
from sofiegen.ir.primitives import Convolution, MatMul
from sofiegen.ir.rewriting import is_plain, replace_loads, substitute
from sofiegen.ir.tensor import Load, Map, Tensor, loads


def finish_before_moving(graph: Graph) -> Graph:
    reads = Counter(load.tensor for tensor in graph.tensors() for load in set(tensor.primitive.loads))
    outputs = set(graph.roots)
    reads.update(outputs)

    def split(tensor: Tensor, original: Tensor) -> Tensor:
        match tensor.primitive:
            case Map(Apply() as body) if is_plain(body):
                match [load for load in loads(body) if not load.tensor.is_constant]:
                    case [
                        Load(Tensor(primitive=Convolution(epilogue=Product()) | MatMul(epilogue=Product()))) as result
                    ]:
                        if isinstance(result.tensor.primitive, MatMul) and original not in outputs:
                            return tensor
                        (source,) = (operand for operand in original.operands if not operand.is_constant)
                        return _split(tensor, body, result) if reads[source] == 1 else tensor
        return tensor

    return graph.rewrite_with_originals(split)


def _split(tensor: Tensor, body: Expression, result: Load) -> Tensor:
    sums, back = result.tensor, _inverse(result, tensor)
    if back is None or result.offset == contiguous(tensor.shape):
        return tensor
    assert isinstance(sums.primitive, Convolution | MatMul)
    epilogue = substitute(replace_loads(body, lambda load: Product() if load == result else load), back)
    nodes = tuple(dict.fromkeys([*sums.nodes, *tensor.nodes]))
    finished = replace(sums, primitive=replace(sums.primitive, epilogue=epilogue), nodes=nodes)
    return replace(tensor, primitive=Map(finished.at(result.position)))


def _inverse(load: Load, reader: Tensor) -> dict[int, Index] | None:
    """Each of the reader's axes in terms of the source's, if the load only changes their order."""
    back = {}
    for own, (index, extent) in enumerate(zip(load.position, load.tensor.shape, strict=True)):
        if extent != 1:
            axis = min(index.axes, default=None)
            if axis is None or axis in back or index != along(axis, extent) or reader.shape[axis] != extent:
                return None
            back[axis] = along(own, extent)
    return back if reader.count == load.tensor.count else None
