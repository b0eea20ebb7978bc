"""Prints one step as launches of device kernels. A thread computes one element, with all that was fused into it."""

from sofiegen.backends.cpp.calls import signed, write_call
from sofiegen.backends.cpp.grid import Grid, Run, counting, merge_axes, parts_of
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import around, block, indent, literal, type_name, value_type
from sofiegen.backends.device.expression import Faults, ThreadPrinter, inside
from sofiegen.ir.expression import Expression, Product
from sofiegen.ir.index import DEPTH, Index, contiguous
from sofiegen.ir.primitives import Call, Concat, Convolution, Kernel, MatMul, Reduce, Scatter
from sofiegen.ir.size import Shape, Size, product
from sofiegen.ir.tensor import Load, Map, Tensor, indices
from sofiegen.ir.user_code import UserFunction

_MOST_TERMS_FOR_ONE_THREAD = 32
_CELL = "std::size_t row, std::size_t column"


def write_step(tensor: Tensor, scope: Scope) -> list[str]:
    step = _Step(tensor, scope)
    match tensor.primitive:
        case Map(body):
            calls = step.map(tensor.shape, contiguous(tensor.shape), body)
        case Concat() as concat:
            calls = [line for part in parts_of(concat, tensor.shape) for line in step.map(*part)]
        case Reduce() as primitive:
            calls = step.reduce(primitive)
        case Scatter() as primitive:
            calls = step.scatter(primitive)
        case MatMul() as primitive:
            calls = step.matmul(primitive)
        case Convolution() as primitive:
            calls = step.convolution(primitive)
        case Call(UserFunction() as function) as call:
            return step.user_call(function, call, type_name(tensor.dtype))
        case Call(kernel) as call:
            scope.headers.add("device/kernels/forest.hxx" if kernel == Kernel.FOREST else "device/kernels/rows.hxx")
            return [write_call(call, step.result, scope, context="work, ")]
        case _:
            raise AssertionError(f"{type(tensor.primitive).__name__} is not a step")
    if step.faults.declarations:
        calls = ["{", *indent([*step.faults.declarations, *calls]), "}"]
    return calls


def _kernel(parameters: str, statements: list[str]) -> list[str]:
    return block(f"[=] SOFIE_KERNEL({parameters})", statements)


def _runs(shape: Shape, used: list[Index]) -> list[Run]:
    return merge_axes(enumerate(shape), used)


def _count(runs: list[Run]) -> Size:
    return product(run.extent for run in runs)


