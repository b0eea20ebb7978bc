"""Reads a binary file from front to back, and never beyond its end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError


class Cursor:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.position = 0
        self.place = ""
        """The part of the model being read, where that is known."""

    def error(self, cause: str) -> ModelError:
        place = f"{self.place}, byte {self.position}" if self.place else f"byte {self.position}"
        return ModelError(f"{place}: {cause}. Copy or save the model again.")

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.content) - self.position:
            raise self.error("the file is cut short or damaged")
        self.position += size
        return self.content[self.position - size : self.position]

    def text(self, size: int) -> str:
        return self.take(size).decode(errors="replace")

    def array(self, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        return np.frombuffer(self.take(count * dtype.itemsize), dtype)
