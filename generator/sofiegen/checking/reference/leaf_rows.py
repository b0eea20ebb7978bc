"""Rows that reach many of a forest's leaves, with values on its cuts and one float beside them."""

from collections import defaultdict

import numpy as np

from sofiegen.checking.reference.case import Array
from sofiegen.readers.forest import Forest

# Trainers cut at the ends of the range to split on NaN alone. That is no guide to a feature's values.
_LARGEST_CUT = 1e30
_UP, _DOWN = np.float32(np.inf), np.float32(-np.inf)


def rows_for_leaves(forest: Forest, count: int, columns: int, random: np.random.RandomState) -> Array:
    """Each row aims at one leaf, and takes its other values from all of the cuts. A column without cuts is NaN."""
    arrays = forest.arrays
    splits = len(arrays["features"])
    intervals, terms = (_entries(arrays[field], splits) for field in ("interval_starts", "term_starts"))
    is_plain = (intervals == 0) & (terms == 0) & (np.abs(arrays["thresholds"]) < _LARGEST_CUT)
    features = np.concatenate([arrays["features"][is_plain], np.repeat(arrays["features"], 2 * intervals)])
    cuts = np.concatenate([arrays["thresholds"][is_plain], arrays["intervals"].ravel()])

    rows = np.full((count, columns), np.nan, np.float32)
    usable = np.abs(cuts) < _LARGEST_CUT
    for feature in np.unique(features[usable]):
        rows[:, feature] = _around(cuts[usable & (features == feature)], count, random)

    # A leaf's reference is negative, so it counts from the end. A root has no parent.
    parents = np.full(splits + len(arrays["leaves"]), -1)
    parents[arrays["children"]] = np.arange(splits)[:, None]
    for row, leaf in zip(rows, random.permutation(len(arrays["leaves"])), strict=False):
        for feature, (low, high) in _box(~leaf, parents, is_plain, forest).items():
            if row[feature] < low or row[feature] > high:
                row[feature] = low if row[feature] < low else high
    return rows


def _entries(starts: Array, splits: int) -> Array:
    return np.diff(starts)[:splits] if starts.size else np.zeros(splits, int)


def _around(cuts: Array, count: int, random: np.random.RandomState) -> Array:
    """On a cut, one float above or below one, or anywhere from between two to a little beyond them."""
    first, second = random.choice(cuts, (2, count))
    between = first + (second - first) * random.uniform(-0.25, 1.25, count)
    choices = [first, np.nextafter(first, _UP), np.nextafter(first, _DOWN), between, between, between]
    return np.asarray(np.choose(random.randint(len(choices), size=count), choices))


def _box(node: int, parents: Array, is_plain: Array, forest: Forest) -> dict[int, list[np.float32]]:
    """The lowest and highest value of each feature that the cuts above a node let through."""
    arrays = forest.arrays
    box: dict[int, list[np.float32]] = defaultdict(lambda: [_DOWN, _UP])
    while (split := parents[node]) >= 0:
        if is_plain[split]:
            limits, cut = box[arrays["features"][split]], arrays["thresholds"][split]
            if arrays["children"][split, 0] == node:
                limits[1] = min(limits[1], cut)
            else:
                limits[0] = max(limits[0], np.nextafter(cut, _UP))
        node = split
    return box
