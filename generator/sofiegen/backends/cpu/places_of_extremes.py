"""ArgMax and ArgMin of floats, which ops/extremes.py builds from two reductions, become one step with one kernel."""

from dataclasses import dataclass, replace

from sofiegen.backends.cpp.grid import Grid, Run
from sofiegen.backends.cpp.text import around, block
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Coordinate, Expression, Function, Literal, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, along, contiguous
from sofiegen.ir.primitives import Reduce, Reduction, TargetStep, Work
from sofiegen.ir.size import Shape, Size
from sofiegen.ir.tensor import Load, Tensor

_LONGEST_SHORT_ROW = 24
_MOST_PLACES_IN_A_FLOAT = 2**24


@dataclass(frozen=True)
class PlaceOfExtreme(TargetStep):
    """Along the DEPTH axis of the values."""

    extreme: Reduction
    depth: Size
    values: Load

    def own_sizes(self) -> Shape:
        return (self.depth,)

    def work(self, shape: Shape) -> Work:
        return Work("reduce", 0, self.depth)

    @property
    def has_results_in_lanes(self) -> bool:
        most = _LONGEST_SHORT_ROW if self.values.offset.stride(DEPTH) == 1 else _MOST_PLACES_IN_A_FLOAT
        return isinstance(self.depth, int) and 0 < self.depth <= most


def find_places_of_extremes(graph: Graph) -> Graph:
    return graph.rewrite(_as_one_step)


def _as_one_step(tensor: Tensor) -> Tensor:
    match tensor.primitive:
        case Reduce(Reduction.MIN, depth, Apply(Function.WHERE, (hits, Coordinate(place), otherwise))):
            is_counted = place == along(DEPTH, depth) and _is_size(otherwise, depth) and not tensor.is_constant
            found = _sought_by(hits, depth) if is_counted else None
            if found and (found.has_results_in_lanes or found.values.offset.stride(DEPTH) == 1):
                return replace(tensor, primitive=found)
    return tensor


def _is_size(value: Expression, size: Size) -> bool:
    if isinstance(value, Coordinate):
        return not value.index.terms and value.index.start == size
    return isinstance(value, Literal) and value.value == size


def _sought_by(hits: Expression, depth: Size) -> PlaceOfExtreme | None:
    """If the hits are the values that equal their own extreme, or are NaN."""
    match hits:
        case Apply(
            Function.BIT_OR,
            (
                Apply(Function.EQUAL, (Load() as values, Load(Tensor(primitive=Reduce() as reduce)) as peak)),
                Apply(Function.BIT_NOT, (Apply(Function.EQUAL, compared),)),
            ),
        ) if compared == (values, values) and values.dtype == FLOAT32 and DEPTH not in peak.offset.axes:
            is_extreme = reduce.reduction in (Reduction.MAX, Reduction.MIN) and reduce.epilogue == Product()
            own = reduce.body.substitute(dict(enumerate(peak.position))) if isinstance(reduce.body, Load) else None
            if is_extreme and reduce.depth == depth and own == values:
                return PlaceOfExtreme(reduce.reduction, depth, values)
    return None


def write_place_of_extreme(step: StepWriter, place: PlaceOfExtreme) -> list[str]:
    step.scope.headers.add("cpu/rows/places_of_extremes.hxx")
    target, values, depth = contiguous(step.shape), place.values, step.scope.size(place.depth)
    runs, reduction = step.runs(step.shape, [target, values.offset]), f"rt::{place.extreme.name.title()}"
    if not place.has_results_in_lanes:
        grid = Grid(step.scope.size, runs)
        row = f"{step.pointer(values)} + ({grid.offset(values.offset.without([DEPTH]))})"
        store = f"{step.result}[{grid.offset(target)}] = rt::place_in_row<Isa, {reduction}>({row}, {depth});"
        return around("rt::scalar::run(", block("[=]()", grid.in_loops([store])), ");")
    *loops, rows, columns = [Run(), Run(), *runs][-max(len(runs), 2) :]
    grid = Grid(step.scope.size, loops, rows, columns)
    term = f"[&](std::size_t k) SOFIE_INLINE {{ return {step.printer(grid).vector(values)}; }}"
    store = f"rt::store_places<{reduction}>(at, {depth}, {term}, {step.result} + ({grid.offset(target)}));"
    call = f"rt::map<Layout>({grid.extent(rows)}, {grid.extent(columns)}, "
    return grid.in_loops(around(call, block("[=](auto at) SOFIE_INLINE", [store]), ");"))
