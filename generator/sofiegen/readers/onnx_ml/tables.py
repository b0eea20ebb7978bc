"""Reads the two ways in which ONNX lists the nodes of an ensemble into one table."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.onnx_ml.attributes import Attributes, check_lengths, malformed

NOWHERE = -1
"""The row of a node that does not exist."""


class Mode(IntEnum):
    """The branches are numbered as TreeEnsemble numbers them."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


@dataclass(frozen=True)
class Votes:
    """Each adds a weight to a target when an event ends at the leaf in some row."""

    row: NDArray[Any]
    target: NDArray[Any]
    weight: NDArray[Any]


@dataclass(frozen=True)
class Table:
    """A row for each node of each tree. Nodes refer to each other by row."""

    mode: NDArray[Any]
    feature: NDArray[Any]
    value: NDArray[Any]
    children: NDArray[Any]
    """For each row, where to go if its test is true, and if it is false."""
    missing_is_true: NDArray[Any]
    members: dict[int, NDArray[Any]]
    votes: Votes
    roots: NDArray[Any]
    tree_ids: NDArray[Any]
    node_name: Callable[[int], str]


def read_by_ids(attributes: Attributes, prefix: str) -> Table:
    """The older operators, whose nodes have a tree id and a node id. `prefix` starts the names of the votes' lists."""
    attributes.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
    names = ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")
    lists = {f"nodes_{name}": attributes.integers(f"nodes_{name}") for name in names}
    trees, ids, features, if_true, if_false = lists.values()
    values, missing = attributes.floats_or_tensor("nodes_values"), _missing_is_true(attributes, trees.size)
    known = {mode.name.encode(): mode.value for mode in Mode if mode != Mode.BRANCH_MEMBER}
    modes = np.array([known.get(name, -1) for name in attributes.strings("nodes_modes")], np.int64)
    check_lengths(**lists, nodes_values=values, nodes_modes=modes, nodes_missing_value_tracks_true=missing)
    if not trees.size:
        raise malformed("it has no trees")
    for row in np.flatnonzero(modes < 0)[:1]:
        raise malformed(f"tree {trees[row]}, node {ids[row]}: its mode is unknown")

    find = _row_finder(trees, ids)
    for row in np.flatnonzero(find(trees, ids) != np.arange(ids.size))[:1]:
        raise malformed(f"tree {trees[row]}, node {ids[row]}: it is listed twice")

    lists = {f"{prefix}_{name}": attributes.integers(f"{prefix}_{name}") for name in ("treeids", "nodeids", "ids")}
    weights = attributes.floats_or_tensor(f"{prefix}_weights")
    check_lengths(**lists, **{f"{prefix}_weights": weights})
    vote_trees, vote_ids, targets = lists.values()
    votes = Votes(find(vote_trees, vote_ids), targets, weights)
    for vote in np.flatnonzero(votes.row == NOWHERE)[:1]:
        raise malformed(f"tree {vote_trees[vote]}, node {vote_ids[vote]}: it has a weight, but does not exist")

    # A tree's root is the first of its nodes, whatever its id.
    roots = np.sort(np.unique(trees, return_index=True)[1])
    children = np.stack([find(trees, if_true), find(trees, if_false)], axis=1)
    return Table(modes, features, values, children, missing, {}, votes, roots, trees[roots], lambda r: f"node {ids[r]}")


def _row_finder(trees: NDArray[Any], ids: NDArray[Any]) -> Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]:
    """Ids may be any integers, so a node's key is made of their ranks."""
    distinct_trees, distinct_ids = np.unique(trees), np.unique(ids)

    def key(tree: NDArray[Any], node: NDArray[Any]) -> NDArray[Any]:
        return np.searchsorted(distinct_trees, tree) * distinct_ids.size + np.searchsorted(distinct_ids, node)

    keys, row_of_key = np.unique(key(trees, ids), return_index=True)

    def find(tree: NDArray[Any], node: NDArray[Any]) -> NDArray[Any]:
        rows = row_of_key.take(np.searchsorted(keys, key(tree, node)), mode="clip")
        return np.where((trees[rows] == tree) & (ids[rows] == node), rows, NOWHERE)

    return find


def read_by_position(attributes: Attributes) -> Table:
    """TreeEnsemble, which lists branches and leaves apart. In the table, the leaves follow the branches."""
    attributes.ignore("nodes_hitrates")
    names = ("featureids", "truenodeids", "falsenodeids", "trueleafs", "falseleafs")
    lists = {f"nodes_{name}": attributes.integers(f"nodes_{name}") for name in names}
    features, if_true, if_false, true_is_leaf, false_is_leaf = lists.values()
    modes, values = attributes.tensor("nodes_modes", "u"), attributes.tensor("nodes_splits")
    missing = _missing_is_true(attributes, features.size)
    check_lengths(**lists, nodes_splits=values, nodes_modes=modes, nodes_missing_value_tracks_true=missing)
    targets, weights = attributes.integers("leaf_targetids"), attributes.tensor("leaf_weights")
    check_lengths(leaf_targetids=targets, leaf_weights=weights)
    branches, leaves, roots = features.size, targets.size, attributes.integers("tree_roots")
    if not roots.size:
        raise malformed("it has no trees")
    for tree in np.flatnonzero((roots < 0) | (roots >= branches))[:1]:
        raise malformed(f"tree {tree}, node {roots[tree]}: it is a root, but does not exist")
    for row in np.flatnonzero(modes > Mode.BRANCH_MEMBER)[:1]:
        raise malformed(f"node {row}: its mode is unknown")

    ids, is_leaf = np.stack([if_true, if_false], axis=1), np.stack([true_is_leaf, false_is_leaf], axis=1) != 0
    exists = (ids >= 0) & (ids < np.where(is_leaf, leaves, branches))
    children = np.where(exists, ids + branches * is_leaf, NOWHERE)
    return Table(
        mode=np.pad(modes.astype(np.int64), (0, leaves), constant_values=Mode.LEAF),
        feature=np.pad(features, (0, leaves)),
        value=np.pad(values, (0, leaves)),
        children=np.pad(children, ((0, leaves), (0, 0))),
        missing_is_true=np.pad(missing, (0, leaves)),
        members=_members(attributes.tensor("membership_values"), np.flatnonzero(modes == Mode.BRANCH_MEMBER)),
        votes=Votes(branches + np.arange(leaves), targets, weights),
        roots=roots,
        tree_ids=np.arange(roots.size),
        node_name=lambda row: f"node {row}" if row < branches else f"leaf {row - branches}",
    )


def _members(values: NDArray[Any], rows: NDArray[Any]) -> dict[int, NDArray[Any]]:
    """A NaN ends each set, though the last may go without."""
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    count = len(sets) - (sets[-1].size == 0)
    if count != rows.size:
        raise malformed(f"it has {rows.size} BRANCH_MEMBER nodes, but {count} sets in membership_values")
    return dict(zip(rows.tolist(), sets, strict=False))


def _missing_is_true(attributes: Attributes, count: int) -> NDArray[Any]:
    flags = attributes.integers("nodes_missing_value_tracks_true")
    return flags.astype(bool) if flags.size else np.zeros(count, bool)
