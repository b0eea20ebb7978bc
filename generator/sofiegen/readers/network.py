"""What every reader gives: ONNX nodes, with the stored tensors taken out as arrays."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from sofiegen.readers.forest import Forest

OWN_DOMAIN = "rules_sofie"
"""Of the nodes that our readers make. They mean the same whatever the opset of the nodes around them."""
OWN_OPSET = 22


@dataclass(frozen=True)
class Network:
    opset: int
    inputs: list[onnx.ValueInfoProto]
    outputs: list[str]
    nodes: list[onnx.NodeProto]
    """In the file's order, without the Constant nodes."""
    stored: dict[str, NDArray[Any]]
    """Initializers and the values of Constant nodes."""
    files: list[Path]
    """Every file that was read."""
    forests: dict[str, Forest] = field(default_factory=dict)
    """By the name under which a Forest node takes each as an input."""
    feature_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should be told about how the model was read."""

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """The stored tensors that training may change. Integers and flags belong to the architecture."""
        floats = ("float16", "float32", "float64")
        return {name: values for name, values in self.stored.items() if values.dtype.name in floats}


def is_standard(domain: str) -> bool:
    return domain in ("", "ai.onnx")


def describe_node(node: onnx.NodeProto) -> str:
    if node.name:
        return f"{node.op_type} node {node.name!r}"
    return f"{node.op_type} node for {next(iter(node.output), '')!r}"
