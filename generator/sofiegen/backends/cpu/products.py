"""Prints the matrix products, each as one call with its epilogue."""

from sofiegen.backends.cpp.grid import Grid, Run
from sofiegen.backends.cpp.text import around, block
from sofiegen.backends.cpu.primitives import Dense
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.ir.expression import Apply, Expression, Function, Product
from sofiegen.ir.index import DEPTH, contiguous, long_axes
from sofiegen.ir.primitives import MatMul
from sofiegen.ir.size import product
from sofiegen.ir.tensor import indices, loads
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
    axes = long_axes(step.shape)
    columns = Run() if pack.outputs == 1 else Run(axes.pop(), pack.outputs)
    rows = Run(axes[-1], product(dense.events)) if axes and scope.events is None else Run()
    grid = Grid(scope.size, [], rows, columns)
    if scope.events is None:
        x = f"{grid.extent(rows)}, {grid.matrix(step.pointer(left), left.offset, rows.stride(left.offset))}"
    else:
        x = step.pointer(left) + f" + ({scope.size(left.offset.start)}) * Layout::events" * (left.offset.start != 0)
    call = f"rt::dense<Layout, {pack.inputs}, {pack.outputs}>({x}, {step.pointer(dense.layer)}, {step.result}"
    return _with_epilogue(step, call, dense.epilogue, grid, f", {scope.step}" * bool(scope.step))


def _with_epilogue(step: StepWriter, call: str, epilogue: Expression, grid: Grid, last: str = "") -> list[str]:
    """`last` has the arguments after it."""
    if epilogue == Product():
        return [f"{call}, rt::unchanged{last});" if last else f"{call});"]
    if isinstance(epilogue, Apply) and (epilogue.function, epilogue.operands) == (Function.RELU, (Product(),)):
        return [f"{call}, rt::then_relu{last});"]
    printer = step.printer(grid)
    value = printer.vector(epilogue)
    body = [*printer.statements, f"return {value};"]
    if isinstance(epilogue, Apply) and not loads(epilogue):
        hint = epilogue.function.operator if isinstance(epilogue.function, Formula) else epilogue.function
        activation = step.scope.activations.add(block("[](auto at, auto sum) SOFIE_INLINE", body), hint)
        return [f"{call}, {activation}{last});"]
    return around(f"{call}, ", block("[=](auto at, auto sum) SOFIE_INLINE", body), f"{last});")
