"""Prints the dense layers of integers and of doubles, and the packing of their weights."""

from sofiegen.backends.cpp.grid import Grid, Run
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import around, block
from sofiegen.backends.cpu.primitives import WholeDense, WholePack
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.ir.dtypes import FLOAT64
from sofiegen.ir.index import contiguous, long_axes
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Load


def write_whole_pack(step: StepWriter, pack: WholePack) -> list[str]:
    weights = _factor(pack.weights, pack.zero, step.scope)
    strides = f"1, {pack.inputs}" if pack.outputs_first else f"{pack.outputs}, 1"
    return [f"{step.result}.pack(level, {pack.inputs}, {pack.outputs}, {weights}, {strides});"]


def write_whole_dense(step: StepWriter, dense: WholeDense) -> list[str]:
    scope, outputs = step.scope, dense.pack.outputs
    kernel, result = ("double_dense", [step.result]) if dense.left.dtype == FLOAT64 else ("integer_dense", [])
    scope.headers.add(f"cpu/product/{kernel}.hxx")
    axes = long_axes(step.shape)
    columns = Run() if outputs == 1 else Run(axes.pop(), outputs)
    rows = Run(axes[-1], product(step.shape[axis] for axis in axes)) if axes else Run()
    printer = step.printer(Grid(scope.size, [], rows, columns))
    store = printer.store(dense.epilogue, step.result, contiguous(step.shape))
    arguments = [scope.size(rows.extent), _factor(dense.left, dense.zero, scope), scope.pointer(dense.layer), *result]
    epilogue = block("[=](auto at, auto sum) SOFIE_INLINE", [*printer.statements, store])
    return around(f"rt::{kernel}<Layout, {outputs}>({', '.join(arguments)}, ", epilogue, ");")


def _factor(values: Load, zero: Load | None, scope: Scope) -> str:
    if values.dtype == FLOAT64:
        return scope.pointer(values)
    zeros = f"{scope.pointer(zero)}, {min(zero.tensor.rank, 1)}" if zero else "nullptr, 0"
    return f"{{{scope.pointer(values)}, {zeros}}}"
