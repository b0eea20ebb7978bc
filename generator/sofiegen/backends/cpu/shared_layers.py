"""Chooses the layers through which the items of a ragged call go together. See cpu/product/shared_layers.hxx."""

from sofiegen.backends.cpu.primitives import Dense
from sofiegen.backends.session.printer import SharedLayers
from sofiegen.ir.program import Program
from sofiegen.ir.recording import is_given
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor

_FEWEST_WEIGHTS = 8192
"""Fewer stay in the L1 cache from one item to the next."""
_MOST_MEASURED = 8
"""As Item::most_measured."""


def shared_layers(program: Program) -> SharedLayers:
    graph = program.graph
    if not all(is_given(y.count) for y in graph.outputs.values()):
        return SharedLayers("the size of an output depends on the data")
    if len(graph.measured) > _MOST_MEASURED:
        return SharedLayers(f"more than {_MOST_MEASURED} sizes depend on the data")
    layers = [step for step in program.steps if isinstance(step, Tensor) and _gains(step)]
    cause = f"no float32 layer outside loops, chains and blocks has {_FEWEST_WEIGHTS:,} weights and dynamic rows"
    return SharedLayers("" if layers else cause, tuple(layers))


def _gains(step: Tensor) -> bool:
    layer = step.primitive
    return (
        isinstance(layer, Dense)
        and step.dtype == "float32"
        and layer.pack.elements >= _FEWEST_WEIGHTS
        and not isinstance(product(layer.events), int)
    )
