"""Runs the items of Awkward arrays in one call of the descriptor, whose tables NumPy fills."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.ir.dtypes import carrier
from sofiegen.jit.items import Items
from sofiegen.jit.nested import Lengths, elements, offsets, with_item_axes
from sofiegen.jit.plugin import GrowingArray, Plugin, address
from sofiegen.jit.tensors import Batching, TensorInfo

_MOST_JOINED = 2**20
"""Input elements in a call that joins items, which bounds its scratch memory."""


def run_items(
    plugin: Plugin, outputs: Sequence[TensorInfo], batching: Batching, items: Items, seed: int, *, doubles: bool
) -> dict[str, Any]:
    step = 1
    if items.may_join and not plugin.growing:
        step += _MOST_JOINED * items.count // (sum(x.size for x in items.arrays) + 1)
    firsts = np.arange(0, items.count, step)
    joined = np.minimum(step, items.count - firsts)
    sizes = [joined if name in items.left_out else items.sizes[name] for name in plugin.sizes]
    inputs = [
        _addresses(array, elements([size if isinstance(size, int) else items.sizes[size] for size in shape]), firsts)
        for array, (shape, _) in zip(items.arrays, plugin.inputs.values(), strict=True)
    ]

    planned, kinds = _planned_shapes(plugin, items)
    growing = {number: [GrowingArray() for _ in firsts] for number in plugin.growing}
    results, rooms = {}, []
    for number, y in enumerate(outputs):
        if number in growing:
            rooms.append(np.array([address(each) for each in growing[number]], np.int64))
            continue
        extents = _extents(y, batching, items, [shapes[number] for shapes in planned], kinds)
        count = elements(extents)
        values = np.empty(count * items.count if isinstance(count, int) else count.sum(), carrier(y.dtype))
        results[number] = extents, values
        rooms.append(_addresses(values, count, firsts))

    tables = [_table(columns, len(firsts)) for columns in (sizes, inputs, rooms)]
    if doubles:  # The descriptor has no run_each for those. A forest's items are joined, so the calls are few.
        for rows in zip(*tables, strict=True):
            plugin.check(plugin.run_doubles(plugin.session, None, *(row.tobytes() for row in rows), seed))
    else:
        plugin.check(plugin.run_each(plugin.session, None, len(firsts), *(each.tobytes() for each in tables), seed))

    for number, grown in growing.items():
        y = outputs[number]
        arrays = [each.copy(carrier(y.dtype)) for each in grown]
        extents = _extents(y, batching, items, [list(array.shape) for array in arrays], np.arange(items.count))
        results[number] = extents, np.concatenate([np.empty(0, carrier(y.dtype)), *arrays], axis=None)
    return {
        y.name: with_item_axes(items.structure, extents).around(values.astype(y.dtype, copy=False))
        for y, (extents, values) in ((y, results[number]) for number, y in enumerate(outputs))
    }


def _addresses(array: NDArray[Any], count: Lengths, firsts: NDArray[Any]) -> NDArray[Any]:
    """Where these items start, if each has `count` elements."""
    starts = firsts * count if isinstance(count, int) else offsets(count)[firsts]
    return np.asarray(address(array) + starts * array.itemsize)


def _table(columns: Sequence[Any], calls: int) -> NDArray[Any]:
    table = np.empty((calls, len(columns)), np.uintp)
    for number, column in enumerate(columns):
        table[:, number] = column
    return table


def _planned_shapes(plugin: Plugin, items: Items) -> tuple[list[list[list[int]]], NDArray[Any]]:
    """The outputs' shapes for each distinct set of sizes, and which set each item has."""
    sizes = [items.sizes[name] for name in plugin.sizes]
    kinds = np.broadcast_to(np.int64(0), items.count)
    examples = np.arange(min(items.count, 1))
    for size in sizes:
        if not isinstance(size, int):
            _, examples, kinds = np.unique(kinds * (size.max(initial=0) + 1) + size, True, True)
    shapes = []
    for item in examples.tolist():
        try:
            shapes.append(plugin.output_shapes([size if isinstance(size, int) else int(size[item]) for size in sizes]))
        except ValueError as error:
            raise ValueError(f"item {items.place(item)}: {error}") from None
    return shapes, kinds


def _extents(
    y: TensorInfo, batching: Batching, items: Items, shapes: list[list[int]], kinds: NDArray[Any]
) -> list[Lengths]:
    """Of an output without its batch, where item k has the shape `shapes[kinds[k]]`. Only fixed axes are regular."""
    declared = y.shape
    if y.name in batching.first_axes and batching.first_axes[y.name] <= items.left_out:
        declared = declared[1:]
        # A squeeze may have removed it already.
        shapes = [shape[1:] if len(shape) == len(y.shape) else shape for shape in shapes]
    if any(len(shape) != len(declared) for shape in shapes):
        raise ValueError(f"the number of axes of output {y.name!r} changes with the sizes. Give a list of inputs.")
    table = np.array(shapes, np.int64).reshape(len(shapes), len(declared))
    return [size if isinstance(size, int) else table[kinds, axis] for axis, size in enumerate(declared)]
