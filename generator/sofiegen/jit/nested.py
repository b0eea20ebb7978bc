"""Takes an Awkward array apart into the lengths of its lists and its flat values, and puts one together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import awkward as ak
import numpy as np
from numpy.typing import NDArray

Lengths: TypeAlias = int | NDArray[np.int64]
"""One for each of some lists, or a number if their type gives them all the same."""


@dataclass(frozen=True)
class Structure:
    """For each axis, the lengths of its lists. The first axis is one list."""

    axes: tuple[Lengths, ...]

    def count(self, depth: int) -> int:
        """The things that so many axes lead to."""
        count = 1
        for lengths in self.axes[:depth]:
            count = count * lengths if isinstance(lengths, int) else int(lengths.sum())
        return count

    def place(self, depth: int, number: int) -> str:
        """The subscripts of one of those things, for a message."""
        subscripts: list[int] = []
        for lengths in reversed(self.axes[:depth]):
            if isinstance(lengths, int):
                outer, start = number // lengths, number - number % lengths
            else:
                outer = int(np.searchsorted(lengths.cumsum(), number, side="right"))
                start = int(lengths[:outer].sum())
            subscripts.insert(0, number - start)
            number = outer
        return str(subscripts)

    def require_same(self, what: str, other: "Structure", what_other: str, depth: int) -> None:
        for axis, (mine, theirs) in enumerate(zip(self.axes[:depth], other.axes[:depth], strict=True)):
            if (number := first(mine != theirs)) is not None and self.count(axis):
                where = f" at {self.place(axis, number)}" if axis else ""
                raise ValueError(
                    f"{what} has {of_one(mine, number)} entries{where}, but {what_other} has {of_one(theirs, number)}. "
                    "Make the same selection in both."
                )

    def around(self, values: NDArray[Any]) -> Any:
        """The Awkward array with these flat values."""
        depth = len(self.axes)
        while depth > 1 and isinstance(self.axes[depth - 1], int):
            depth -= 1
        layout: Any = ak.contents.NumpyArray(values.reshape(self.count(depth), *map(int, self.axes[depth:])))
        for axis in reversed(range(1, depth)):
            if isinstance(lengths := self.axes[axis], int):
                layout = ak.contents.RegularArray(layout, lengths, zeros_length=self.count(axis))
            else:
                layout = ak.contents.ListOffsetArray(ak.index.Index64(offsets(lengths)), layout)
        return ak.Array(layout)


def taken_apart(what: str, given: Any) -> tuple[Structure, Any]:
    """The values are an Awkward array of one axis, which still knows whether it holds categories."""
    if not isinstance(given, ak.Array | np.ndarray | list) or getattr(given, "ndim", 1) == 0:
        raise ValueError(f"{what} is of type {type(given).__name__}. Give an Awkward or NumPy array with every item's.")
    array = ak.Array(given)
    axes: list[Lengths] = [len(array)]
    while True:
        kind = array.type.content
        if isinstance(kind, ak.types.OptionType):
            if (missing := first(ak.to_numpy(ak.is_none(array)))) is not None:
                raise ValueError(
                    f"{what} has None at {Structure(tuple(axes)).place(len(axes), missing)}. "
                    "Remove it with ak.drop_none, or give it a value with ak.fill_none."
                )
            kind = kind.content
        if isinstance(kind, ak.types.UnionType):
            raise ValueError(f"{what} mixes types ({kind}). Give it one, as with ak.enforce_type.")
        if array.ndim == 1:
            return Structure(tuple(axes)), array
        if isinstance(kind, ak.types.RegularType):
            axes.append(int(kind.size))
        else:
            axes.append(np.asarray(ak.to_numpy(ak.num(array), allow_missing=False), np.int64))
        array = ak.flatten(array)


def with_item_axes(items: Structure, extents: Sequence[Lengths]) -> Structure:
    """Each item is a rectangular array. An extent is a number, or has one for each item."""
    axes = [
        extent if isinstance(extent, int) else np.repeat(extent, elements(extents[:axis]))
        for axis, extent in enumerate(extents)
    ]
    return Structure((*items.axes, *axes))


def elements(extents: Sequence[Any]) -> Lengths:
    product: Lengths = math.prod(extents)
    return product


def offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], lengths.cumsum()])


def first(flags: Any) -> int | None:
    """The position of the first that is true. A single flag stands for all."""
    return int(np.argmax(flags)) if np.any(flags) else None


def of_one(lengths: Lengths, number: int) -> int:
    return lengths if isinstance(lengths, int) else int(lengths[number])
