"""Reads the two forms of SOFIE's weight file: flat tensors, by the names that SOFIE gives them."""

import importlib.util
import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sofiegen import isolated
from sofiegen.errors import ModelError, located

Tensors: TypeAlias = dict[str, NDArray[Any]]

PREFIX = "tensor_"
_AGAIN = "Write or copy the file again."


def read_models(content: bytes) -> dict[str, Tensors]:
    """The tensors of each model. A ROOT file may hold several, each in a directory."""
    return _read_root(content) if content.startswith(b"root\0") else {"": _read_text(content)}


def _read_text(content: bytes) -> Tensors:
    before, *parts = re.split(rf"(?<!\S){PREFIX}(\S*)", content.decode("utf-8-sig", errors="replace"))
    if before.strip() or not parts:
        raise ModelError(
            f"this is not SOFIE's .root weight file, nor its .dat, which starts with '{PREFIX}NAME COUNT'. "
            "Give the file that SOFIE wrote beside its header."
        )
    tensors: Tensors = {}
    line = 1 + before.count("\n")
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        with located(f"line {line}, {PREFIX + name!r}"):
            if name in tensors:
                raise ModelError("this tensor is in the file twice. Keep one.")
            tensors[name] = _values(text.split())
        line += text.count("\n")
    # For a tensor that is not float32, SOFIE writes the name and the count alone.
    return {name: values for name, values in tensors.items() if values.size}


def _values(words: list[str]) -> NDArray[Any]:
    if not words or not re.fullmatch("[0-9]{1,18}", words[0]):
        raise ModelError(f"no count follows the name. {_AGAIN}")
    try:
        values = np.array(words[1:], np.float64)
    except ValueError as error:
        raise ModelError(f"{str(error)[:100]}. Separate the values by spaces, and use a decimal point.") from None
    if values.size not in (0, int(words[0])):
        raise ModelError(f"its count is {words[0]}, but {values.size} values follow. {_AGAIN}")
    return values


def _read_root(content: bytes) -> dict[str, Tensors]:
    if not importlib.util.find_spec("uproot"):
        raise ModelError('reading a ROOT file needs uproot. In a checkout, run `pip install ".[root]"`.')
    models: dict[str, Tensors] = {}
    for path, values in isolated.parsed("root_file", content, "this ROOT file").items():
        directory, _, name = path.rpartition("/")
        if name.startswith(PREFIX):
            models.setdefault(directory, {})[name.removeprefix(PREFIX)] = _widened(values)
    if not models:
        raise ModelError(
            f"this ROOT file has no vectors called {PREFIX}NAME. Give the one that SOFIE wrote beside its header, "
            "with Options::kRootBinaryWeightFile."
        )
    return models


def _widened(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64).ravel()
