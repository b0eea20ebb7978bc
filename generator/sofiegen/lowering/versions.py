"""Builds a model several times where one graph cannot serve all its calls, or not at full speed.

1. A size that decides a rank, as in the If of `squeeze(dim)`, gives a version for each answer that makes sense.
2. Each version is first built for usual calls. If those leave valid ones out, it is built again for the rest.

Most models have one version. ir/graph.py says how a call finds its own.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.graph import Graph, GraphRegion
from sofiegen.ir.recording import Calls, Need, Recording, UndecidedError, is_given, recording
from sofiegen.ir.size import Shape, Size, is_zero_given, product
from sofiegen.ir.tensor import Alias, Tensor

_MOST_ATTEMPTS = 32

Build: TypeAlias = Callable[[], Graph]
"""Lowers the model under the current recording."""


@dataclass(frozen=True)
class _Version:
    graph: Graph
    conditions: list[Need]
    """What it has decided."""
    assumed: list[Need]


def all_versions(build: Build, keeps_outputs_sized: bool) -> Graph:
    usual = _versions(build, Calls.USUAL)
    general = _for_other_calls(build, usual, keeps_outputs_sized)
    last = general or usual
    if len(usual) == 1 and not general:
        return usual[0].graph
    if len({tuple(y.dtype for y in each.graph.outputs.values()) for each in last}) > 1:
        raise ModelError("the type of an output depends on the sizes of a call. Fix those with --dim.")
    called = last[0].graph
    graphs = [_guarded(each, called, passes_all_on=True) for each in usual if general]
    graphs += [_guarded(each, called, passes_all_on=not _is_chosen_by_sizes(each)) for each in last]
    graphs[-1] = replace(graphs[-1], guards=frozenset())
    outputs, other_ranks = {}, {}
    for name, y in graphs[0].outputs.items():
        shape = _overall_shape(name, last)
        outputs[name] = Tensor(shape, y.dtype, Alias(y.at()), name=y.name)
        if lower := [each for each in last if each.graph.outputs[name].rank < len(shape)]:
            other_ranks[name] = [(_chosen(each), each.graph.outputs[name].shape) for each in lower]
    return replace(
        graphs[0],
        inputs=called.inputs,
        outputs=outputs,
        measures=next((graph.measures for graph in graphs if graph.measures), []),
        seed=next((graph.seed for graph in graphs if graph.seed), None),
        pinned={key: values for graph in graphs for key, values in graph.pinned.items()},
        versions=tuple(graphs),
        other_ranks=other_ranks,
    )


def _versions(build: Build, calls: Calls) -> list[_Version]:
    """An answer that leads to a refusal is left out, and a call that would give it throws."""
    versions, refusals = [], []
    waiting: list[Mapping[Need, bool]] = [{}]
    for attempt in itertools.count():
        if not waiting:
            break
        if attempt == _MOST_ATTEMPTS:
            raise ModelError("too many of its dynamic sizes decide the rank of a tensor. Fix some with --dim.")
        decided = waiting.pop()
        try:
            with recording(Recording(GraphRegion(), calls=calls, decided=decided)) as record:
                conditions = [need if holds else need.opposite() for need, holds in decided.items()]
                versions.append(_Version(build(), conditions, record.assumed))
        except UndecidedError as undecided:
            waiting += [{**decided, undecided.need: holds} for holds in (True, False)]
        except ModelError as refusal:
            refusals.append(refusal)
    if not versions:
        raise refusals[0]
    return versions


def _for_other_calls(build: Build, usual: list[_Version], keeps_outputs_sized: bool) -> list[_Version]:
    """Empty if every valid call is a usual one."""
    assumed = {need for each in usual for need in each.assumed}
    if not assumed:
        return []
    # With longer formulas, the model may be past a limit. The usual calls still run, and the others throw.
    with suppress(ModelError):
        general = _versions(build, Calls.STRETCHED)
        if all(_implies(each.graph, need) for each in general for need in assumed):
            return []
        if keeps_outputs_sized and _growing(general) != _growing(usual):
            return _versions(build, Calls.STRETCHED_BY_CALLER)
        return general
    return []


def _implies(graph: Graph, need: Need) -> bool:
    zeros = (each.first - each.second for each in graph.checks if each.relation == "equal")
    return need.relation == "equal" and is_zero_given(need.first - need.second, zeros)


def _growing(versions: list[_Version]) -> set[str]:
    return {name for each in versions for name, y in each.graph.outputs.items() if not all(map(is_given, y.shape))}


def _is_chosen_by_sizes(version: _Version) -> bool:
    return all(is_given(size) for need in version.conditions for size in need.symbols)


def _chosen(version: _Version) -> Need:
    first, *others = version.conditions
    return Need(product(need.truth for need in version.conditions), "equal", 1) if others else first


def _guarded(version: _Version, called: Graph, *, passes_all_on: bool) -> Graph:
    """With the sizes of the call, some of which a usual version has taken for one."""
    graph = version.graph
    shapes = (zip(x.shape, called.inputs[name].shape, strict=True) for name, x in graph.inputs.items())
    same = [Need(usual, "equal", own) for pairs in shapes for usual, own in pairs if usual != own]
    # A branch may have decided, but the outputs' sizes need the answer in any case.
    early = [need for need in version.conditions if all(map(is_given, need.symbols))]
    checks = dict.fromkeys([*same, *early], "the model") | graph.checks
    graph = replace(graph, checks=checks, sizes=called.sizes, namesakes=called.namesakes)
    return replace(graph, guards=frozenset(graph.nested_checks() if passes_all_on else early))


def _overall_shape(output: str, versions: list[_Version]) -> Shape:
    """With the most axes that any version has. It always has the right number of elements."""
    shapes = [each.graph.outputs[output].shape for each in versions]
    longest = max(shapes, key=len)
    if len(set(shapes)) > 1 and not all(map(_is_chosen_by_sizes, versions)):
        return (Recording(GraphRegion()).new_symbol("size"),) * len(longest)  # It only says that the data decide.
    overall = list(longest)
    for version, shape in zip(versions, shapes, strict=True):
        for axis, extent in enumerate(_padded(shape, longest)):
            if extent != longest[axis] and Need(longest[axis], "equal", extent) not in version.conditions:
                overall[axis] += _chosen(version).truth * (extent - longest[axis])
    return tuple(overall)


def _padded(shape: Shape, like: Sequence[Size]) -> Iterator[Size]:
    """With axes of one element where it lacks one."""
    rest = list(shape)
    for axis, extent in enumerate(like):
        yield rest.pop(0) if rest[:1] == [extent] or len(rest) == len(like) - axis else 1
