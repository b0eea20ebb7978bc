"""What a compiled model tells of its inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from sofiegen.ir.dtypes import DType
from sofiegen.ir.size import alternatives

if TYPE_CHECKING:
    from sofiegen.backends.session.interface import Interface


class TensorInfo(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int | str | None, ...]
    """Text is a dynamic size, or a formula in those. None is a size that depends on the data."""

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"


class Batching(NamedTuple):
    """What `run_each` needs to know of first axes, to find the items in Awkward arrays."""

    has_batch: bool = False
    """Whether the rows along the first axis of all inputs and outputs are known not to affect each other."""
    first_axes: Mapping[str, frozenset[int | str]] = {}
    """For each output that has one, the 1 or the dynamic sizes that broadcast to it."""


def batching_of(interface: Interface) -> Batching:
    from sofiegen.passes.batch import has_batch

    graph = interface.graph
    first_axes = {
        name: frozenset(size if isinstance(size, int) else graph.sizes[size] for size in sizes)
        for name, y in graph.outputs.items()
        if y.shape and (sizes := alternatives(y.shape[0])) <= {1, *graph.sizes}
    }
    return Batching(has_batch(graph), first_axes)


def outputs_of(interface: Interface) -> list[TensorInfo]:
    """The C descriptor has no names for their sizes."""
    return [
        TensorInfo(
            name,
            y.dtype,
            tuple(n if isinstance(n, int) else None if interface.depends_on_data(n) else str(n) for n in y.shape),
        )
        for name, y in interface.graph.outputs.items()
    ]
