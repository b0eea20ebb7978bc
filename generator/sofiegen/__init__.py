"""Compiles trained models into C++."""

import importlib
from typing import TYPE_CHECKING

from sofiegen.errors import BuildError, ModelError

if TYPE_CHECKING:
    from sofiegen import onnx_backend
    from sofiegen.files import generate
    from sofiegen.jit.model import CompiledModel, compile

__all__ = ["BuildError", "CompiledModel", "ModelError", "compile", "generate", "onnx_backend"]

# These need onnx, which takes a second to import. `sofiegen include-dir` must not pay for that.
_IMPORTED_ON_USE = {"generate": "files", "compile": "jit.model", "CompiledModel": "jit.model"}


def __getattr__(name: str) -> object:
    if name == "onnx_backend":
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
