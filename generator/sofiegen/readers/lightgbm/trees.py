"""One tree of LightGBM's text. It numbers splits and leaves apart; here the leaves follow the splits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.boosting import Fields, category_intervals
from sofiegen.readers.forest import CONSTANT, LEAF, Tree, double_below

_SPLITS = {"split_feature", "threshold", "decision_type", "left_child", "right_child"}
_CATEGORIES = {"num_cat", "cat_boundaries", "cat_threshold"}
_LEAVES = {"num_leaves", "leaf_value", "is_linear", "leaf_const", "num_features", "leaf_features", "leaf_coeff"}
# Shrinkage is already in the leaves.
_FOR_TRAINING = {"shrinkage", "split_gain", "leaf_weight", "leaf_count"}
_FOR_TRAINING |= {"internal_value", "internal_weight", "internal_count"}

# A decision_type is two flags, then the kind of value that counts as missing.
_IS_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_NONE, _MISSING_ZERO, _MISSING_NAN = range(3)

# LightGBM takes every x with |x| <= _TINY for zero.
_TINY = float(np.float32(1e-35))
_LAST_NEGATIVE = float(double_below(-_TINY))
_FIRST_POSITIVE = -_LAST_NEGATIVE


def read_tree(tree: Fields, output: int, divisor: int) -> Tree:
    tree.only(_SPLITS | _CATEGORIES | _LEAVES | _FOR_TRAINING)
    values = tree.doubles("leaf_value", tree.count("num_leaves", least=1)) / divisor
    splits = values.size - 1
    if splits == 0:
        tree.values = dict.fromkeys(_SPLITS, "") | tree.values
    kinds, limits = tree.integers("decision_type", splits), tree.doubles("threshold", splits)
    for node in np.flatnonzero((kinds < 0) | (kinds >> 2 > _MISSING_NAN))[:1]:
        raise tree.error(f"its decision_type {kinds[node]} is unknown", node)
    threshold, missing_left, intervals = _numerical_splits(kinds, limits)
    if (kinds & _IS_CATEGORICAL).any():
        intervals |= _category_splits(tree, kinds, limits)
        missing_left &= kinds & _IS_CATEGORICAL == 0
    terms = _linear_leaves(tree, values, divisor) if tree.count("is_linear", 0, most=1) else {}

    def with_leaves(of_splits: NDArray[Any], filler: int) -> NDArray[Any]:
        return np.concatenate([of_splits, np.full(values.size, filler, of_splits.dtype)])

    return Tree(
        left=with_leaves(_children(tree, "left", splits), LEAF),
        right=with_leaves(_children(tree, "right", splits), LEAF),
        feature=with_leaves(tree.integers("split_feature", splits), 0),
        threshold=with_leaves(threshold, 0),
        missing_left=with_leaves(missing_left, 0),
        value=np.concatenate([np.zeros(splits), values]),
        output=output,
        intervals=intervals,
        terms={splits + leaf: pairs for leaf, pairs in terms.items()},
        node_name=lambda node: f"node {node}" if node < splits else f"leaf {node - splits}",
    )


def _children(tree: Fields, side: str, splits: int) -> NDArray[np.int64]:
    children = tree.integers(f"{side}_child", splits)  # Leaf n is written as ~n.
    for node in np.flatnonzero((children >= splits) | (~children > splits))[:1]:
        raise tree.error(f"its {side} child is out of range", node)
    return np.where(children < 0, splits + ~children, children)


def _numerical_splits(
    kinds: NDArray[np.int64], limits: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_], dict[int, Any]]:
    """Thresholds, the side that NaN takes, and intervals for the splits that no threshold describes."""
    missing, default_left = kinds >> 2, kinds & _DEFAULT_LEFT != 0
    zero_is_below = limits >= 0
    zero_left = np.where(missing == _MISSING_ZERO, default_left, zero_is_below)
    nan_left = np.where(missing == _MISSING_NONE, zero_is_below, default_left)

    # A cut that touches the values taken for zero moves to one end of them.
    touches_zero = (limits >= _LAST_NEGATIVE) & (limits <= _TINY)
    threshold = np.where(touches_zero, np.where(zero_left, _TINY, _LAST_NEGATIVE), limits)

    intervals: dict[int, Any] = {}
    is_numerical = kinds & _IS_CATEGORICAL == 0
    for node in np.flatnonzero(is_numerical & ~touches_zero & (zero_left != zero_is_below)).tolist():
        if zero_left[node]:
            intervals[node] = [(-_TINY, _TINY)] + ([] if np.isnan(limits[node]) else [(-np.inf, threshold[node])])
        else:
            intervals[node] = [(-np.inf, _LAST_NEGATIVE), (_FIRST_POSITIVE, threshold[node])]
    return threshold, nan_left, intervals


def _category_splits(tree: Fields, kinds: NDArray[np.int64], limits: NDArray[np.float64]) -> dict[int, Any]:
    """A split's threshold is the number of a bit set, whose categories go left."""
    count = tree.count("num_cat")
    starts, words = tree.integers("cat_boundaries", count + 1).tolist(), tree.integers("cat_threshold")
    if starts[0] != 0 or starts[-1] != words.size or starts != sorted(starts) or (words >> 32).any():
        raise tree.error("cat_boundaries and cat_threshold do not make sets of categories")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    intervals = {}
    for node in np.flatnonzero(kinds & _IS_CATEGORICAL).tolist():
        if not 0 <= limits[node] < count:
            raise tree.error("its set of categories is out of range", node)
        number = int(limits[node])
        rows = category_intervals(np.flatnonzero(bits[32 * starts[number] : 32 * starts[number + 1]]))
        # A value is truncated towards zero, so category 0 begins just above -1.
        rows[rows[:, 0] == 0, 0] = -double_below(1)
        intervals[node] = rows
    return intervals


def _linear_leaves(tree: Fields, values: NDArray[np.float64], divisor: int) -> dict[int, list[tuple[int, float]]]:
    """Each leaf's terms. A leaf without features needs none: its constant replaces its entry in `values`."""
    constants = tree.doubles("leaf_const", values.size) / divisor
    counts = tree.integers("num_features", values.size)
    if (counts < 0).any():
        raise tree.error("num_features holds a negative count")
    total = sum(counts.tolist())
    features, slopes = tree.integers("leaf_features", total), tree.doubles("leaf_coeff", total) / divisor
    if (features < 0).any():
        raise tree.error("leaf_features holds a negative index")
    values[counts == 0] = constants[counts == 0]
    pairs = list(zip(features.tolist(), slopes.tolist(), strict=True))
    ends = np.cumsum(counts)
    return {
        leaf: [(CONSTANT, float(constants[leaf])), *pairs[ends[leaf] - counts[leaf] : ends[leaf]]]
        for leaf in np.flatnonzero(counts).tolist()
    }
