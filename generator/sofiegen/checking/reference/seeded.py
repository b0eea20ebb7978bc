"""Seeded inputs, and a reference's outputs for them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from sofiegen.checking.reference.case import Array, Arrays, Case, as_outputs_of, output_without_numbers, values_of
from sofiegen.checking.reference.evaluator import GIVE_NPZ, Evaluator, custom_operator_in
from sofiegen.checking.reference.indices import index_inputs
from sofiegen.checking.reference.inputs import (
    RANGES,
    ZEROS,
    Ranges,
    aimed_rows,
    takes_rows,
    uniform_inputs,
    with_missing_values,
)
from sofiegen.checking.reference.sizes import (
    Sizes,
    batch_sizes,
    choose_sizes,
    describe_sizes,
    effort,
    elements,
    named_sizes,
    unusual_sizes,
)
from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.graph import Graph
from sofiegen.readers.network import Network

# One event, and a batch that fills whole vectors and leaves a rest: the kernels for those differ.
_NETWORK_BATCHES = (67, 19, 5, 2)
_ROW_BATCHES = (2003, 499, 67, 5, 2)
_USUAL_ELEMENTS, _MOST_ELEMENTS = 2**17, 2**24
_USUAL_EFFORT = 2**27
_ENOUGH_VALUES = 100
_NETWORK_CALLS, _ROW_CALLS = 4, 256
"""For a model whose batch size is fixed."""

Reference: TypeAlias = Callable[[Arrays], Arrays]


class _Scale(NamedTuple):
    fewest: int
    most: int
    """Events."""
    short: int
    long: int


_SCALES = (
    _Scale(1, 2003, 5, 19),
    _Scale(2, 2003, 5, 19),
    _Scale(1, 3, 2, 3),
    _Scale(32, 67, 32, 64),
    _Scale(256, 256, 256, 256),
    _Scale(1, 2003, 1, 1),
)
"""The usual sizes, then those to try if the reference fails on them."""


def seeded_cases(network: Network, graph: Graph, reference: Reference | None = None) -> list[Case]:
    """`graph` gives the inputs' types and shapes, and the outputs' names. The default reference is the evaluator."""
    if graph.seed:
        raise ModelError(f"it draws random numbers, which no other evaluator would repeat. {GIVE_NPZ}")
    evaluator = Evaluator(network, list(graph.outputs))
    if reference is None and (custom := custom_operator_in(evaluator.nodes, network)):
        raise ModelError(
            f"only your own C++ defines its operator {custom!r}, so nothing else can evaluate it. {GIVE_NPZ}"
        )
    cases = _accepted_cases(evaluator, reference or evaluator.run, graph)
    if (output := output_without_numbers(cases)) is not None:
        raise ModelError(f"output {output!r} is empty or NaN for all seeded inputs, so it cannot be tested. {GIVE_NPZ}")
    for name in graph.outputs:
        if _distinct(values_of(cases, name)) == 1:
            note = "sofiegen: output %r hardly changes over the seeded inputs, so its test is weak. %s"
            logging.getLogger("sofiegen").warning(note, name, GIVE_NPZ)
    return cases


def _accepted_cases(evaluator: Evaluator, reference: Reference, graph: Graph) -> list[Case]:
    """The reference may have limits on sizes that the graph does not show, such as the length of a table."""
    tried: list[list[Sizes]] = []
    failures = []
    for scale in _SCALES:
        try:
            if (calls := _calls(graph, takes_rows(evaluator), scale)) not in tried:
                tried.append(calls)
                return _best_cases(evaluator, reference, graph, calls)
        except ModelError as failure:
            failures.append(failure)
    raise failures[0]


def _calls(graph: Graph, many_rows: bool, scale: _Scale) -> list[Sizes]:
    """As much as keeps the data small."""
    first = choose_sizes(graph, scale.fewest, scale.short)
    if elements(graph, first) > _MOST_ELEMENTS:
        raise ModelError("one call has more than 2^24 values, too many to put in a program. Use a smaller --shape.")
    if not batch_sizes(graph):
        second = choose_sizes(graph, 1, scale.long)
        fitting = _USUAL_ELEMENTS // max(elements(graph, second), 1)
        return [first, *[second] * min(fitting, (_ROW_CALLS if many_rows else _NETWORK_CALLS) - 1)]
    for batch in _ROW_BATCHES if many_rows else _NETWORK_BATCHES:
        second = choose_sizes(graph, min(max(batch, scale.fewest), scale.most), scale.long, batches_differ=True)
        if elements(graph, second) <= _USUAL_ELEMENTS and effort(graph, second) <= _USUAL_EFFORT:
            break
    return [first, second] if elements(graph, second) <= _MOST_ELEMENTS else [first]


def _best_cases(evaluator: Evaluator, reference: Reference, graph: Graph, calls: list[Sizes]) -> list[Case]:
    """From the first ranges that the model accepts and that give varied numbers, or else from the least flawed."""
    tried: dict[Ranges, list[Case]] = {}
    failures = []
    for ranges in (*RANGES, *[ZEROS] * bool(index_inputs(graph))):
        try:
            inputs = _inputs(evaluator, graph, calls, ranges)
            tried[ranges] = [_case(number, reference, graph, *call) for number, call in enumerate(inputs)]
        except ModelError as failure:
            failures.append(failure)
            continue
        if takes_rows(evaluator) or not any(_flaws(tried[ranges])):
            break
    if not tried:
        raise failures[-1]
    best = min(tried, key=lambda ranges: _flaws(tried[ranges]))
    # A trainer need not take a size that it was not exported for.
    for sizes in unusual_sizes(graph, calls[-1]):
        with suppress(ModelError):
            return [*tried[best], _case(len(calls), reference, graph, *_inputs(evaluator, graph, [sizes], best)[0])]
    return tried[best]


def _flaws(cases: list[Case]) -> tuple[int, float]:
    """The NaNs, and how far the outputs are from being varied enough. Saturated ones would hide a fault."""
    outputs = [values_of(cases, name) for name in cases[0].outputs]
    lacking = [1 - _distinct(values) / min(values.size / 4, _ENOUGH_VALUES) for values in outputs if values.size]
    return sum(int(np.isnan(values).sum()) for values in outputs), sum(max(share, 0) for share in lacking)


def _distinct(values: Array) -> int:
    """To four digits of the largest, which is as far as a test tells them apart."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return np.unique(np.round(values / (largest or 1), 4)).size


def _inputs(evaluator: Evaluator, graph: Graph, calls: list[Sizes], ranges: Ranges) -> list[tuple[Sizes, Arrays]]:
    random = np.random.RandomState(0)
    inputs = [uniform_inputs(graph, sizes, ranges, random) for sizes in calls]
    if takes_rows(evaluator):
        count = max(sum(len(np.atleast_1d(call[name])) for call in inputs) for name in graph.inputs)
        for name, rows in aimed_rows(evaluator, inputs[0], count, random).items():
            if evaluator.network.forests:
                rows = with_missing_values(rows, random)
            for call in inputs:
                call[name], rows = np.split(rows, [len(call[name])])
    return list(zip(calls, inputs, strict=True))


def _case(number: int, reference: Reference, graph: Graph, sizes: Sizes, inputs: Arrays) -> Case:
    values = reference(inputs)
    return Case(
        f"seeded call {number}" + f" ({describe_sizes(named_sizes(sizes, graph))})" * bool(sizes),
        {name: inputs[name].astype(carrier(x.dtype)) for name, x in graph.inputs.items()},
        as_outputs_of(graph, values),
    )
