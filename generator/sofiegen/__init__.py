"""Compiles trained models into C++."""

from sofiegen.errors import BuildError, ModelError
from sofiegen.files import generate
from sofiegen.jit.model import CompiledModel, compile

__all__ = ["BuildError", "CompiledModel", "ModelError", "compile", "generate"]
