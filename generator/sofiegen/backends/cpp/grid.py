"""Fits a step's axes to the rows and columns that a kernel walks, with plain loops around it for the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sofiegen.backends.cpp.text import block
from sofiegen.ir.expression import Expression
from sofiegen.ir.index import DEPTH, Index, flatten, identity, subscript_axis
from sofiegen.ir.primitives import Concat
from sofiegen.ir.size import Shape, Size

SizePrinter = Callable[[Size], str]
_SHUFFLED_STRIDES = (2, 3, 4)
"""A cursor reads whole vectors at these, and picks its lanes from them."""


@dataclass(frozen=True)
class Run:
    """Neighbouring axes that can be walked as one. An index moves along it as along the innermost."""

    axis: int | None = None
    extent: Size = 1

    def stride(self, index: Index) -> Size:
        return 0 if self.axis is None else index.stride(self.axis)


def merge_axes(extents: Iterable[tuple[int, Size]], indices: list[Index]) -> list[Run]:
    """The fewest runs that cover the axes, for all of these indices at once."""
    runs: list[Run] = []
    for axis, extent in extents:
        if extent == 1:
            continue
        if runs and all(runs[-1].stride(index) == index.stride(axis) * extent for index in indices):
            extent = runs.pop().extent * extent
        runs.append(Run(axis, extent))
    return runs


@dataclass(frozen=True)
class Grid:
    """In C++ the loops count with i0, i1, ..., the rows with at.row, and DEPTH with k unless it is the columns."""

    size: SizePrinter
    loops: list[Run]
    rows: Run = field(default_factory=Run)
    columns: Run = field(default_factory=Run)

    def extent(self, run: Run) -> str:
        return f"rt::fixed<{run.extent}>" if isinstance(run.extent, int) else self.size(run.extent)

    def offset(self, index: Index, subscripts: Sequence[str] = (), *, row: str = "at.row", column: str = "") -> str:
        """`row` and `column` name their counters. Without a name, it is the offset of the first one."""
        strides = [(f"i{depth}", loop.stride(index)) for depth, loop in enumerate(self.loops)]
        strides += [(row, self.rows.stride(index)), (column, self.columns.stride(index))]
        strides.append(("k" * (self.columns.axis != DEPTH), index.stride(DEPTH)))
        strides += [(value, index.stride(subscript_axis(number))) for number, value in enumerate(subscripts)]
        terms = [self._times(stride, variable) for variable, stride in strides if variable and stride != 0]
        return " + ".join([*terms, self.size(index.start)] if index.start != 0 or not terms else terms)

    def address(self, pointer: str, index: Index, subscripts: Sequence[str] = ()) -> str:
        """The arguments of a cursor's load or store, without those that have their default."""
        offset, stride = self.offset(index, subscripts), self.stride(index)
        return pointer if offset == "0" and not stride else f"{pointer}, {offset}{stride}"

    def stride(self, index: Index) -> str:
        """The last of those arguments."""
        stride = self.columns.stride(index)
        if stride == 1 or self.columns.axis is None:
            return ""
        if stride in _SHUFFLED_STRIDES:
            return f", rt::fixed<{stride}>"
        return ", rt::same" if stride == 0 else f", {self.size(stride)}"

    def matrix(self, pointer: str, index: Index, row_stride: Size) -> str:
        offset = self.offset(index.without([DEPTH]), row="")
        return f"{{{pointer}{'' if offset == '0' else f' + ({offset})'}, {self.size(row_stride)}}}"

    def in_loops(self, lines: list[str]) -> list[str]:
        for depth, loop in reversed(list(enumerate(self.loops))):
            lines = counting(f"i{depth}", self.size(loop.extent), lines)
        return lines

    def _times(self, stride: Size, variable: str) -> str:
        text = self.size(stride)
        is_sum = " + " in text or " - " in text
        return variable if stride == 1 else f"({text}) * {variable}" if is_sum else f"{text} * {variable}"


def parts_of(concat: Concat, shape: Shape) -> Iterator[tuple[Shape, Index, Expression]]:
    """Each part as a map: its shape, where it stores, and its body."""
    start: Size = 0
    for length, body in zip(concat.lengths, concat.bodies, strict=True):
        own = (*shape[: concat.axis], length, *shape[concat.axis + 1 :])
        position = list(identity(own))
        position[concat.axis] += Index(start=start)
        yield own, flatten(tuple(position), shape), body
        start += length


def counting(counter: str, extent: str, lines: list[str]) -> list[str]:
    return block(f"for (std::size_t {counter} = 0; {counter} != {extent}; ++{counter})", lines)
