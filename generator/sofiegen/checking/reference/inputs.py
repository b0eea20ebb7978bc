"""Seeded inputs. They come from RandomState, whose numbers are the same in every release of NumPy."""

from typing import NamedTuple

import numpy as np

from sofiegen.checking.reference.backwards import Backwards
from sofiegen.checking.reference.case import Array, Arrays
from sofiegen.checking.reference.evaluator import Evaluator
from sofiegen.checking.reference.indices import Indices, index_inputs
from sofiegen.checking.reference.leaf_rows import rows_for_leaves
from sofiegen.checking.reference.sizes import Sizes, shape_of
from sofiegen.ir.dtypes import BOOL, FLOAT32, DType, highest, is_float
from sofiegen.ir.graph import Graph
from sofiegen.readers.network import OWN_DOMAIN


class Ranges(NamedTuple):
    floats: tuple[float, float]
    integers: tuple[int, int]
    """With both ends."""


RANGES = (Ranges((-2, 2), (0, 7)), Ranges((-0.2, 0.2), (0, 1)), Ranges((0.1, 1), (1, 1)))
"""From the one that shows the most to the one that the most models accept."""
ZEROS = Ranges((0.1, 1), (0, 0))
"""For integers that the model multiplies or shifts before it looks them up."""


def uniform(shape: tuple[int, ...], dtype: DType, ranges: Ranges, random: np.random.RandomState) -> Array:
    if is_float(dtype):
        return np.asarray(random.uniform(*ranges.floats, shape)).astype(dtype)
    low, high = (0, 1) if dtype == BOOL else ranges.integers
    return np.asarray(random.randint(low, min(high, int(highest(dtype))) + 1, shape)).astype(dtype)


def uniform_inputs(graph: Graph, sizes: Sizes, ranges: Ranges, random: np.random.RandomState) -> Arrays:
    own = {name: _within(ranges, each, sizes) for name, each in index_inputs(graph).items()}
    return {
        name: uniform(shape_of(x, sizes), x.dtype, own.get(name, ranges), random) for name, x in graph.inputs.items()
    }


def _within(ranges: Ranges, indices: Indices, sizes: Sizes) -> Ranges:
    """For an input with positions. One of floats may hold other features too, so it stays small."""
    last, (low, high) = indices.limit(sizes) - 1, ranges.integers
    high = last if indices.are_direct and ranges == RANGES[0] else min(high, last)
    return Ranges((max(ranges.floats[0], 0), min(2 * ranges.floats[1], high + 0.49)), (min(low, high), high))


def takes_rows(evaluator: Evaluator) -> bool:
    """Whether the model has forests, or layers from one of our readers, which say what values they expect."""
    return any(node.domain == OWN_DOMAIN and node.op_type in ("Forest", "Gemm") for node in evaluator.nodes)


def aimed_rows(evaluator: Evaluator, inputs: Arrays, count: int, random: np.random.RandomState) -> Arrays:
    """Rows for each input that leads to a forest's cuts, or to a TMVA network. `inputs` are any that are valid."""
    sample = evaluator.run(inputs)
    backwards, forests = Backwards(evaluator, sample), evaluator.network.forests
    aims: dict[str, list[Array]] = {}
    for node in evaluator.nodes:
        if node.domain != OWN_DOMAIN or node.op_type not in ("Forest", "Gemm"):
            continue
        columns = sample[node.input[0]].shape[1]
        if node.op_type == "Forest":
            wanted = rows_for_leaves(forests[node.input[1]], count, columns, random)
        else:
            wanted = random.uniform(-1, 1, (count, columns))
        with np.errstate(all="ignore"):
            for name, rows in backwards.inputs_for(node.input[0], wanted.astype(np.float64)):
                aims.setdefault(name, []).append(rows.astype(np.float32))
    return {name: _merged(each, random) for name, each in aims.items() if inputs[name].dtype == FLOAT32}


def _merged(aims: list[Array], random: np.random.RandomState) -> Array:
    """The aims take turns to lead, and the others fill what the leader leaves open."""
    count, shape = len(aims[0]), aims[0].shape
    # A column that nothing aims at may choose a TMVA category, so it spans the usual sizes of such cuts.
    scattered = random.uniform(-1, 3, shape) * random.choice([1, 1, 10, 100], shape)
    rows: Array = np.where(random.randint(4, size=shape) == 0, np.round(scattered), scattered).astype(np.float32)
    stacked = np.stack(aims)
    for turn in reversed(range(len(aims))):
        aim = stacked[(np.arange(count) + turn) % len(aims), np.arange(count)]
        rows = np.where(np.isfinite(aim), aim, rows)
    return rows


def with_missing_values(rows: Array, random: np.random.RandomState) -> Array:
    """In the last eighth of the rows, one value in sixteen and at least one in each is NaN or an infinity."""
    rows = rows.copy()
    for row in rows[len(rows) - len(rows) // 8 :]:
        columns = random.randint(row.size, size=1 + row.size // 16)
        row[columns] = random.choice([np.nan, np.nan, np.inf, -np.inf], columns.size)
    return rows
