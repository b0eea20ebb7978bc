"""Refuses tensors that no program could hold. A few bytes of a model can ask for any size."""

import math
from collections.abc import Iterable

from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Prepared, Weight
from sofiegen.ir.size import MOST_ELEMENTS, Size, show
from sofiegen.ir.tensor import Tensor
from sofiegen.limits import LARGEST_FOLDED, in_gib


def check_elements(graph: Graph) -> None:
    for tensor in (*graph.inputs.values(), *graph.tensors()):
        if _fixed_part(tensor.shape) > MOST_ELEMENTS:
            raise ModelError(
                f"tensor {tensor.name!r} of shape {show(tensor.shape)} has more than 2^46 elements. Check its sizes."
            )


def check_folded(on_load: list[Tensor]) -> None:
    sizes = {tensor: _bytes_of(tensor) for tensor in on_load if not isinstance(tensor.primitive, Weight)}
    if (total := sum(sizes.values())) > LARGEST_FOLDED:
        largest = max(sizes, key=sizes.__getitem__)
        raise ModelError(
            f"the constants that it computes take {in_gib(total)}, and {in_gib(LARGEST_FOLDED)} is the limit. "
            f"Check the sizes behind the largest, {largest.name!r}."
        )


def _fixed_part(shape: Iterable[Size]) -> int:
    return math.prod(size for size in shape if isinstance(size, int) and size > 0)


def _bytes_of(tensor: Tensor) -> int:
    step = tensor.primitive
    count = step.elements if isinstance(step, Prepared) else tensor.count
    return _fixed_part([count]) * carrier(tensor.dtype).itemsize
