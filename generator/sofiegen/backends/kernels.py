"""Prints one step as calls of the runtime's kernels. The type `Layout` is in scope where they stand."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sofiegen.backends.cpp import Names, block, comment
from sofiegen.backends.expression import print_expression
from sofiegen.backends.grid import Grid, Run, SizePrinter, merge_axes
from sofiegen.ir.events import Access, access, event_rank
from sofiegen.ir.expression import Apply, Expression, Load, Product, loads
from sofiegen.ir.index import DEPTH, Index, contiguous, flatten, identity
from sofiegen.ir.primitives import Call, Concat, Dense, Map, MatMul, Pack, Reduce
from sofiegen.ir.size import Shape, Size
from sofiegen.ir.tensor import Tensor


@dataclass
class Activations:
    """Epilogues that read no tensor, each defined once, so that equal layers share one compiled kernel."""

    names: Names
    name_of: dict[tuple[str, ...], str] = field(default_factory=dict)

    def add(self, lines: list[str], hint: str) -> str:
        if tuple(lines) not in self.name_of:
            self.name_of[tuple(lines)] = self.names.new("then", hint)
        return self.name_of[tuple(lines)]

    def definitions(self) -> list[str]:
        return [
            line
            for lines, name in self.name_of.items()
            for line in _around(f"inline constexpr auto {name} = ", lines, ";")
        ]


@dataclass(frozen=True)
class Scope:
    """What a kernel call needs to know about the place where it stands."""

    size: SizePrinter
    activations: Activations
    matmul_kernel: str
    pointers: Mapping[Tensor, str]
    events: Shape | None = None
    """In a chain, its events."""
    event_pointers: Mapping[Tensor, str] = field(default_factory=dict)
    """In a chain, the part of each tensor that belongs to the events in flight."""


def write_step(tensor: Tensor, scope: Scope) -> list[str]:
    step = _Step(tensor, scope)
    match tensor.primitive:
        case Map(body):
            calls = step.map(tensor.shape, contiguous(tensor.shape), body)
        case Concat() as primitive:
            calls = step.concat(primitive)
        case Reduce() as primitive:
            calls = step.reduce(primitive)
        case MatMul() as primitive:
            calls = step.matmul(primitive)
        case Dense() as primitive:
            calls = step.dense(primitive)
        case Pack() as primitive:
            calls = step.pack(primitive)
        case Call() as primitive:
            calls = step.call(primitive)
        case other:
            raise AssertionError(f"{type(other).__name__} is not a step")
    return [*map(comment, tensor.nodes), *calls]


def _around(before: str, lines: list[str] | tuple[str, ...], after: str) -> list[str]:
    joined = [before + lines[0], *lines[1:]]
    return [*joined[:-1], joined[-1] + after]


def _lambda(capture: str, parameters: str, statements: list[str]) -> list[str]:
    return block(f"[{capture}]({parameters}) SOFIE_INLINE", statements)


class _Step:
    def __init__(self, tensor: Tensor, scope: Scope) -> None:
        self.shape = tensor.shape
        self.scope = scope
        in_chain = scope.events is not None
        # A chain walks the event axes itself, so its kernels do not see them.
        self.leading = tensor.shape[: event_rank(tensor.shape, scope.events)] if scope.events is not None else ()
        self.result = (scope.event_pointers if in_chain else scope.pointers)[tensor]

    def map(self, shape: Shape, target: Index, body: Expression) -> list[str]:
        runs = self._runs(shape, [target, *(load.offset for load in loads(body))])
        columns, rows = (runs.pop() if runs else Run() for _ in range(2))
        grid = Grid(self.scope.size, runs, rows, columns)
        statements, value = self._print(body, grid)
        kernel = _lambda("=", "auto at", [*statements, f"at.store({value}, {grid.address(self.result, target)});"])
        return grid.in_loops(_around(f"rt::map<Layout>({grid.extent(rows)}, {grid.extent(columns)}, ", kernel, ");"))

    def concat(self, concat: Concat) -> list[str]:
        lines: list[str] = []
        start: Size = 0
        for length, body in zip(concat.lengths, concat.bodies, strict=True):
            shape = (*self.shape[: concat.axis], length, *self.shape[concat.axis + 1 :])
            position = list(identity(shape))
            position[concat.axis] += Index(start=start)
            lines += self.map(shape, flatten(tuple(position), self.shape), body)
            start += length
        return lines

    def reduce(self, reduce: Reduce) -> list[str]:
        target = contiguous(self.shape)
        runs = self._runs(self.shape, [target, *(load.offset for load in loads(reduce.body))])
        rows = runs.pop() if runs else Run()
        grid = Grid(self.scope.size, runs, rows, Run(DEPTH, reduce.depth))
        statements, value = self._print(reduce.body, grid)
        call = (
            f"rt::reduce<Layout, rt::{reduce.reduction.title()}>({grid.extent(rows)}, {grid.extent(grid.columns)}, "
            f"{self.result}, {grid.offset(target, with_row=False)}, "
        )
        return grid.in_loops(_around(call, _lambda("=", "auto at", [*statements, f"return {value};"]), ");"))

    def matmul(self, product: MatMul) -> list[str]:
        left, right, target = product.left, product.right, contiguous(self.shape)
        column = product.column_axis(self.shape)
        indices = [target, left.offset, right.offset, *(load.offset for load in loads(product.epilogue))]
        runs = self._runs(self.shape[:column], indices)
        rows = runs.pop() if runs and runs[-1].stride(right.offset) == 0 else Run()
        grid = Grid(self.scope.size, runs, rows, Run() if column is None else Run(column, self.shape[column]))
        arguments = [
            *map(grid.extent, (rows, grid.columns, Run(DEPTH, product.depth))),
            grid.matrix(self._pointer(left), left.offset, rows.stride(left.offset)),
            grid.matrix(self._pointer(right), right.offset, right.offset.stride(DEPTH)),
            grid.matrix(self.result, target, rows.stride(target)),
        ]
        call = f"rt::{self.scope.matmul_kernel}<Layout>({', '.join(arguments)}"
        return grid.in_loops(self._with_epilogue(call, product.epilogue, grid))

    def dense(self, dense: Dense) -> list[str]:
        layer = dense.layer.tensor.primitive
        assert isinstance(layer, Pack)
        grid = Grid(self.scope.size, [], Run(), next(iter(self._runs(self.shape, [])), Run()))
        arguments = f"{self._pointer(dense.left)}, {self._pointer(dense.layer)}, {self.result}"
        return self._with_epilogue(
            f"rt::dense<Layout, {layer.inputs}, {layer.outputs}>({arguments}", dense.epilogue, grid
        )

    def pack(self, pack: Pack) -> list[str]:
        source = [pack.inputs, pack.outputs, self._start(pack.weights), *map(pack.weights.offset.stride, (DEPTH, 0))]
        if pack.bias:
            source += [self._start(pack.bias), pack.bias.offset.stride(0)]
        strategy = f"rt::Strategy::{pack.strategy.name.lower()}"
        return [f"{self.result}.pack(level, {strategy}, {{{', '.join(map(str, source))}}});"]

    def call(self, call: Call) -> list[str]:
        # The lowest int64 has no literal of its own.
        numbers = ", ".join(f"{number + 1} - 1" if number == -(2**63) else str(number) for number in call.constants)
        constants = [f"{{{numbers}}}"] if numbers else []
        arguments = [*map(self.scope.size, call.sizes), *constants, *map(self._pointer, call.operands), self.result]
        return [f"rt::{call.kernel}({', '.join(arguments)});"]

    def _runs(self, shape: Shape, indices: list[Index]) -> list[Run]:
        return merge_axes(list(enumerate(shape))[len(self.leading) :], indices)

    def _is_own(self, load: Load) -> bool:
        return self.scope.events is not None and access(load, self.leading) == Access.OWN

    def _pointer(self, load: Load) -> str:
        return (self.scope.event_pointers if self._is_own(load) else self.scope.pointers)[load.tensor.storage]

    def _start(self, load: Load) -> str:
        return self._pointer(load) + (f" + {load.offset.start}" if load.offset.start != 0 else "")

    def _print(self, expression: Expression, grid: Grid) -> tuple[list[str], str]:
        def print_load(load: Load) -> str:
            method = "load" if self.scope.events is None or self._is_own(load) else "shared"
            return f"at.{method}({grid.address(self._pointer(load), load.offset)})"

        return print_expression(expression, print_load)

    def _with_epilogue(self, call: str, epilogue: Expression, grid: Grid) -> list[str]:
        if epilogue == Product():
            return [f"{call});"]
        statements, value = self._print(epilogue, grid)
        body = [*statements, f"return {value};"]
        if isinstance(epilogue, Apply) and not loads(epilogue):
            activation = self.scope.activations.add(_lambda("", "auto at, auto sum", body), epilogue.function)
            return [f"{call}, {activation});"]
        return _around(f"{call}, ", _lambda("=", "auto at, auto sum", body), ");")
