"""Index expressions: where an element is read, as an affine function of the reader's axes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from sofiegen.ir.size import Shape, Size, product

DEPTH = -1
"""The axis that a reduction or a matrix product sums over. Axes 0, 1, ... are those of the result."""


def subscript_axis(number: int) -> int:
    """An axis whose value is computed from data, by a lookup or a scatter."""
    return DEPTH - 1 - number


@dataclass(frozen=True)
class Index:
    """start + the sum of stride * axis. Terms are sorted by axis, and none has stride 0."""

    terms: tuple[tuple[int, Size], ...] = ()
    start: Size = 0

    def stride(self, axis: int) -> Size:
        return dict(self.terms).get(axis, 0)

    @property
    def axes(self) -> set[int]:
        return {axis for axis, _ in self.terms}

    @property
    def sizes(self) -> Shape:
        return (self.start, *(stride for _, stride in self.terms))

    def __add__(self, other: Index) -> Index:
        return _sum([(self, 1), (other, 1)])

    def __mul__(self, factor: Size) -> Index:
        if factor == 0:
            return Index()
        return Index(tuple((axis, stride * factor) for axis, stride in self.terms), self.start * factor)

    def substitute(self, replacements: Mapping[int, Index]) -> Index:
        """Replace axes by indices. Axes without a replacement stay."""
        terms = [(replacements.get(axis) or Index(((axis, 1),)), stride) for axis, stride in self.terms]
        return _sum(terms, self.start)

    def without(self, axes: Iterable[int]) -> Index:
        return self.substitute(dict.fromkeys(axes, Index()))


Position: TypeAlias = tuple[Index, ...]


def _sum(scaled: Iterable[tuple[Index, Size]], start: Size = 0) -> Index:
    """Of each index times its factor."""
    strides: dict[int, Size] = {}
    for index, factor in scaled:
        if index.start != 0:
            start += index.start * factor
        for axis, stride in index.terms:
            strides[axis] = strides.get(axis, 0) + stride * factor
    return Index(tuple(sorted(term for term in strides.items() if term[1] != 0)), start)


def along(axis: int, extent: Size) -> Index:
    """The index that runs along an axis. With one element it is 0, so such axes appear in no index."""
    return Index() if extent == 1 else Index(((axis, 1),))


@lru_cache(maxsize=2**12)
def identity(shape: Shape) -> Position:
    return tuple(along(axis, extent) for axis, extent in enumerate(shape))


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if extent != 1]


def flatten(position: Position, shape: Shape) -> Index:
    """The row-major offset of a position."""
    return _sum(zip(position, _strides(shape), strict=True))


@lru_cache(maxsize=2**12)
def _strides(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def contiguous(shape: Shape) -> Index:
    return flatten(identity(shape), shape)
