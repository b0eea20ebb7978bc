"""scikit-learn's two kinds of tree: those of sklearn.tree, and those of histogram boosting."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.forest import LEAF, Tree, rounded_at_most
from sofiegen.readers.scikit_learn.state import check_decision_tree, check_histogram_tree, unknown

Categories = Mapping[int, NDArray[np.float64]]
"""The values of each categorical feature. A tree knows a value by its position, which is its code."""

_NUMERIC, _BITSET, _HASH = range(3)


def check_numbers(categories: NDArray[Any], feature: int) -> None:
    if not all(isinstance(value, int | float | np.number | np.bool_) for value in categories):
        raise ModelError(f"the categories of feature {feature} are not numbers. Fit the model on their codes.")
    if np.unique(categories.astype(np.float64)).size < categories.size:
        raise ModelError(
            f"a double cannot tell the categories of feature {feature} apart. Fit the model on their codes."
        )


def categories_of(model: Any) -> Categories:
    """Of a single tree, or of a forest, which encodes the values once for all its trees."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    if model._categorical_encoder is None:
        # A tree that was taken out of its forest is given codes, and looks nothing up.
        raise ModelError("its categories are known only to the forest that it belongs to. Give that forest.")
    categories = {}
    features = np.flatnonzero(model.is_categorical_).tolist()
    for feature, listed in zip(features, model._categorical_encoder.categories_, strict=True):
        check_numbers(listed, feature)
        values = listed.astype(np.float64)
        categories[feature] = values[~np.isnan(values)]  # NaN is listed last, and has no code.
    return categories


def decision_tree(estimator: Any, values: NDArray[Any], categories: Categories, output: int = 0) -> Tree:
    nodes = estimator.tree_
    check_decision_tree(nodes)
    left, right, missing_left = nodes.children_left.copy(), nodes.children_right.copy(), nodes.missing_go_to_left != 0
    intervals = {}
    for node, members, goes_left in _category_splits(nodes, categories):
        # An unseen category goes where NaN does, so the set lists those that go the other way, and that becomes left.
        listed = members[goes_left != missing_left[node]]
        if missing_left[node]:
            left[node], right[node], missing_left[node] = right[node], left[node], False
        intervals[node] = np.stack([listed, listed], axis=1)
    return Tree(left, right, nodes.feature, rounded_at_most(nodes.threshold), missing_left, values, output, intervals)


def _category_splits(nodes: Any, categories: Categories) -> Iterator[tuple[int, NDArray[Any], NDArray[np.bool_]]]:
    """Each such node, the categories that can reach it, and which of them go left.

    A hash gives a side to every category. Listing all at every node would make a large table of a small tree.
    """
    splits = np.flatnonzero(nodes.children_left != LEAF)
    kinds = getattr(nodes, "split_kind", np.full(nodes.node_count, _NUMERIC))  # Since 1.10.
    if not categories and (kinds[splits] == _NUMERIC).all():
        return
    features, bitsets, lefts, rights = nodes.feature, nodes._left_cat_bitset, nodes.children_left, nodes.children_right
    every_code = {feature: np.arange(values.size) for feature, values in categories.items()}
    reaching: dict[int, dict[int, NDArray[Any]]] = {}
    for node in splits.tolist():  # A parent comes before its children.
        feature, kind = int(features[node]), kinds[node]
        on_left = on_right = reaching.pop(node, every_code)
        if kind not in ((_BITSET, _HASH) if feature in categories else (_NUMERIC,)):
            raise unknown(f"the split_kind {kind} on feature {feature}")
        if kind != _NUMERIC:
            codes = on_left[feature]
            goes_left = _in_bitset(bitsets[node], codes) if kind == _BITSET else _hash_is_odd(bitsets[node, 0], codes)
            on_left, on_right = on_left | {feature: codes[goes_left]}, on_right | {feature: codes[~goes_left]}
            yield node, categories[feature][codes], goes_left
        reaching[lefts[node]], reaching[rights[node]] = on_left, on_right


def _in_bitset(words: NDArray[np.uint32], codes: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((words[codes // 32] >> codes % 32) & 1, bool)


def _hash_is_odd(seed: np.uint32, codes: NDArray[Any]) -> NDArray[np.bool_]:
    """How a random splitter divides categories: by the hash that is known as lowbias32."""
    bits = codes.astype(np.uint32) ^ seed
    bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
    return np.asarray((bits ^ bits >> 16) & 1, bool)


def histogram_tree(predictor: Any, columns: NDArray[Any], categories: list[NDArray[Any]]) -> Tree:
    check_histogram_tree(predictor)
    nodes = predictor.nodes
    left, right = (np.where(nodes["is_leaf"], LEAF, nodes[side].astype(np.int64)) for side in ("left", "right"))
    missing_left = nodes["missing_go_to_left"].astype(bool)
    intervals = {}
    for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
        values = categories[nodes["feature_idx"][node]].astype(np.float64)
        words, codes = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]], np.arange(values.size)
        goes_left = _in_bitset(words, codes)
        # An unseen category goes where NaN does, so the set lists those that go the other way, and that becomes left.
        listed = values[(goes_left != missing_left[node]) & ~np.isnan(values)]
        if missing_left[node]:
            left[node], right[node], missing_left[node] = right[node], left[node], False
        intervals[node] = np.stack([listed, listed], axis=1)
    features, thresholds = columns[nodes["feature_idx"]], nodes["num_threshold"]
    return Tree(left, right, features, thresholds, missing_left, nodes["value"], intervals=intervals)
