"""Which function implements an operator in each opset.

An operator's inputs are its positional parameters and its attributes its keyword-only ones, so an attribute that no
code consumes cannot go unnoticed. A tensor attribute arrives as an array, and a graph as a function of tensors.
One with several outputs gives a sequence, and learns how many the node has through a keyword `outputs`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from sofiegen.ir.tensor import Tensor

OPSETS = range(6, 30)
"""A newer opset may change what an operator means, so raise this only after reading its change log."""

ML_DOMAIN = "ai.onnx.ml"
PREVIEW_DOMAIN = "ai.onnx.preview"
"""Its operators are registered under their full names."""

Operator: TypeAlias = Callable[..., Any]
"""It gives a tensor, a sequence as in sequences.py, or a list of those."""
Subgraph: TypeAlias = Callable[..., list[Tensor]]
_Function = TypeVar("_Function", bound=Operator)

_OPERATORS: dict[str, dict[int, Operator]] = {}
_OWN_OPERATORS: dict[str, Operator] = {}


def operator(name: str, since: int = 1) -> Callable[[_Function], _Function]:
    """Register a function for an operator, from opset `since` until a later registration takes over."""

    def register(function: _Function) -> _Function:
        _OPERATORS.setdefault(name, {})[since] = function
        return function

    return register


def own_operator(name: str) -> Callable[[_Function], _Function]:
    """Register an operator that is not ONNX's, for our own readers."""

    def register(function: _Function) -> _Function:
        _OWN_OPERATORS[name] = function
        return function

    return register


def find_own_operator(name: str) -> Operator | None:
    return _OWN_OPERATORS.get(name)


def find_operator(name: str, opset: int) -> Operator | None:
    versions = _OPERATORS.get(name, {})
    return versions.get(max((since for since in versions if since <= opset), default=0))


def operator_names() -> list[str]:
    return sorted(_OPERATORS)
