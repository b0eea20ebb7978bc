"""Looks for sizes that a trace has kept as numbers.

`len(x)` and Python's loops run while tracing, and nothing in the file says where a number came from. The file then
differs from the Python at other sizes, in PyTorch too.
"""

from typing import Any

import torch

from sofiegen.errors import ModelError
from sofiegen.readers.pytorch.loaded import Input, Runnable, Sizes

_REMEDY = "Give that number in --shape, or save the model with torch.export."


def doubts(model: Runnable, traced: dict[str, Input], sizes: Sizes, nodes: list[Any]) -> list[str]:
    """Refuses what is plain to see, and gives a remark on the rest. `sizes` are those of the trace.

    There is no doubt about a batch that every output follows, and whose traced size is not among the constants.
    """
    changed = {
        (axis, extent)
        for x in model.inputs
        for axis, (size, extent) in enumerate(zip(x.shape, traced[x.name].shape, strict=True))
        if size != extent
    }
    start = "it was traced with " + ", ".join(f"{x.name} of {list(x.shape)}" for x in traced.values())
    # Halving is too common to be a sign.
    for extent in sorted(_whole_operands(nodes, "aten::div", 1) & {extent for _, extent in changed} - {1, 2}):
        raise ModelError(
            f"{start}, and divides by {extent} at every size, as a trace of `x / len(x)` does. {_REMEDY} "
            "If that is chance, trace it at another size."
        )
    for name, extent in sizes.items():
        if _whole_operands(nodes, "aten::select", 2) >= set(range(extent)) and _stops_reading(model, sizes, name):
            raise ModelError(
                f"{start}, and reads only the first {extent} along {name}, as a trace of a loop does. {_REMEDY}"
            )
    constants = [node.output().toIValue() for node in nodes if node.kind() == "prim::Constant"]
    leaves = torch.utils._pytree.tree_leaves(constants)
    numbers = {float(x) for x in leaves if isinstance(x, int | float) or (torch.is_tensor(x) and x.numel() == 1)} - {1}
    is_batch = not any(axis > 0 or extent in numbers for axis, extent in changed)
    if not changed or (is_batch and all(_outputs_follow(model, sizes, more) for more in (1, 2))):
        return []
    return [
        f"{start}. If its Python made a number of a size, as `len(x)` and loops do, "
        "the trace has kept that number, and is wrong at other sizes"
    ]


def _whole_operands(nodes: list[Any], operator: str, slot: int) -> set[int]:
    operands = [node.inputsAt(slot).toIValue() for node in nodes if node.kind().rstrip("_") == operator]
    numbers = [x.item() if torch.is_tensor(x) and x.dim() == 0 else x for x in operands]
    return {x for x in numbers if isinstance(x, int)}


def _stops_reading(model: Runnable, sizes: Sizes, name: str) -> bool:
    """Whether the last traced position along an axis matters, and none after it does."""
    extent = sizes[name]

    def matters(length: int, first: int) -> bool:
        samples = model.samples(sizes | {name: length})
        before = model.run(samples)
        for x, sample in zip(model.inputs, samples, strict=True):
            for axis in (axis for axis, size in enumerate(x.shape) if size == name):
                tail = sample.narrow(axis, first, length - first)
                tail.copy_(10 - 7 * tail if tail.is_floating_point() else tail == 0)
        pairs = zip(before, model.run(samples), strict=True)
        return not all(torch.equal(a.double().nan_to_num(), b.double().nan_to_num()) for a, b in pairs)

    runs = extent > 1 and not model.failure(sizes | {name: 2 * extent})
    return runs and matters(extent, extent - 1) and not matters(2 * extent, extent)


def _outputs_follow(model: Runnable, sizes: Sizes, more: int) -> bool:
    larger = {name: size + more for name, size in sizes.items()}
    if model.failure(larger):
        return False
    samples = model.samples(larger)
    return all(y.shape[:1] == samples[0].shape[:1] for y in model.run(samples))
