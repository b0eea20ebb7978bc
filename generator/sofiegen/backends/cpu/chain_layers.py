"""Decides where a chain pays on a CPU.

A chain puts events across the lanes, so no width wastes any, and keeps what lies between its steps in the L1 cache.
In return it transposes what goes in and out, its last tile may be part empty, and each step that is not a layer is
compiled three times: for a wide tile, a narrow one and a single event.
"""

from sofiegen.backends.cpu.form_blocks import form_blocks
from sofiegen.backends.cpu.primitives import Dense
from sofiegen.ir.graph import Graph
from sofiegen.ir.program import Chain, Step
from sofiegen.ir.size import Shape, alternatives, is_batch, product
from sofiegen.ir.tensor import Tensor
from sofiegen.passes.gather_chains import ChainRules, gather_chains
from sofiegen.passes.row_wise import Access, access, event_rank, event_width

_LANES = 16
_FEWEST_EVENTS = 5
_WIDEST_STEP = 1024
"""Anything wider, such as an image, would not stay in the cache for a whole tile of events."""
_SMALL_LAYER = 4096
"""Weights, up to which a single event gains much from a kernel that is compiled for its shape."""
_SMALL_NETWORK = 32768
"""Weights, beyond which the time of a softmax after the layers hardly counts."""
_TO_WRITE, _TO_FETCH, _TO_DELIVER = 4, 8, 32
"""The time for an element, in multiply-adds."""


def chain_layers(tensors: list[Tensor], graph: Graph) -> list[Step]:
    return form_blocks(gather_chains(tensors, graph, ChainRules(_events_of, _WIDEST_STEP, _pays, _takes_ends)), graph)


def _events_of(tensor: Tensor) -> Shape | None:
    layer = tensor.primitive
    if not isinstance(layer, Dense):
        return None
    count, leading = product(layer.events), tensor.shape[: event_rank(tensor.shape, layer.events)]
    are_few = isinstance(count, int) and count < _FEWEST_EVENTS
    return None if are_few or access(layer.left, leading) != Access.OWN else layer.events


def _weights(steps: list[Tensor]) -> list[int]:
    return [step.primitive.pack.elements for step in steps if isinstance(step.primitive, Dense)]


def _takes_ends(layers: list[Tensor]) -> bool:
    return sum(_weights(layers)) <= _SMALL_NETWORK


def _pays(chain: Chain) -> bool:
    count, slowdown, layers = product(chain.events), _slowdown(chain), _weights(chain.steps)
    if isinstance(count, int):
        return slowdown * _in_whole_vectors(count) / count < 1.1
    places = [place for place, step in enumerate(chain.steps) if isinstance(step.primitive, Dense)]
    is_stack = len(layers) > 1 and places[-1] - places[0] < 2 * len(layers)
    if all(map(is_batch, alternatives(count))) and (is_stack or sum(layers) <= _SMALL_LAYER * len(layers)):
        # A batch is often one event, which is not transposed. If it is huge, the scratch memory does not grow with it.
        return slowdown < 2
    # Any other chain must earn the time that it takes to compile. A few dozen particles leave much of a tile empty.
    return slowdown < 0.75


def _slowdown(chain: Chain) -> float:
    """The time for an event in full tiles, over its time in whole steps that have columns across the lanes."""
    chained = _TO_FETCH * sum(event_width(tensor, chain.events) for tensor in chain.fetched)
    chained += _TO_DELIVER * sum(event_width(tensor, chain.events) for tensor in chain.delivered)
    apart = 0
    for step in chain.steps:
        each = _TO_WRITE + (step.primitive.pack.inputs if isinstance(step.primitive, Dense) else 0)
        width = event_width(step, chain.events)
        chained += each * width
        apart += each * _in_whole_vectors(width)
    return chained / apart


def _in_whole_vectors(count: int) -> int:
    return count + -count % _LANES
