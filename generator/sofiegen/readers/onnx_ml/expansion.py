"""What an operator's function is given. It returns the names of the tensors that stand for the node's outputs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import Forest
from sofiegen.readers.onnx_ml.attributes import Attributes


@dataclass(frozen=True)
class Expansion:
    builder: Builder
    stem: str
    """Starts the name of everything made for this node."""
    x: str
    constants: list[NDArray[Any]]
    """The inputs after the first."""
    attributes: Attributes
    notes: list[str] = field(default_factory=list)

    def node(self, op_type: str, *inputs: str | float, **attributes: Any) -> str:
        return self.builder.node(op_type, *inputs, name=f"{self.stem}_{op_type.lower()}", **attributes)

    def weight(self, name: str, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        return self.builder.weight(f"{self.stem}_{name}", values, dtype)

    def sums(self, forest: Forest, name: str = "forest") -> str:
        return self.builder.forest(self.node("Rows", self.x), forest, f"{self.stem}_{name}")
