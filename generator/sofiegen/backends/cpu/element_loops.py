"""Prints the steps that a loop over single elements serves better than the cursor's vectors of floats.

1. A map or a reduction in other types, whose elements lie side by side. The compiler makes its own vectors.
2. A copy that interleaves a few rows. The compiler finds the shuffles.
3. A gather of single floats, or a weighted sum of some. Putting them into lanes would cost more than all the rest.

Each function gives None for any other step.
"""

from sofiegen.backends.cpp.expression import Printer
from sofiegen.backends.cpp.grid import Grid, Run, counting
from sofiegen.backends.cpp.text import around, block, literal, value_type
from sofiegen.backends.cpp.vector_forms import is_stored_by_vectors, is_vector_leaf
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.ir.dtypes import FLOAT32, is_float
from sofiegen.ir.expression import Apply, Expression, Function, Product, parts
from sofiegen.ir.index import DEPTH, Index, contiguous
from sofiegen.ir.primitives import Reduce, Reduction
from sofiegen.ir.rewriting import axes_of, substitute
from sofiegen.ir.size import Shape, Size, estimate, product
from sofiegen.ir.tensor import Load, Lookup, indices, loads

_BLOCK, _LONG_BLOCK = 16, 64
"""The columns that a loop takes at once. Only the longer fills the widest vector with bytes."""
_FEWEST_ELEMENTS = 256
"""Fewer would not repay the longer build."""
_MOST_INTERLEAVED = 4
_ONE_INSTRUCTION = {
    *(Function.ADD, Function.SUBTRACT, Function.MULTIPLY, Function.NEGATE, Function.ABS, Function.CAST),
    *(Function.MAXIMUM, Function.MINIMUM, Function.RELU, Function.WHERE),
    *(Function.LESS, Function.LESS_EQUAL, Function.EQUAL),
    *(Function.BIT_AND, Function.BIT_OR, Function.BIT_XOR, Function.BIT_NOT),
}


def map_by_elements(step: StepWriter, shape: Shape, target: Index, body: Expression) -> list[str] | None:
    if step.scope.events is not None or _is_below(product(shape), _FEWEST_ELEMENTS):
        return None
    *outer, last = step.runs(shape, [target, *indices(body)])
    if isinstance(body, Load) and outer and _interleaves(outer[-1], last, target, body):
        assert last.axis is not None and isinstance(last.extent, int)
        places = [{last.axis: Index(start=place)} for place in range(last.extent)]
        return _stored_by_columns(step, outer, [(target.substitute(at), substitute(body, at)) for at in places])
    if _is_gathered(body, last) and body.dtype == FLOAT32:
        printer = step.printer(Grid(step.scope.size, [*outer, last]))
        value = printer.scalar(body)
        return _kernel(step, printer.grid, [*printer.statements, f"{_element(step, printer, target)} = {value};"])
    lacks_vectors = not is_stored_by_vectors(body) or (isinstance(body, Apply) and is_vector_leaf(body))
    if lacks_vectors and last.stride(target) == 1 and _is_side_by_side(body, last):
        return _stored_by_columns(step, [*outer, last], [(target, body)])
    return None


