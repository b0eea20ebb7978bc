"""What a reader of networks gives: ONNX nodes, with the stored tensors taken out as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray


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

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """The stored tensors that training may change. Integers and flags belong to the architecture."""
        return {name: values for name, values in self.stored.items() if values.dtype.kind == "f"}


def is_standard(domain: str) -> bool:
    return domain in ("", "ai.onnx")


def describe_node(node: onnx.NodeProto) -> str:
    if node.name:
        return f"{node.op_type} node {node.name!r}"
    return f"{node.op_type} node for {next(iter(node.output), '')!r}"
