"""A model as a graph of tensors, and the walks over it that passes share."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace

from sofiegen.ir.expression import Load
from sofiegen.ir.primitives import with_loads
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import SameSize, Tensor


@dataclass(frozen=True)
class Graph:
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    sizes: dict[Size, str]
    """The dynamic sizes that the caller gives, with their names."""
    checks: dict[SameSize, str]
    """What each call must satisfy, with the node that needs it."""

    def tensors(self) -> list[Tensor]:
        return in_order(self.outputs.values())

    def rewrite(self, change: Callable[[Tensor], Tensor]) -> Graph:
        """Replace every tensor by `change(tensor)`, which sees it with its operands already replaced."""
        replaced: dict[Tensor, Tensor] = {}
        for tensor in self.tensors():
            current = tensor
            if any(replaced[operand] is not operand for operand in tensor.operands):
                primitive = with_loads(tensor.primitive, lambda load: Load(replaced[load.tensor], load.position))
                current = replace(tensor, primitive=primitive)
            replaced[tensor] = change(current)
        return replace(self, outputs={name: replaced[tensor] for name, tensor in self.outputs.items()})


def in_order(results: Iterable[Tensor], done: Container[Tensor] = ()) -> list[Tensor]:
    """All that the results depend on, up to those that are done, with operands before their users."""
    order: dict[Tensor, None] = {}
    # Not recursive, because a chain of layers may be deeper than Python's stack.
    stack = [(tensor, False) for tensor in reversed(list(results))]
    while stack:
        tensor, operands_placed = stack.pop()
        if operands_placed:
            order[tensor] = None
        elif tensor not in order and tensor not in done:
            stack.append((tensor, True))
            stack.extend((operand, False) for operand in reversed(tensor.operands))
    return list(order)
