"""Which tensors and loads treat events independently.

Events are counted by the leading axes of a shape: a batch, a batch and its particles, or the edges of a graph.
They are described by the extents of those axes, leaving out any that are 1.
"""

from collections import defaultdict
from enum import Enum, auto

from sofiegen.ir.graph import Graph
from sofiegen.ir.index import contiguous
from sofiegen.ir.size import Shape, exact_quotient, is_static, product
from sofiegen.ir.tensor import Load, Tensor


class Access(Enum):
    OWN = auto()
    """Each event reads its own part of the tensor."""
    SHARED = auto()
    """All events read the same."""
    MIXED = auto()


def readers_of(tensors: list[Tensor], graph: Graph) -> dict[Tensor, set[Tensor | None]]:
    """Those of each tensor's memory. None is the caller."""
    readers: dict[Tensor, set[Tensor | None]] = defaultdict(set)
    for tensor in tensors:
        for operand in tensor.operands:
            readers[operand.storage].add(tensor)
    for output in graph.outputs.values():
        readers[output.storage].add(None)
    return readers


def event_rank(shape: Shape, events: Shape) -> int | None:
    """How many leading axes count these events, if each event then has a fixed, non-empty shape."""
    for rank in range(len(shape) + 1):
        if tuple(extent for extent in shape[:rank] if extent != 1) == events:
            return rank if is_static(shape[rank:]) and 0 not in shape else None
    return None


def event_width(tensor: Tensor, events: Shape) -> int:
    """The number of elements for each event, or 0 if they cannot be dealt out evenly."""
    width = exact_quotient(tensor.storage.count, product(events))
    return width if isinstance(width, int) else 0


def access(load: Load, leading: Shape) -> Access:
    """How a reader whose shape starts with the event axes `leading` uses a tensor."""
    by_event = tuple(term for term in load.offset.terms if 0 <= term[0] < len(leading))
    if not by_event:
        return Access.SHARED
    width = event_width(load.tensor, leading)
    return Access.OWN if by_event == (contiguous(leading) * width).terms else Access.MIXED
