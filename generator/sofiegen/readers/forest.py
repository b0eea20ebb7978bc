"""Decision trees in one form, whatever trained them, and the plain arrays in which a weights file holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sofiegen.errors import ModelError

LEAF = -1
CONSTANT = -1
"""In a term, the feature that stands for 1."""


@dataclass(frozen=True)
class Tree:
    """Arrays with an entry for each node. Node 0 is the root; nodes that it does not lead to are ignored.

    An event goes left if `x[feature] <= threshold`. A NaN goes as `missing_left` says.
    Thresholds and intervals may be doubles.
    """

    left: ArrayLike
    """LEAF in both children makes a leaf."""
    right: ArrayLike
    feature: ArrayLike
    threshold: ArrayLike
    """See `double_below` for a strict comparison. NaN sends every number right."""
    missing_left: ArrayLike
    value: ArrayLike
    """What a leaf adds: a number, or a row of numbers for adjacent outputs."""
    output: int = 0
    """The output that it adds to, or the first of them."""
    intervals: Mapping[int, ArrayLike] = field(default_factory=dict)
    """For splits on a set: go left if x is in one of these closed, disjoint [low, high], and ignore the threshold."""
    terms: Mapping[int, Sequence[tuple[int, float]]] = field(default_factory=dict)
    """(feature, weight) pairs, which are summed in order, in double precision.

    A split with terms goes right if the sum is positive, and by `missing_left` if it is NaN.
    A leaf with terms adds the sum in place of its value, unless one of those features is NaN.
    """
    node_name: Callable[[int], str] = "node {}".format
    """A node, as the model's file knows it."""
    name: str | None = None
    """The tree, as the model's file knows it. By default, its position."""


def at_most(limit: ArrayLike) -> NDArray[np.float32]:
    """The threshold for `x <= limit`, where the limit may be a double: the last float32 that passes."""
    exact = np.asarray(limit, np.float64)
    with np.errstate(over="ignore"):
        nearest = exact.astype(np.float32)
        return np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def double_below(limit: ArrayLike) -> NDArray[np.float64]:
    """The threshold for `x < limit`."""
    exact = np.asarray(limit, np.float64)
    with np.errstate(over="ignore"):
        return np.where(exact == -np.inf, np.nan, np.nextafter(exact, -np.inf))


def below(limit: ArrayLike) -> NDArray[np.float32]:
    """The same for an x in float32."""
    return at_most(double_below(limit))


def rounded_at_most(limit: ArrayLike) -> NDArray[np.float64]:
    """The threshold for `float32(x) <= limit`: the last double that rounds to a float32 that passes."""
    last = at_most(limit)
    with np.errstate(over="ignore"):
        neighbours = np.array([last, np.nextafter(last, np.float32(np.inf))], np.float64)
        middle = neighbours.clip(-(2.0**128), 2.0**128).mean(axis=0)  # Infinity stands there when rounding.
        return np.where(
            last == np.inf, np.inf, np.where(middle.astype(np.float32) == last, middle, double_below(middle))
        )


@dataclass(frozen=True)
class Forest:
    arrays: dict[str, NDArray[Any]]
    """As docs/reference/weights-format.md describes them."""
    features_needed: int
    widest_place: str
    """A node that uses the last of those features."""

    @property
    def base(self) -> NDArray[Any]:
        return self.arrays["base"]

    @property
    def compares_doubles(self) -> bool:
        return self.arrays["double_thresholds"].size > 0


def make_forest(
    trees: Sequence[Tree], base: ArrayLike, precision: type[np.float32 | np.float64], *, compares_doubles: bool = False
) -> Forest:
    """Each output starts at its `base`, and the trees add to it in order, in this precision.

    Unless the trainer `compares_doubles`, it rounds its input to float32 first.
    """
    start = np.asarray(base, precision).ravel()
    nodes = _Nodes(trees, start.size)
    reached = nodes.walk()
    splits, leaves = reached[~nodes.is_leaf[reached]], reached[nodes.is_leaf[reached]]
    reference = np.zeros(nodes.is_leaf.size, np.int32)
    reference[splits], reference[leaves] = np.arange(splits.size), ~np.arange(leaves.size)

    intervals = {node: np.asarray(rows, np.float64).reshape(-1, 2) for node, rows in nodes.special("intervals").items()}
    # No interval at all would read as a split on a threshold, so one that holds nothing stands for the empty set.
    sets = [np.sort(intervals[node], axis=0) if len(intervals[node]) else [(1, 0)] for node in sorted(intervals)]
    set_of = dict(zip(sorted(intervals), sets, strict=True))
    terms = nodes.special("terms")
    interval_starts, interval_rows = _ragged(splits, set_of)
    term_starts, term_rows = _ragged(np.concatenate([splits, leaves]), terms)

    features = nodes.feature.copy()
    features[list(terms)] = 0
    highest = np.where(nodes.is_leaf, -1, features)
    for node, pairs in terms.items():
        if any(feature < CONSTANT for feature, _ in pairs):
            raise nodes.error(node, "it uses a negative feature index")
        highest[node] = max((feature for feature, _ in pairs), default=-1)
    for node in splits[features[splits] < 0][:1]:
        raise nodes.error(node, f"it uses feature {features[node]}")
    widest = reached[np.argmax(highest[reached])] if reached.size else None
    thresholds = nodes.column("threshold", np.float64)[splits]
    ends = np.array(interval_rows, np.float64).reshape(-1, 2)

    arrays = {
        "base": start,
        "roots": reference[nodes.starts[:-1]],
        "tree_outputs": np.array([tree.output for tree in trees], np.int32),
        "features": features[splits].astype(np.int32),
        "thresholds": at_most(thresholds),
        "missing_left": nodes.column("missing_left", np.bool_)[splits].astype(np.uint8),
        "children": reference[nodes.children[splits]],
        "leaves": nodes.values[leaves].astype(precision),
        "interval_starts": interval_starts,
        "intervals": np.stack([-at_most(-ends[:, 0]), at_most(ends[:, 1])], axis=1),
        "double_thresholds": thresholds if compares_doubles else thresholds[:0],
        "double_intervals": ends if compares_doubles else ends[:0],
        "term_starts": term_starts,
        "term_features": np.array([feature for feature, _ in term_rows], np.int64).astype(np.int32),
        "term_weights": np.array([weight for _, weight in term_rows], np.float64),
    }
    return Forest(arrays, 0, "") if widest is None else Forest(arrays, int(highest[widest]) + 1, nodes.place(widest))


