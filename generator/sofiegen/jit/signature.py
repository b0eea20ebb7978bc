"""What Python needs to know to call a built model. It is plain data, so that the cache and a pickle can hold it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sofiegen.training import Training

if TYPE_CHECKING:
    from sofiegen.backends.session.interface import Interface


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, tuple[list[int | str], str]]
    """The shape and the type."""
    outputs: dict[str, tuple[int, str, bool]]
    """The rank, the type, and whether the size depends on data."""
    sizes: list[str]
    feature_names: list[str]
    is_random: bool
    training: Training | None

    @staticmethod
    def from_dict(fields: dict[str, Any]) -> Signature:
        """The inverse of `asdict`."""
        training = fields["training"]
        return replace(Signature(**fields), training=training and Training(**training))

    @staticmethod
    def of(interface: Interface) -> Signature:
        graph = interface.graph
        outputs = zip(graph.outputs.items(), interface.grows, strict=True)
        return Signature(
            {
                name: ([graph.sizes.get(n) or int(str(n)) for n in x.shape], x.dtype.name)
                for name, x in graph.inputs.items()
            },
            {name: (y.rank, y.dtype.name, grows) for (name, y), grows in outputs},
            list(graph.sizes.values()),
            list(interface.feature_names),
            bool(interface.seed),
            interface.training,
        )