def reduce_by_elements(step: StepWriter, reduce: Reduce) -> list[str] | None:
    body, target, terms = reduce.body, contiguous(step.shape), Run(DEPTH, reduce.depth)
    is_small = _is_below(product(step.shape) * reduce.depth, _FEWEST_ELEMENTS)
    if step.scope.events is not None or is_small or not isinstance(reduce.epilogue, Product):
        return None
    runs = step.runs(step.shape, [target, *indices(body)])
    neutral, depth = literal(reduce.reduction.neutral(body.dtype), body.dtype), step.scope.size(reduce.depth)
    combine = f"rt::scalar::{reduce.reduction.value}<{value_type(body.dtype)}>"
    printer = step.printer(Grid(step.scope.size, runs))
    result = _element(step, printer, target)
    if body.dtype == FLOAT32:
        if not (runs and _is_below(reduce.depth, _BLOCK) and _is_weighted_gather(body, runs[-1])):
            return None
        term = f"sum = {combine}(sum, {printer.scalar(body)});"
        loop = ["SOFIE_UNROLL", *counting("k", depth, [*printer.statements, term])]
        return _kernel(step, printer.grid, [f"auto sum = {neutral};", *loop, f"{result} = sum;"])
    # One of several partial products may overflow where the product in order does not.
    if _is_side_by_side(body, terms) and not (reduce.reduction == Reduction.PROD and is_float(body.dtype)):
        value = printer.scalar(body)
        pair = f"[](auto a, auto b) SOFIE_INLINE {{ return {combine}(a, b); }}"
        call = f"{result} = rt::reduce_terms<Isa, {value_type(body.dtype)}>({neutral}, {depth}, {pair}, "
        function = block("[&](std::size_t k) SOFIE_INLINE", [*printer.statements, f"return {value};"])
        return _kernel(step, printer.grid, around(call, function, ");"))
    if runs and _is_side_by_side(body, runs[-1]):
        printer = step.printer(Grid(step.scope.size, runs[:-1], columns=runs[-1]))
        result, value = _element(step, printer, target), printer.scalar(body, "column")
        start = _each_column(printer.grid, [f"{result} = {neutral};"])
        more = _each_column(printer.grid, [*printer.statements, f"{result} = {combine}({result}, {value});"])
        return _kernel(step, printer.grid, [*start, *counting("k", depth, more)])
    return None


def _is_below(extent: Size, limit: int) -> bool:
    return isinstance(extent, int) and extent < limit


def _is_side_by_side(body: Expression, run: Run) -> bool:
    """Whether the compiler can put neighbours along the run into a vector."""
    strides = {run.stride(load.offset) for load in loads(body)}
    is_simple = all(
        part.function in _ONE_INSTRUCTION if isinstance(part, Apply) else not isinstance(part, Lookup)
        for part in parts(body)
    )
    return is_simple and strides - {0} == {1} and not _is_below(run.extent, _BLOCK)


def _interleaves(long: Run, short: Run, target: Index, source: Load) -> bool:
    is_filled = short.stride(target) == 1 and long.stride(target) == short.extent
    return is_filled and _is_below(short.extent, _MOST_INTERLEAVED + 1) and _is_side_by_side(source, long)


def _is_gathered(value: Expression, run: Run) -> bool:
    return isinstance(value, Lookup) and any(run.axis in axes_of(subscript) for subscript in value.operands)


def _is_weighted_gather(body: Expression, run: Run) -> bool:
    match body:
        case Apply(Function.MULTIPLY, (value, Load())):
            return _is_gathered(value, run)
    return False


def _element(step: StepWriter, printer: Printer, target: Index) -> str:
    return f"{step.result}[{printer.grid.offset(target, column='column')}]"


def _each_column(grid: Grid, statements: list[str]) -> list[str]:
    visit = block("[&](std::size_t column) SOFIE_INLINE", statements)
    at_once = _LONG_BLOCK if estimate(grid.columns.extent) >= 2 * _LONG_BLOCK else _BLOCK
    return around(f"rt::each_column<Isa, {at_once}>({grid.size(grid.columns.extent)}, ", visit, ");")


def _stored_by_columns(step: StepWriter, runs: list[Run], values: list[tuple[Index, Expression]]) -> list[str]:
    printer = step.printer(Grid(step.scope.size, runs[:-1], columns=runs[-1]))
    stores = [f"{_element(step, printer, target)} = {printer.scalar(value, 'column')};" for target, value in values]
    return _kernel(step, printer.grid, _each_column(printer.grid, [*printer.statements, *stores]))


def _kernel(step: StepWriter, grid: Grid, statements: list[str]) -> list[str]:
    step.scope.headers.add("cpu/element_loops.hxx")
    return around("rt::run_copy_of<Isa>(", block("[=]() SOFIE_INLINE", grid.in_loops(statements)), ");")
