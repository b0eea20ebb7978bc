"""Values for a model's dynamic sizes."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from sofiegen.checking.reference.case import Arrays
from sofiegen.errors import ModelError
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import MatMul, Reduce
from sofiegen.ir.recording import Need
from sofiegen.ir.size import Size, show, symbols_in, value_of
from sofiegen.ir.tensor import Tensor

Sizes: TypeAlias = dict[Size, int]

_ROUND_LENGTH = 64
_ROUNDS = 4
_STEPS = (*range(1, 1024), *(2**power for power in range(10, 21)))


def shape_of(tensor: Tensor, sizes: Sizes) -> tuple[int, ...]:
    return tuple(value_of(size, sizes) for size in tensor.shape)


def elements(graph: Graph, sizes: Sizes) -> int:
    """In the inputs, and in the outputs whose size is known before the call."""
    tensors = [*graph.inputs.values(), *_known_outputs(graph)]
    return sum(math.prod(shape_of(tensor, sizes)) for tensor in tensors)


def effort(graph: Graph, sizes: Sizes) -> int:
    """The elements of all the tensors that grow with the call: a measure of the time that evaluating takes."""
    counts = Counter(tensor.count for tensor in graph.tensors() if not isinstance(tensor.count, int))
    return sum(value_of(count, sizes) * times for count, times in counts.items() if _is_known([count], graph))


def sizes_of(inputs: Arrays, graph: Graph) -> Sizes:
    """Those of a call with these inputs."""
    sizes: Sizes = {}
    for name, tensor in graph.inputs.items():
        given = inputs[name].shape
        pairs = zip(tensor.shape, given, strict=False)
        wanted = tuple(size if isinstance(size, int) else sizes.setdefault(size, extent) for size, extent in pairs)
        if len(given) != tensor.rank or given != wanted:
            known = "".join(f", with {size} = {sizes[size]}" for size in dict.fromkeys(tensor.shape) if size in sizes)
            raise ModelError(
                f"input {name!r} has shape {show(given)}, but the model takes {show(tensor.shape)}{known}. "
                "Save it in that shape, or change --dim or --shape."
            )
    return {size: sizes[size] for size in graph.sizes}


def named_sizes(sizes: Sizes, graph: Graph) -> dict[str, int]:
    return {graph.sizes[size]: value for size, value in sizes.items()}


def describe_sizes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in sizes.items())


def batch_sizes(graph: Graph) -> list[Size]:
    """The dynamic sizes that stand only at the front of an input's shape."""
    inner = {size for tensor in graph.inputs.values() for size in tensor.shape[1:]}
    return [size for size in graph.sizes if size not in inner]


def choose_sizes(graph: Graph, batch: int, length: int, *, batches_differ: bool = False) -> Sizes:
    """Sizes that the model accepts: near `batch` for the batch, and from `length` up for the others."""
    versions = [_needs_of(version) for version in graph.versions or [graph]]
    for sizes in _candidates(graph, batch, length, batches_differ):
        if any(_all_hold(needs, sizes) for needs in versions):
            return sizes
        for needs in versions:
            if (repaired := _repaired(needs, sizes)) is not None:
                return repaired
    names = ", ".join(map(repr, graph.sizes.values()))
    raise ModelError(f"no values that the model accepts were found for {names}. Fix them with --dim.")


def unusual_sizes(graph: Graph, usual: Sizes) -> Iterator[Sizes]:
    """With one size set to 1, where that takes the call to a later version of the model."""
    first, *later = [_needs_of(version) for version in graph.versions or [graph]]
    for sizes in (usual | {size: 1} for size in reversed(usual)):
        if not _all_hold(first, sizes) and any(_all_hold(needs, sizes) for needs in later):
            yield sizes


def _needs_of(graph: Graph) -> list[Need]:
    """Also that no output is empty, nor anything that is summed over, as the call would then show little."""
    extents = [size for y in graph.outputs.values() for size in y.shape]
    extents += [x.primitive.depth for x in graph.tensors() if isinstance(x.primitive, Reduce | MatMul)]
    filled = [Need(1, "at_most", size) for size in dict.fromkeys(extents) if not isinstance(size, int)]
    return [need for need in (*graph.checks, *filled) if _is_known(need.symbols, graph)]


def _candidates(graph: Graph, batch: int, length: int, batches_differ: bool) -> Iterator[Sizes]:
    """Sizes differ where they may, so that a mix-up of two shows. Powers of two suit models that halve theirs."""
    batches = batch_sizes(graph)
    lengths = [size for size in graph.sizes if size not in batches]
    for first, step in ((length, 1), (length, 0), (_ROUND_LENGTH, 0)):
        yield {
            size: batch + step * batches_differ * batches.index(size)
            if size in batches
            else first + step * lengths.index(size)
            for size in graph.sizes
        }


def _repaired(needs: list[Need], sizes: Sizes) -> Sizes | None:
    """Each need in turn is met by the nearest sizes. If all of those undo an earlier one, it takes another round."""
    for _ in range(_ROUNDS):
        for number, need in enumerate(needs):
            if _holds(need, sizes):
                continue
            keeping = (each for each in _meeting(need, sizes) if _all_hold(needs[:number], each))
            if (found := next(keeping, None) or next(_meeting(need, sizes), None)) is None:
                return None
            sizes = found
        if _all_hold(needs, sizes):
            return sizes
    return None


def _meeting(need: Need, sizes: Sizes) -> Iterator[Sizes]:
    return (each for each in _nearby(need, sizes) if _holds(need, each))


def _nearby(need: Need, sizes: Sizes) -> Iterator[Sizes]:
    # Where one side is a plain size, the other side says what it must be.
    for plain, other in ((need.second, need.first), (need.first, need.second)):
        if plain in sizes:
            yield sizes | {plain: max(value_of(other, sizes), 1)}
    involved = [size for size in reversed(sizes) if size in need.symbols]
    for step in _STEPS:
        for size in involved:
            yield from (sizes | {size: value} for value in (sizes[size] + step, sizes[size] - step) if value > 0)
        if involved[1:]:
            yield sizes | dict.fromkeys(involved, step)


def _all_hold(needs: list[Need], sizes: Sizes) -> bool:
    return all(_holds(need, sizes) for need in needs)


def _holds(need: Need, sizes: Sizes) -> bool:
    return need.holds_for(value_of(need.first, sizes), value_of(need.second, sizes))


def _is_known(sizes: Iterable[Size], graph: Graph) -> bool:
    return all(symbol in graph.sizes for size in sizes for symbol in symbols_in(size))


def _known_outputs(graph: Graph) -> list[Tensor]:
    return [tensor for tensor in graph.outputs.values() if _is_known(tensor.shape, graph)]
