"""Walks a forest's plain node arrays, which docs/reference/weights-format.md describes."""

import numpy as np

from sofiegen.checking.reference.case import Array
from sofiegen.readers.forest import CONSTANT, Forest

_WALKS_AT_ONCE = 2**18


def forest_sums(x: Array, forest: Forest) -> Array:
    """float32 [rows, outputs]. Each row adds its leaves in the trees' order, in the forest's precision."""
    arrays = forest.arrays
    sums = np.tile(forest.base, (len(x), 1))
    columns = arrays["tree_outputs"][:, None] + np.arange(arrays["leaves"].shape[1])
    step = max(_WALKS_AT_ONCE // max(columns.size, 1), 1)
    for first in range(0, len(x), step):
        rows = x[first : first + step]
        added = _leaf_values(rows, leaves_reached(rows, forest), forest)
        np.add.at(sums, (first + np.arange(len(rows))[:, None, None], columns), added)
    return sums.astype(np.float32)


def leaves_reached(x: Array, forest: Forest) -> Array:
    """[rows, trees]"""
    nodes = np.tile(forest.arrays["roots"], (len(x), 1))
    rows, trees = np.nonzero(nodes >= 0)
    while rows.size:
        splits = nodes[rows, trees]
        children = forest.arrays["children"][splits, np.where(_goes_left(x, rows, splits, forest), 0, 1)]
        nodes[rows, trees] = children
        rows, trees = rows[children >= 0], trees[children >= 0]
    return ~nodes


def _goes_left(x: Array, rows: Array, splits: Array, forest: Forest) -> Array:
    arrays = forest.arrays
    values = x[rows, arrays["features"][splits]]
    left, missing = values <= arrays["thresholds"][splits], np.isnan(values)

    first, count = _spans(arrays["interval_starts"], splits)
    left[count > 0] = False
    for number in range(count.max()):
        some = count > number
        low, high = arrays["intervals"][first[some] + number].T
        left[some] |= (low <= values[some]) & (values[some] <= high)

    has_terms, sums, _ = _term_sums(x, rows, splits, forest)
    left, missing = np.where(has_terms, sums <= 0, left), np.where(has_terms, np.isnan(sums), missing)
    return np.where(missing, arrays["missing_left"][splits] != 0, left)


def _leaf_values(x: Array, leaves: Array, forest: Forest) -> Array:
    """[rows, trees, width]"""
    rows = np.broadcast_to(np.arange(len(x))[:, None], leaves.shape)
    has_terms, sums, met_nan = _term_sums(x, rows, len(forest.arrays["features"]) + leaves, forest)
    values: Array = forest.arrays["leaves"][leaves]
    values[has_terms & ~met_nan, 0] = sums[has_terms & ~met_nan]
    return values


def _term_sums(x: Array, rows: Array, nodes: Array, forest: Forest) -> tuple[Array, Array, Array]:
    """Whether each node has terms, their sum, and whether one of their features is NaN."""
    first, count = _spans(forest.arrays["term_starts"], nodes)
    sums, met_nan = np.zeros(nodes.shape), np.zeros(nodes.shape, bool)
    for number in range(count.max(initial=0)):
        some = count > number
        features, weights = (forest.arrays[field][first[some] + number] for field in ("term_features", "term_weights"))
        values = np.where(features == CONSTANT, 1, x[rows[some], features])
        sums[some] += weights * values
        met_nan[some] |= np.isnan(values)
    return count > 0, sums, met_nan


def _spans(starts: Array, nodes: Array) -> tuple[Array, Array]:
    """Where each node's entries start, and how many it has."""
    if not starts.size:
        return np.zeros_like(nodes), np.zeros_like(nodes)
    return starts[nodes], starts[nodes + 1] - starts[nodes]
