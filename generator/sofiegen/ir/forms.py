"""Tells whether two pieces of a graph are computed alike, without printing them."""

import struct
from collections.abc import Hashable
from dataclasses import fields, is_dataclass

import numpy as np

from sofiegen.ir.graph import Loop
from sofiegen.ir.primitives import Input, Weight
from sofiegen.ir.size import Symbolic
from sofiegen.ir.tensor import Load, Tensor


class Forms:
    """Gives tensors, primitives and expressions the same number if they are computed alike. Names do not count.

    Number a graph's tensors with operands first, since a chain of layers may be deeper than Python's stack.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._seen: dict[int, tuple[object, int]] = {}  # It holds each value, so that no other can take its id.

    def number(self, value: object) -> int:
        if id(value) not in self._seen:
            form: Hashable = (type(value).__name__, self.form(value))
            self._seen[id(value)] = value, self._numbers.setdefault(form, len(self._numbers))
        return self._seen[id(value)][1]

    def form(self, value: object) -> Hashable:
        """Equal for two values of one type that count as alike. A subclass may draw that line elsewhere."""
        match value:
            case Tensor(primitive=Input() | Loop()):
                return id(value)
            case Tensor():
                return value.shape, value.dtype, self.number(value.primitive)
            case Load():
                return self.number(value.tensor), value.position
            case Weight():
                return value.key  # Never the values: the same code must serve retrained ones.
            case Symbolic():
                return value
            case float():
                return struct.pack("d", value)  # -0.0 equals 0.0, and a NaN does not equal itself.
            case np.ndarray():
                return value.shape, value.dtype, value.tobytes()
            case tuple():
                return tuple(map(self.number, value))
        if is_dataclass(value):
            return tuple(self.number(getattr(value, field.name)) for field in fields(value) if field.compare)
        return value
