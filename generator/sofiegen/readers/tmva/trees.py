"""Turns a <BinaryTree> into a Tree."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.forest import CONSTANT, LEAF, Tree, below
from sofiegen.readers.tmva.document import Element, damaged
from sofiegen.readers.tmva.nodes import NO_CHILD

LeafValue: TypeAlias = Literal["res", "nType", "purity"]


def read_tree(element: Element, number: int, variables: int, leaf: LeafValue, weight: float, output: int) -> Tree:
    nodes = element.nodes
    if nodes is None or not nodes.lines:
        raise damaged(f"tree {number}: it has no nodes")

    def fault(node: int, cause: str) -> ModelError:
        return damaged(f"tree {number}, {nodes.name(node)}: {cause}")

    def refuse(wrong: NDArray[Any], cause: str) -> None:
        if wrong.any():
            raise fault(int(wrong.argmax()), cause)

    if nodes.fault:
        raise fault(*nodes.fault)
    column = nodes.columns()
    left, right = np.array(nodes.children["l"]), np.array(nodes.children["r"])
    feature, cut, sense = column["IVar"], column["Cut"].astype(np.float32), column["cType"]
    refuse(np.isnan(column["nType"]), "it has no nType")
    # TMVA stops at any nType but 0, children or not. Converters also mark a leaf by giving it no variable.
    is_split = (column["nType"] == 0) & ((left != NO_CHILD) | (right != NO_CHILD) | (feature >= 0))
    refuse(is_split & (left == NO_CHILD), "its left child is missing")
    refuse(is_split & (right == NO_CHILD), "its right child is missing")
    refuse(is_split & np.isnan(cut), "its Cut is missing or NaN")
    refuse(is_split & (sense != 0) & (sense != 1), "its cType is neither 0 nor 1")

    terms = {}
    is_plain = is_split.copy()
    for node, coefficients in nodes.fisher.items():
        if not is_split[node]:
            continue
        if len(coefficients) != variables + 1:
            raise fault(node, f"it has {len(coefficients)} Fisher coefficients for {variables} variables")
        terms[node] = [(CONSTANT, coefficients[-1]), *enumerate(coefficients[:-1]), (CONSTANT, -float(cut[node]))]
        is_plain[node] = False
    for node in np.flatnonzero(is_plain & ~((feature >= 0) & (feature < variables) & (feature % 1 == 0)))[:1].tolist():
        raise fault(node, f"it uses variable {feature[node]:g}, but there are only {variables}")

    value = _leaf_values(column, leaf)
    refuse(~is_split & np.isnan(value), f"its {leaf} is missing or NaN")
    # The cut is `x >= Cut`. What fails it, as NaN does, goes left, unless cType is 0.
    failing, passing = np.where(sense == 0, right, left), np.where(sense == 0, left, right)
    return Tree(
        left=np.where(is_split, failing, LEAF),
        right=np.where(is_split, passing, LEAF),
        feature=np.where(is_plain, feature, 0).astype(np.int64),
        threshold=below(cut),
        missing_left=np.ones(is_split.size, np.bool_),
        value=np.where(is_split, 0, value.astype(np.float64) * weight),
        output=output,
        terms=terms,
        node_name=nodes.name,
    )


def _leaf_values(column: dict[str, NDArray[np.float64]], leaf: LeafValue) -> NDArray[np.float32]:
    value = column[leaf].astype(np.float32)
    if leaf != "purity":
        return value
    # Older files give the weights of signal and background in its place.
    signal, background = column["nS"].astype(np.float32), column["nB"].astype(np.float32)
    return np.where(np.isnan(value), signal / (signal + background), value)
