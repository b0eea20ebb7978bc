"""Which function implements an operator in each opset.

An operator's inputs are its positional parameters and its attributes its keyword-only ones, so an attribute that no
code consumes cannot go unnoticed. A tensor attribute arrives as an array, and a graph as a function of tensors.
One with several outputs gives a sequence, and learns how many the node has through a keyword `outputs`.

Importing a file of ops/ registers its operators.
"""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

import onnx

from sofiegen.ir.tensor import Tensor
from sofiegen.readers.network import OWN_OPSET

OPSETS = range(6, 30)
"""A newer opset may change what an operator means, so raise this only after reading its change log."""

ML_DOMAIN = "ai.onnx.ml"
PREVIEW_DOMAIN = "ai.onnx.preview"
"""Its operators are registered under their full names."""

Operator: TypeAlias = Callable[..., Any]
"""It gives a tensor, a sequence as in lowering/sequences.py, or a list of those."""
Subgraph: TypeAlias = Callable[..., list[Tensor]]
_Function = TypeVar("_Function", bound=Operator)

_FAMILIES = "sofiegen.ops"
_OPERATORS: dict[str, dict[int, Operator]] = {}
_OWN_OPERATORS: dict[str, Operator] = {}


def operator(name: str, since: int = 1) -> Callable[[_Function], _Function]:
    """Register a function for an operator, from opset `since` until a later registration takes over."""

    def register(function: _Function) -> _Function:
        _OPERATORS.setdefault(name, {})[since] = function
        return function

    return register


def own_operator(name: str) -> Callable[[_Function], _Function]:
    """Register an operator that no model's file can name, for our own readers."""
    assert not onnx.defs.has(name, OWN_OPSET), f"a reader could no longer ask for ONNX's {name}"

    def register(function: _Function) -> _Function:
        _OWN_OPERATORS[name] = function
        return function

    return register


def find_operator(name: str, opset: int, *, or_own: bool = False) -> Operator | None:
    _import_families()
    if or_own and name in _OWN_OPERATORS:
        return _OWN_OPERATORS[name]
    versions = _OPERATORS.get(name, {})
    return versions.get(max((since for since in versions if since <= opset), default=0))


def operator_names() -> list[str]:
    _import_families()
    return sorted(_OPERATORS)


@cache
def _import_families() -> None:
    """By name, since they import this module."""
    for family in pkgutil.iter_modules(importlib.import_module(_FAMILIES).__path__):
        importlib.import_module(f"{_FAMILIES}.{family.name}")
