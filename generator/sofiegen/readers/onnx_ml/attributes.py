"""A node's attributes, checked as they are read, so that one which nothing reads can be refused."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import AttributeProto

from sofiegen.errors import ModelError


def malformed(cause: str) -> ModelError:
    return ModelError(f"{cause}. Export the model again.")


def check_lengths(**lists: NDArray[Any]) -> None:
    (first, expected), *others = ((name, values.size) for name, values in lists.items())
    for name, length in others:
        if length != expected:
            raise malformed(f"{first} has {expected} values, but {name} has {length}")


def check_form(node: onnx.NodeProto) -> None:
    """That its inputs have names, and its attributes the types that ONNX gives them."""
    if not node.input or not all(node.input):
        raise malformed(f"it has the inputs {list(node.input)}")
    if onnx.defs.has(node.op_type, node.domain):
        attributes = Attributes(node)
        for name, declared in onnx.defs.get_schema(node.op_type, node.domain).attributes.items():
            attributes.take(name, cast(Any, declared.type).value)


class Attributes:
    """A list that is absent reads as an empty one."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self._unread = {attribute.name: attribute for attribute in node.attribute}
        if len(self._unread) != len(node.attribute):
            raise malformed("it has two attributes of one name")

    def integer(self, name: str, default: int) -> int:
        found = self.take(name, AttributeProto.INT)
        return default if found is None else found.i

    def number(self, name: str, default: float) -> float:
        found = self.take(name, AttributeProto.FLOAT)
        return default if found is None else found.f

    def word(self, name: str, choices: Sequence[str]) -> str:
        """One of the choices, by default the first."""
        found = self.take(name, AttributeProto.STRING)
        word = choices[0] if found is None else found.s.decode(errors="replace")
        if word not in choices:
            raise malformed(f"its {name} is {word!r}, which is none of {', '.join(choices)}")
        return word

    def numbered_word(self, name: str, choices: Sequence[str], default: int) -> str:
        number = self.integer(name, default)
        if not 0 <= number < len(choices):
            raise malformed(f"its {name} is {number}, and must be 0 to {len(choices) - 1}")
        return choices[number]

    def integers(self, name: str) -> NDArray[np.int64]:
        found = self.take(name, AttributeProto.INTS)
        return np.array([] if found is None else found.ints, np.int64)

    def floats(self, name: str) -> NDArray[Any]:
        found = self.take(name, AttributeProto.FLOATS)
        return np.array([] if found is None else found.floats, np.float32)

    def strings(self, name: str) -> Sequence[bytes]:
        found = self.take(name, AttributeProto.STRINGS)
        return [] if found is None else found.strings

    def tensor(self, name: str, kind: str = "f") -> NDArray[Any]:
        """Flattened. `kind` is numpy's letter for the type that it must hold."""
        found = self.take(name, AttributeProto.TENSOR)
        if found is None:
            return np.zeros(0, f"{kind}4")
        if found.t.data_location == onnx.TensorProto.EXTERNAL:
            raise ModelError(f"its {name} is in another file. Save the model without convert_attribute.")
        try:
            values = onnx.numpy_helper.to_array(found.t)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise malformed(f"the data of its {name} does not fit its type and shape") from None
        if values.dtype.kind != kind:
            raise malformed(f"its {name} holds {values.dtype}")
        return values.ravel()

    def floats_or_tensor(self, name: str) -> NDArray[Any]:
        listed, tensor = self.floats(name), self.tensor(f"{name}_as_tensor")
        if listed.size and tensor.size:
            raise malformed(f"it has both {name} and {name}_as_tensor")
        return tensor if tensor.size else listed

    def ignore(self, *names: str) -> None:
        for name in names:
            self._unread.pop(name, None)

    def refuse_unread(self) -> None:
        for name in self._unread:
            raise ModelError(f"its attribute {name!r} is not supported. Export the model without it.")

    def take(self, name: str, expected: "AttributeProto.AttributeType") -> AttributeProto | None:
        found = self._unread.pop(name, None)
        if found is not None and found.type != expected:
            raise malformed(f"its attribute {name!r} must be of type {AttributeProto.AttributeType.Name(expected)}")
        return found