def _ragged(nodes: NDArray[Any], rows_of: Mapping[int, Any]) -> tuple[NDArray[np.int32], list[Any]]:
    """Where each node's rows start, and all the rows. A forest that has none stores no starts either."""
    if not rows_of:
        return np.zeros(0, np.int32), []
    groups = [rows_of.get(node, ()) for node in nodes.tolist()]
    return np.cumsum([0, *map(len, groups)], dtype=np.int32), [row for group in groups for row in group]


class _Nodes:
    """The nodes of all the trees, end to end."""

    def __init__(self, trees: Sequence[Tree], outputs: int) -> None:
        self._trees = trees
        counts = [np.size(tree.left) for tree in trees]
        values = [np.asarray(tree.value, np.float64) for tree in trees]
        width = max((value.shape[1] for value in values if value.ndim == 2), default=1)
        for number, (tree, count, value) in enumerate(zip(trees, counts, values, strict=True)):
            columns = (tree.right, tree.feature, tree.threshold, tree.missing_left)
            if count == 0 or value.size != count * width or any(np.size(column) != count for column in columns):
                raise self._tree_error(number, "it has no nodes, or its arrays differ in length")
            if not 0 <= tree.output <= outputs - width:
                raise self._tree_error(number, f"it adds to output {tree.output}, but the model has {outputs}")
            if any(not 0 <= node < count for node in (*tree.intervals, *tree.terms)):
                raise self._tree_error(number, "it describes a node that it does not have")
        self.starts = np.cumsum([0, *counts])
        self.tree_of = np.repeat(np.arange(len(trees)), counts)
        self.values = np.concatenate([np.zeros((0, width)), *(value.reshape(-1, width) for value in values)])
        self.feature = self.column("feature", np.int64)
        self._local = np.stack([self.column("left", np.int64), self.column("right", np.int64)], axis=1)
        self.is_leaf: NDArray[np.bool_] = np.asarray((self._local == LEAF).all(axis=1))
        self.children = self._local + self.starts[self.tree_of, None]

    def column(self, name: str, dtype: type) -> NDArray[Any]:
        parts: list[NDArray[Any]] = [np.asarray(getattr(tree, name), dtype).ravel() for tree in self._trees]
        return np.concatenate([np.zeros(0, dtype), *parts])

    def special(self, name: str) -> dict[int, Any]:
        trees = zip(self._trees, self.starts.tolist(), strict=False)
        return {start + node: entry for tree, start in trees for node, entry in getattr(tree, name).items()}

    def walk(self) -> NDArray[Any]:
        """The nodes that the roots lead to: tree by tree, and in each, parents before children."""
        sizes = np.diff(self.starts)
        visits = np.zeros(self.is_leaf.size, np.int64)
        levels = [self.starts[:-1]]
        visits[levels[0]] = 1
        while (parents := levels[-1][~self.is_leaf[levels[-1]]]).size:
            local = self._local[parents]
            for row, side in np.argwhere((local < 0) | (local >= sizes[self.tree_of[parents], None]))[:1]:
                raise self.error(parents[row], f"its {('left', 'right')[side]} child is out of range")
            children = self.children[parents].ravel()
            np.add.at(visits, children, 1)
            for index in np.flatnonzero(visits[children] > 1)[-1:]:
                raise self.error(parents[index // 2], "one of its children has another parent or makes a cycle")
            levels.append(children)
        reached: NDArray[Any] = np.concatenate(levels)
        return reached[np.argsort(self.tree_of[reached], kind="stable")]

    def place(self, node: Any) -> str:
        number = int(self.tree_of[node])
        return f"{self._tree_name(number)}, {self._trees[number].node_name(int(node - self.starts[number]))}"

    def error(self, node: Any, cause: str) -> ModelError:
        return ModelError(f"{self.place(node)}: {cause}. Save the model again.")

    def _tree_name(self, number: int) -> str:
        return self._trees[number].name or f"tree {number}"

    def _tree_error(self, number: int, cause: str) -> ModelError:
        return ModelError(f"{self._tree_name(number)}: {cause}. Save the model again.")
