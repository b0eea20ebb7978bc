"""The calls that `bench` times: made up, or from a file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sofiegen.checking.harness.benchmark import benchmark_calls, distinct_calls, index_limits, input_pools
from sofiegen.checking.harness.program import Subject
from sofiegen.checking.reference.case import Arrays
from sofiegen.checking.reference.npz import read_inputs
from sofiegen.checking.reference.sizes import Sizes, batch_sizes, effort, elements, shape_of, sizes_of
from sofiegen.errors import ModelError
from sofiegen.ir.graph import Graph

_MOST_ELEMENTS, _MOST_EFFORT = 2**27, 2**32


class Batch(NamedTuple):
    """A row of the table of times."""

    sizes: Sizes
    calls: list[Arrays]
    """Inputs of those sizes, which take turns."""


def made_up(subject: Subject, batches: Sequence[int] | None) -> list[Batch]:
    graph = subject.interface.graph
    chosen = benchmark_calls(graph, batches)
    if batches:
        _check_memory(graph, chosen[-1], batches[-1])
    pools = input_pools(subject, chosen[0])
    return [Batch(sizes, _calls_from(_indices_inside(pools, graph, sizes), graph, sizes)) for sizes in chosen]


def from_file(path: Path, graph: Graph, batches: Sequence[int] | None) -> list[Batch]:
    """From the smallest call to the largest."""
    alike: dict[tuple[int, ...], list[Arrays]] = defaultdict(list)
    for inputs in read_inputs(path, graph):
        alike[tuple(sizes_of(inputs, graph).values())].append(inputs)
    given = [Batch(sizes_of(calls[0], graph), calls) for calls in alike.values()]
    found = _cut_into(batches, given, graph) if batches else given
    return sorted(found, key=lambda batch: elements(graph, batch.sizes))


def _cut_into(batches: Sequence[int], given: list[Batch], graph: Graph) -> Iterator[Batch]:
    """Rows are repeated if there are too few."""
    match batch_sizes(graph):
        case [batch] if all(x.shape[:1] == (batch,) for x in graph.inputs.values()):
            pass
        case _:
            raise ModelError(
                "--batches cannot cut the rows of --inputs, as the inputs do not all start with one dynamic size. "
                "Leave it out, and save a case for each size."
            )
    alike: dict[tuple[int, ...], list[Arrays]] = defaultdict(list)
    for sizes, calls in given:
        if sizes[batch]:
            alike[tuple((sizes | {batch: 0}).values())] += calls
    if not alike:
        raise ModelError("--inputs has no rows for --batches to cut. Save at least one event.")
    for calls in alike.values():
        rows = {name: np.concatenate([call[name] for call in calls]) for name in graph.inputs}
        for events in batches:
            sizes = sizes_of(rows, graph) | {batch: events}
            _check_memory(graph, sizes, events)
            yield Batch(sizes, _calls_from(rows, graph, sizes))


def _check_memory(graph: Graph, sizes: Sizes, events: int) -> None:
    if elements(graph, sizes) > _MOST_ELEMENTS or effort(graph, sizes) > _MOST_EFFORT:
        raise ModelError(f"a batch of {events} would take too much memory. Give smaller --batches.")


def _indices_inside(pools: Arrays, graph: Graph, sizes: Sizes) -> Arrays:
    return pools | {name: pools[name] % limit for name, limit in index_limits(graph, sizes).items() if limit}


def _calls_from(pools: Arrays, graph: Graph, sizes: Sizes) -> list[Arrays]:
    count = distinct_calls(graph, sizes)
    stacks = {name: np.resize(pools[name], (count, *shape_of(x, sizes))) for name, x in graph.inputs.items()}
    return [{name: stack[number, ...] for name, stack in stacks.items()} for number in range(count)]
