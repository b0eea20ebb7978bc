"""What a compiled model tells of its inputs and outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sofiegen.ir.dtypes import DType

if TYPE_CHECKING:
    from sofiegen.backends.session.interface import Interface


class TensorInfo(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int | str | None, ...]
    """Text is a dynamic size, or a formula in those. None is a size that depends on the data."""

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"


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
