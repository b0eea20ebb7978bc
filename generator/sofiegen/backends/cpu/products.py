"""Prints the matrix products, each as one call with its epilogue."""

from dataclasses import replace

from sofiegen.backends.cpp.grid import Grid, Run
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import around, block, literal
from sofiegen.backends.cpu.primitives import Dense
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.ir.dtypes import BOOL
from sofiegen.ir.expression import Apply, Expression, Function, Product
from sofiegen.ir.index import DEPTH, contiguous, long_axes
from sofiegen.ir.primitives import MatMul
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor, indices, loads
from sofiegen.ir.user_code import Formula


def write_matmul(step: StepWriter, matmul: MatMul, kernel: str) -> list[str]:
    left, right, target = matmul.left, matmul.right, contiguous(step.shape)
    column = matmul.column_axis(step.shape)
    runs = step.runs(step.shape[:column], [target, left.offset, right.offset, *indices(matmul.epilogue)])
    has_rows = runs and runs[-1].stride(right.offset) == 0 and runs[-1].stride(left.offset) != 0
    rows = runs.pop() if has_rows else Run()
    grid = Grid(step.scope.size, runs, rows, Run() if column is None else Run(column, step.shape[column]))
    arguments = [
        *map(grid.extent, (rows, grid.columns, Run(DEPTH, matmul.depth))),
        grid.matrix(step.pointer(left), left.offset, rows.stride(left.offset)),
        grid.matrix(step.pointer(right), right.offset, right.offset.stride(DEPTH)),
        grid.matrix(step.result, target, rows.stride(target)),
    ]
    call = f"rt::{kernel}<Layout>({', '.join(arguments)}"
    return grid.in_loops(_with_epilogue(step, call, matmul.epilogue, grid))


def write_dense(step: StepWriter, dense: Dense) -> list[str]:
    scope, left, pack = step.scope, dense.left, dense.pack
    scope.headers.add("cpu/product/dense.hxx")
    grid = _grid_of(step, dense)
    if scope.events is None:
        x = _rows(step, dense, grid)
    else:
        x = step.pointer(left) + f" + ({scope.size(left.offset.start)}) * Layout::events" * (left.offset.start != 0)
    call = f"rt::dense<Layout, {pack.inputs}, {pack.outputs}>({x}, {step.pointer(dense.layer)}, {step.result}"
    return _with_epilogue(step, call, dense.epilogue, grid, f", {scope.step}" * bool(scope.step))


def write_waiting(layer: Tensor, scope: Scope) -> tuple[str, Scope]:
    step, dense = StepWriter(layer, scope), layer.primitive
    assert isinstance(dense, Dense)
    scope.headers.add("cpu/product/shared_layers.hxx")
    weights, relu = step.pointer(dense.layer), literal(_is_relu(dense.epilogue), BOOL)
    waits = f"progress.waits<Isa>({_rows(step, dense, _grid_of(step, dense))}, {weights}, {step.result}, {relu})"
    return waits, replace(scope, pointers={**scope.pointers, dense.layer.tensor: f"progress.rest_of({weights})"})


def _grid_of(step: StepWriter, dense: Dense) -> Grid:
    axes = long_axes(step.shape)
    columns = Run() if dense.pack.outputs == 1 else Run(axes.pop(), dense.pack.outputs)
    rows = Run(axes[-1], product(dense.events)) if axes and step.scope.events is None else Run()
    return Grid(step.scope.size, [], rows, columns)


def _rows(step: StepWriter, dense: Dense, grid: Grid) -> str:
    """Their number, and where they lie."""
    offset = dense.left.offset
    return f"{grid.extent(grid.rows)}, {grid.matrix(step.pointer(dense.left), offset, grid.rows.stride(offset))}"


def _is_relu(epilogue: Expression) -> bool:
    return isinstance(epilogue, Apply) and (epilogue.function, epilogue.operands) == (Function.RELU, (Product(),))


def _with_epilogue(step: StepWriter, call: str, epilogue: Expression, grid: Grid, last: str = "") -> list[str]:
    """`last` has the arguments after it."""
    if epilogue == Product():
        return [f"{call}, rt::unchanged{last});" if last else f"{call});"]
    if _is_relu(epilogue):
        return [f"{call}, rt::then_relu{last});"]
    printer = step.printer(grid)
    value = printer.vector(epilogue)
    body = [*printer.statements, f"return {value};"]
    if isinstance(epilogue, Apply) and not loads(epilogue):
        hint = epilogue.function.operator if isinstance(epilogue.function, Formula) else epilogue.function
        activation = step.scope.activations.add(block("[](auto at, auto sum) SOFIE_INLINE", body), hint)
        return [f"{call}, {activation}{last});"]
    return around(f"{call}, ", block("[=](auto at, auto sum) SOFIE_INLINE", body), f"{last});")
