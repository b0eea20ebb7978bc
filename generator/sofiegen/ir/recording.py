"""Collects what building tensors implies besides the tensors: checks for the call, and sizes that depend on data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir.size import Size, Symbolic, never_negative, symbol

if TYPE_CHECKING:
    from sofiegen.ir.tensor import Tensor


@dataclass(frozen=True)
class Need:
    """A relation between two sizes that only the call can confirm."""

    first: Size
    relation: Literal["equal", "at_most"]
    second: Size


@dataclass(eq=False)
class Region:
    """The whole model, or the body of one loop."""

    steps: tuple[Symbolic, ...] = ()
    """The counters of the loops around it."""
    checks: dict[Need, str] = field(default_factory=dict)
    """With the node that needs each."""
    measures: list[Tensor] = field(default_factory=list)


@dataclass(frozen=True)
class Recording:
    region: Region = field(default_factory=Region)
    name: str = ""
    """For the tensors that are being built."""
    nodes: tuple[str, ...] = ()
    """The nodes of the model that they compute."""
    seed: Tensor | None = None
    pinned: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The weights whose values have decided a shape."""
    numbers: Iterator[int] = field(default_factory=itertools.count)
    streams: Iterator[int] = field(default_factory=itertools.count)
    """Numbers the random operators, so that each draws values of its own."""

    @property
    def place(self) -> str:
        return self.nodes[-1] if self.nodes else "the model"

    def new_symbol(self, kind: str) -> Symbolic:
        """No symbol for one of the model's own sizes starts with a single #."""
        return symbol(f"#{kind}{next(self.numbers)}")


_CURRENT: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current() -> Recording:
    return _CURRENT.get() or Recording()


@contextmanager
def recording(**changes: Any) -> Iterator[Recording]:
    """Change some fields of the current recording, or start one."""
    changed = replace(current(), **changes)
    token = _CURRENT.set(changed)
    try:
        yield changed
    finally:
        _CURRENT.reset(token)


def require_equal(first: Size, second: Size, problem: str) -> None:
    """Refuse sizes that can never be equal, and leave those that may be to the call."""
    difference = first - second
    _require(Need(first, "equal", second), difference == 0, isinstance(difference, int), problem)


def require_at_most(first: Size, second: Size, problem: str) -> None:
    _require(Need(first, "at_most", second), never_negative(second - first), isinstance(first - second, int), problem)


def _require(need: Need, holds: bool, is_decided: bool, problem: str) -> None:
    if holds:
        return
    if is_decided:
        raise ModelError(f"{problem}. Check the model's input shapes, and any --shape or --dim.")
    current().region.checks.setdefault(need, current().place)
