"""Compiles trained models into C++."""

import importlib
from typing import TYPE_CHECKING

from sofiegen import jit as jit
from sofiegen.errors import BuildError, ModelError
from sofiegen.version import __version__ as __version__

if TYPE_CHECKING:
    from sofiegen import onnx_backend, root
    from sofiegen.files import generate
    from sofiegen.jit.compiling import compile
    from sofiegen.jit.model import CompiledModel

__all__ = ["BuildError", "CompiledModel", "ModelError", "compile", "generate", "onnx_backend", "root"]

# These need numpy and onnx, which take a second to import. `sofiegen include-dir` must not pay for that.
_IMPORTED_ON_USE = {"generate": "files", "compile": "jit.compiling", "CompiledModel": "jit.model"}


def __getattr__(name: str) -> object:
    if name in ("onnx_backend", "root"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
