"""Makes a map the epilogue of the product, convolution or reduction that only it reads, element for element."""

from collections import Counter
from dataclasses import replace

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import contiguous
from sofiegen.ir.primitives import Convolution, WithEpilogue
from sofiegen.ir.rewriting import is_plain, replace_loads, substitute, with_expressions
from sofiegen.ir.tensor import Load, Map, Tensor, loads


def fuse_epilogues(graph: Graph) -> Graph:
    reads = Counter(load.tensor for tensor in graph.tensors() for load in set(tensor.primitive.loads))
    reads.update(graph.roots)
    read_once: set[Tensor] = set()

    def with_epilogue(tensor: Tensor, original: Tensor) -> Tensor:
        if (
            isinstance(tensor.primitive, WithEpilogue)
            and tensor.primitive.epilogue == Product()
            and reads[original] == 1
        ):
            read_once.add(tensor)
        elif isinstance(tensor.primitive, Map) and is_plain(tensor.primitive.body):
            for load in loads(tensor.primitive.body):
                if load.tensor in read_once and _is_in_step(load, tensor):
                    return _joined(load, tensor)
        return tensor

    return graph.rewrite_with_originals(with_epilogue)


def _is_in_step(load: Load, reader: Tensor) -> bool:
    source = load.tensor
    same_shape = [size for size in source.shape if size != 1] == [size for size in reader.shape if size != 1]
    if isinstance(source.primitive, Convolution):
        same_shape = source.shape == reader.shape
    same_time = source.is_constant == reader.is_constant
    return load.dtype == FLOAT32 and same_shape and same_time and load.offset == contiguous(reader.shape)


def _joined(load: Load, reader: Tensor) -> Tensor:
    source = load.tensor.primitive
    assert isinstance(reader.primitive, Map)
    if not isinstance(source, Convolution):
        source = with_expressions(source, lambda expression: substitute(expression, dict(enumerate(load.position))))
    assert isinstance(source, WithEpilogue)
    epilogue = replace_loads(reader.primitive.body, lambda other: Product() if other == load else other)
    nodes = tuple(dict.fromkeys([*load.tensor.nodes, *reader.nodes]))
    return replace(reader, primitive=replace(source, epilogue=epilogue), nodes=nodes)
