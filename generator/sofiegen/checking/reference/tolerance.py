"""How far a float may be from its reference: `absolute + relative * |reference|`. Other types must be equal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sofiegen.checking.reference.case import Case, values_of
from sofiegen.ir.dtypes import BFLOAT16, FLOAT16
from sofiegen.ir.graph import Graph
from sofiegen.readers.network import Network

_USUAL, _FOREST_ABSOLUTE = 1e-4, 1e-5
_COARSE = {FLOAT16: 4e-3, BFLOAT16: 3e-2}
"""Four steps of the type, as a different order of a sum can move a rounding by one in each layer."""


class Tolerance(NamedTuple):
    relative: float
    absolute: float


def tolerances(
    network: Network, graph: Graph, cases: Sequence[Case], relative: float | None, absolute: float | None
) -> list[Tolerance]:
    """For each output. What is None takes its default."""
    usual = max((_COARSE.get(tensor.dtype, _USUAL) for tensor in graph.nested_tensors()), default=_USUAL)
    usual_absolute = _FOREST_ABSOLUTE if network.forests and usual == _USUAL else usual
    return [
        Tolerance(
            usual if relative is None else relative,
            usual_absolute * _scale(cases, name) if absolute is None else absolute,
        )
        for name in graph.outputs
    ]


def _scale(cases: Sequence[Case], output: str) -> float:
    """Without it, any small number would pass for an output whose values are all small."""
    sizes = np.abs(values_of(cases, output))
    return min(float(sizes[np.isfinite(sizes)].max(initial=0)) or 1, 1)