class _Step:
    def __init__(self, tensor: Tensor, scope: Scope) -> None:
        self.shape = tensor.shape
        self.scope = scope
        self.size = scope.size
        self.result = scope.pointers[tensor]
        self.faults = Faults()

    def map(self, shape: Shape, target: Index, body: Expression) -> list[str]:
        if 0 in shape:
            return []
        *rows, columns = _runs(shape, [target, *indices(body)]) or [Run()]
        printer = self._printer(rows, columns)
        return self._each(rows, columns, self._stored(printer, body, target))

    def reduce(self, reduce: Reduce) -> list[str]:
        if 0 in self.shape:
            return []
        target, dtype = contiguous(self.shape), reduce.body.dtype
        runs = _runs(self.shape, [target, *indices(reduce.body), *indices(reduce.epilogue)])
        reduction, neutral = f"rt::{reduce.reduction.name.title()}", literal(reduce.reduction.neutral(dtype), dtype)
        if isinstance(reduce.depth, int) and reduce.depth <= _MOST_TERMS_FOR_ONE_THREAD:
            *rows, columns = runs or [Run()]
            printer = self._printer(rows, columns)
            term = f"sum = {reduction}::combine<{value_type(dtype)}>(sum, {printer.scalar(reduce.body)});"
            loop = counting("k", str(reduce.depth), [*printer.take_statements(), term])
            lines = [f"auto sum = {neutral};", *loop, *self._stored(printer, reduce.epilogue, target)]
            return self._each(rows, columns, lines)

        printer, counters = self._printer(runs, Run()), self._counters(runs, "result")
        value = printer.scalar(reduce.body)
        terms = _kernel(
            "std::size_t result, std::size_t k", [*counters, *printer.take_statements(), f"return {value};"]
        )
        stored = self._stored(printer, reduce.epilogue, target)
        finish = _kernel(f"std::size_t result, {value_type(dtype)} sum", [*counters, *stored])
        adjacent = "terms" if any(index.stride(DEPTH) == 1 for index in indices(reduce.body)) else "results"
        sizes = f"{self.size(_count(runs))}, {self.size(reduce.depth)}"
        call = f"rt::reduce<{reduction}, rt::Adjacent::{adjacent}>(work, {sizes}, {neutral}, "
        return [*around(call, terms, f", {finish[0]}"), *around("", finish[1:], ");")]

    def scatter(self, scatter: Scatter) -> list[str]:
        """Updates that may meet are made by one thread, in order, so the result is the CPU's."""
        start = self.map(self.shape, contiguous(self.shape), scatter.base)
        if 0 in scatter.extents:
            return start
        used = [scatter.target, *(index for x in (scatter.update, *scatter.subscripts) for index in indices(x))]
        axes = list(enumerate(scatter.extents))
        *rows, columns = merge_axes([axis for axis in axes if axis[0] in scatter.apart], used) or [Run()]
        in_order = merge_axes([axis for axis in axes if axis[0] not in scatter.apart], used)
        printer = self._printer([*rows, *in_order], columns)
        subscripts = [printer.scalar(subscript) for subscript in scatter.subscripts]
        element = f"{self.result}[{printer.grid.offset(scatter.target, subscripts, column='column')}]"
        value = printer.scalar(scatter.update)
        if scatter.reduction:
            combine = f"rt::{scatter.reduction.name.title()}::combine<{value_type(scatter.update.dtype)}>"
            value = f"{combine}({element}, {value})"
        lines = [*printer.statements, f"{f'if ({inside(subscripts)}) ' if subscripts else ''}{element} = {value};"]
        for depth, run in reversed(list(enumerate(in_order, len(rows)))):
            lines = counting(f"i{depth}", self.size(run.extent), lines)
        return [*start, *self._each(rows, columns, lines)]

    def matmul(self, matmul: MatMul) -> list[str]:
        if 0 in self.shape:
            return []
        self.scope.headers.add("device/kernels/matmul.hxx")
        left, right, column = matmul.left.offset, matmul.right.offset, matmul.column_axis(self.shape)
        stacks = _runs(self.shape[:column], [left, right])
        has_rows = stacks and stacks[-1].stride(right) == 0 and stacks[-1].stride(left) != 0
        rows = stacks.pop() if has_rows else Run()
        columns = Run() if column is None else Run(column, self.shape[column])
        listed = (self._list(run.extent, run.stride(left), run.stride(right)) for run in stacks or [Run()])
        arguments = [
            f"{{{', '.join(listed)}}}",
            self.size(rows.extent),
            Grid(self.size, []).extent(columns),
            self.size(matmul.depth),
            self._operand(matmul.left, rows.stride(left)),
            self._operand(matmul.right, right.stride(DEPTH)),
        ]
        call = f"rt::matmul(work, {', '.join(arguments)}, {self.result}"
        return self._with_epilogue(call, matmul.epilogue, self.shape[:column], columns)

    def convolution(self, convolution: Convolution) -> list[str]:
        if 0 in self.shape:
            return []
        self.scope.headers.add("device/kernels/convolution.hxx")
        windows, (groups, *_, inputs, outputs) = convolution.windows, convolution.weights.tensor.shape
        axes = (f"rt::Axis<{window.taps}, {window.stride}, {window.dilation}>" for window in windows)
        kind = f"rt::Filter<{groups}, {inputs}, {outputs}, {str(convolution.transposed).lower()}, {', '.join(axes)}>"
        extents = (
            f"{{{self.size(window.inputs)}, {signed(window.before, self.scope)}, {self.size(window.outputs)}}}"
            for window in windows
        )
        tensors = f"{self.scope.pointer(convolution.image)}, {self.scope.pointer(convolution.weights)}"
        arguments = f"{self.size(self.shape[0])}, {kind}{{{tensors}, {{{', '.join(extents)}}}}}, {self.result}"
        channels = Run(len(self.shape) - 1, self.shape[-1])
        return self._with_epilogue(
            f"rt::convolution(work, {arguments}", convolution.epilogue, self.shape[:-1], channels
        )

    def user_call(self, function: UserFunction, call: Call, element: str) -> list[str]:
        """The function runs on the host, so its operands go there and its result comes back."""
        inputs, downloads = [], []
        for number, load in enumerate(call.operands):
            inputs.append((type_name(load.dtype), f"host{number}"))
            source = f"{self.scope.pointer(load)}, {self.size(load.tensor.count)}"
            downloads.append(f"const auto host{number} = rt::download<{type_name(load.dtype)}>(work, {source});")
        lines = self.scope.user_code.call(function, list(map(self.size, call.sizes)), inputs, "on_host")
        fill = block(f"[&]({element}* on_host)", [*downloads, *lines])
        return around(f"rt::upload(work, {self.result}, {self.size(product(self.shape))}, ", fill, ");")

    def _printer(self, rows: list[Run], columns: Run) -> ThreadPrinter:
        grid = Grid(self.size, rows, columns=columns)
        scope = self.scope
        return ThreadPrinter(
            grid, scope.pointer, lambda _: False, scope.headers, scope.user_code.formula, faults=self.faults
        )

    def _counters(self, runs: list[Run], flat: str) -> list[str]:
        """i0, i1, ... from their row-major position."""
        lines = []
        for depth, run in enumerate(runs):
            later = _count(runs[depth + 1 :])
            value = flat + f" / ({self.size(later)})" * (later != 1) + f" % ({self.size(run.extent)})" * (depth > 0)
            lines.append(f"const std::size_t i{depth} = {value};")
        return lines

    def _each(self, rows: list[Run], columns: Run, statements: list[str]) -> list[str]:
        call = f"rt::each(work, {self.size(_count(rows))}, {self.size(columns.extent)}, "
        return around(call, _kernel(_CELL, [*self._counters(rows, "row"), *statements]), ");")

    def _stored(self, printer: ThreadPrinter, value: Expression, target: Index) -> list[str]:
        store = f"{self.result}[{printer.grid.offset(target, column='column')}] = {printer.scalar(value)};"
        return [*printer.take_statements(), store]

    def _with_epilogue(self, call: str, epilogue: Expression, leading: Shape, columns: Run) -> list[str]:
        if epilogue == Product():
            return [f"{call});"]
        rows = _runs(leading, indices(epilogue))
        printer = self._printer(rows, columns)
        value = printer.scalar(epilogue)
        statements = [*self._counters(rows, "row"), *printer.statements, f"return {value};"]
        return around(f"{call}, ", _kernel(f"{_CELL}, float sum", statements), ");")

    def _operand(self, load: Load, row_stride: Size) -> str:
        return f"{{{self.scope.start(load)}, {self.size(row_stride)}}}"

    def _list(self, *sizes: Size) -> str:
        return f"{{{', '.join(map(self.size, sizes))}}}"
