"""The few ways in which a tensor comes to be. Back ends implement these, and no operator."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import Enum, StrEnum, auto
from typing import Any, TypeAlias, cast

from numpy.typing import NDArray

from sofiegen.ir.expression import Apply, Expression, Load, loads, replace_loads
from sofiegen.ir.index import long_axes
from sofiegen.ir.size import Shape, Size


@dataclass(frozen=True)
class Input:
    """Given by the caller."""


@dataclass(frozen=True)
class Weight:
    """Read from the weights file. The generator never sees the values, so no code can depend on them."""

    key: str


@dataclass(frozen=True)
class StoredForest:
    """Node arrays in the weights file, from which an engine's tables are built on load."""

    key: str
    features: int
    outputs: int
    widest_place: str = ""
    """For a message: a node that uses the last feature."""


@dataclass(frozen=True, eq=False)
class Known:
    """Integers that belong to the architecture, such as a shape. They exist only in the generator."""

    values: NDArray[Any]


@dataclass(frozen=True)
class Alias:
    """The source's memory, under another shape."""

    source: Load


@dataclass(frozen=True)
class Map:
    body: Expression


@dataclass(frozen=True)
class Concat:
    """Maps that follow each other along an axis. Each counts that axis from 0."""

    axis: int
    lengths: Shape
    bodies: tuple[Expression, ...]


class Reduction(StrEnum):
    SUM = auto()
    MAX = auto()


@dataclass(frozen=True)
class Reduce:
    """The reduction of the body along the DEPTH axis."""

    reduction: Reduction
    depth: Size
    body: Expression


@dataclass(frozen=True)
class MatMul:
    """The epilogue of the sum of left * right along the DEPTH axis."""

    depth: Size
    left: Load
    right: Load
    epilogue: Expression

    def column_axis(self, shape: Shape) -> int | None:
        """The last long axis of the result, if only the right operand varies along it."""
        last = max(long_axes(shape), default=None)
        return last if last in self.right.offset.axes - self.left.offset.axes else None


class Strategy(Enum):
    """How a chain of dense layers takes its events: one at a time, in tiles, or as their number suggests."""

    SINGLE = auto()
    TILES = auto()
    BOTH = auto()


@dataclass(frozen=True)
class Pack:
    """A layer's weights (inputs along DEPTH, outputs along axis 0) and bias, in the order a kernel reads them."""

    strategy: Strategy
    inputs: int
    outputs: int
    weights: Load
    bias: Load | None


@dataclass(frozen=True)
class Dense:
    """A MatMul with packed weights. It runs only in a chain over these events."""

    events: Shape
    left: Load
    layer: Load
    epilogue: Expression


class Kernel(StrEnum):
    """Work on whole rows that no expression describes. ops/forest.py says what each does."""

    FOREST = auto()
    BEST_COLUMN = auto()
    LABEL = auto()
    PRECISE_AFFINE = auto()
    GAUSSIANISE = auto()
    WEIGHTED_MEDIAN = auto()
    SMOOTHED_MEDIAN = auto()


@dataclass(frozen=True)
class Call:
    """A function of whole tensors. It takes the sizes, then the constants if there are any, then the tensors."""

    kernel: Kernel
    sizes: Shape
    constants: tuple[int, ...]
    operands: tuple[Load, ...]


Primitive: TypeAlias = (
    Input | Weight | StoredForest | Known | Alias | Map | Concat | Reduce | MatMul | Pack | Dense | Call
)


def _expression_fields(primitive: Primitive) -> dict[str, Expression]:
    values = {field.name: getattr(primitive, field.name) for field in fields(primitive)}
    return {name: value for name, value in values.items() if isinstance(value, Load | Apply)}


def loads_of(primitive: Primitive) -> list[Load]:
    if isinstance(primitive, Call):
        return list(primitive.operands)
    bodies = primitive.bodies if isinstance(primitive, Concat) else _expression_fields(primitive).values()
    return [load for body in bodies for load in loads(body)]


def with_loads(primitive: Primitive, change: Callable[[Load], Expression]) -> Primitive:
    """The primitive with every load changed. Where only a load may stand, `change` must give one."""
    if isinstance(primitive, Concat):
        return replace(primitive, bodies=tuple(replace_loads(body, change) for body in primitive.bodies))
    if isinstance(primitive, Call):
        return replace(primitive, operands=tuple(cast(Load, change(operand)) for operand in primitive.operands))
    changed = {name: replace_loads(body, change) for name, body in _expression_fields(primitive).items()}
    return replace(primitive, **cast(Any, changed))
