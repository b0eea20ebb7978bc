"""Prints sizes. A formula that is the length of an axis gets a name, and other sizes are written as its multiples."""

import copy
from collections.abc import Callable, Iterable

from sofiegen.ir.size import Size, exact_quotient, render, symbols_in

_MOST_FACTORS_TRIED = 8


class Sizes:
    def __init__(self, name_of_symbol: Callable[[str], str]) -> None:
        self._name_of_symbol = name_of_symbol
        self._named: dict[Size, str] = {}
        self._printed: dict[Size, str] = {}

    def __call__(self, size: Size) -> str:
        if isinstance(size, int):
            return str(size)
        if size not in self._printed:
            self._printed[size] = self._named.get(size) or self._factored(size)
        return self._printed[size]

    def inner(self) -> "Sizes":
        """For a block, whose names end with it."""
        inner = copy.copy(self)
        inner._named, inner._printed = dict(self._named), dict(self._printed)
        return inner

    def declare(self, extents: Iterable[Size], type_name: str = "std::size_t", stem: str = "length") -> list[str]:
        """The lines that name those which are more than a product of names."""
        lines = []
        for extent in sorted({each for each in extents if not isinstance(each, int)}, key=_simplest_first):
            if is_compound(formula := self(extent)):
                name = self._named[extent] = f"{stem}{len(self._named)}"
                lines.append(f"const {type_name} {name} = {formula};")
                self._printed.clear()
        return lines

    def _factored(self, size: Size) -> str:
        factors = []
        candidates = [extent for extent in self._named if symbols_in(extent) <= symbols_in(size)]
        for extent in reversed(candidates[-_MOST_FACTORS_TRIED:]):
            while (quotient := exact_quotient(size, extent)) is not None and size != 0:
                size = quotient
                factors.append(self._named[extent])
        rest = render(size, self._name_of_symbol, self._named)
        if not factors:
            return rest
        return " * ".join([f"({rest})" if is_compound(rest) else rest] * (size != 1) + factors[::-1])


def is_compound(text: str) -> bool:
    """Whether the text of a size is more than a product of names and numbers."""
    return not set("+-/?!").isdisjoint(text)


def _simplest_first(size: Size) -> tuple[int, str]:
    return len(str(size)), str(size)
