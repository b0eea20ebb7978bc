"""One tree of XGBoost's document."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.boosting import Fields, category_intervals
from sofiegen.readers.forest import LEAF, Tree, below

_USED = {"id", "tree_param", "left_children", "right_children", "split_indices", "split_conditions", "default_left"}
_VECTOR_LEAVES = {"base_weights", "leaf_weights"}
_CATEGORIES = {"split_type", "categories", "categories_nodes", "categories_segments", "categories_sizes"}
_FOR_TRAINING = {"parents", "loss_changes", "sum_hessian", "leaf_child_counts"}
_CATEGORY_LIMIT = 2**24


def read_tree(tree: Fields, output: int, outputs: int, weight: np.float32) -> Tree:
    """`weight` is DART's, and 1 otherwise. Deleted nodes are still in the arrays, but nothing leads to them."""
    tree.only(_USED | _VECTOR_LEAVES | _CATEGORIES | _FOR_TRAINING)
    parameters = Fields(tree["tree_param"], tree.place)
    parameters.only({"num_nodes", "size_leaf_vector", "num_feature", "num_deleted"})
    count = parameters.count("num_nodes", least=1)
    left, right = tree.integers("left_children", count), tree.integers("right_children", count)
    numbers = tree.floats("split_conditions", count)
    is_leaf = left == LEAF

    width = max(parameters.count("size_leaf_vector", 1), 1)
    if width not in (1, outputs):
        raise tree.error(f"its leaves have {width} values, but the model has {outputs} outputs")
    values = numbers if width == 1 else _leaf_vectors(tree, is_leaf, right, width)
    return Tree(
        left=left,
        right=np.where(is_leaf, LEAF, right),
        feature=tree.integers("split_indices", count),
        threshold=below(numbers),
        missing_left=tree.integers("default_left", count) != 0,
        value=values * weight,
        output=output,
        intervals=_category_splits(tree, is_leaf),
    )


def _leaf_vectors(tree: Fields, is_leaf: NDArray[np.bool_], right: NDArray[np.int64], width: int) -> NDArray[Any]:
    if "leaf_weights" not in tree:
        return tree.floats("base_weights", is_leaf.size * width).reshape(-1, width)
    # Since 3.2, a leaf's right child is its row in a table of leaves.
    table = tree.floats("leaf_weights")
    rows = table.size // width
    if rows == 0 or table.size % width:
        raise tree.error(f"leaf_weights does not hold rows of {width}")
    for node in np.flatnonzero(is_leaf & ((right < 0) | (right >= rows)))[:1]:
        raise tree.error("its row of leaf_weights is out of range", node)
    vectors: NDArray[Any] = table.reshape(rows, width)[np.where(is_leaf, right, 0)]
    return vectors


def _category_splits(tree: Fields, is_leaf: NDArray[np.bool_]) -> dict[int, NDArray[np.float32]]:
    """The listed categories go right, and every other number left."""
    if not any(key in tree for key in _CATEGORIES):
        return {}
    kinds = tree.integers("split_type", is_leaf.size)
    splits = np.flatnonzero((kinds != 0) & ~is_leaf).tolist()
    if not splits:
        return {}
    categories, nodes = tree.integers("categories"), tree.integers("categories_nodes").tolist()
    starts, sizes = (tree.integers(key, len(nodes)).tolist() for key in ("categories_segments", "categories_sizes"))
    segments = dict(zip(nodes, zip(starts, sizes, strict=True), strict=True))
    intervals = {}
    for node in splits:
        if kinds[node] != 1:
            raise tree.error(f"its split_type {kinds[node]} is unknown", node)
        start, size = segments.get(node, (-1, 0))
        if not 0 <= start <= start + size <= categories.size:
            raise tree.error("its categories are missing", node)
        chosen = np.unique(categories[start : start + size])
        if size and not 0 <= chosen[0] <= chosen[-1] < _CATEGORY_LIMIT:
            raise tree.error("one of its categories is out of range", node)
        intervals[node] = _outside(category_intervals(chosen))
    return intervals


def _outside(intervals: NDArray[np.float32]) -> NDArray[np.float32]:
    beside = np.nextafter(intervals, np.array([-np.inf, np.inf], np.float32))
    return np.concatenate([[-np.inf], beside.ravel(), [np.inf]]).astype(np.float32).reshape(-1, 2)
