"""Sequences of tensors, as the walk sees them. They exist only when generating, and ops/sequences.py makes them."""

from abc import ABC, abstractmethod
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Tensor

LONGEST = 4096
"""Each tensor of a sequence has code of its own."""
_ON_A_SEQUENCE = ("ConcatFromSequence", "SequenceAt", "SequenceErase", "SequenceInsert", "SequenceLength")


class TensorSequence(ABC):
    @property
    @abstractmethod
    def length(self) -> Size: ...

    @abstractmethod
    def item(self, position: Size) -> Tensor:
        """The caller makes sure that it exists."""

    def items(self) -> list[Tensor]:
        if not isinstance(self.length, int):
            raise ModelError("the length of its sequence must be known when generating. Fix that size with --dim.")
        return [self.item(position) for position in range(checked_length(self.length))]


Value: TypeAlias = Tensor | TensorSequence


def checked_length(length: int) -> int:
    if length > LONGEST:
        raise ModelError(f"it needs a sequence of {length}, and {LONGEST} is the limit. Use one tensor instead.")
    return length


def takes_sequence(op_type: str, slot: int) -> bool:
    """Whether this input of one of ONNX's operators may be a sequence."""
    if op_type in ("Identity", "SequenceMap"):
        return True
    if op_type == "Loop":
        return slot >= 2
    return slot == 0 and op_type in _ON_A_SEQUENCE
