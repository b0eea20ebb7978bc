"""How each boost type makes one answer of its trees."""

import sys

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import LEAF, Tree, at_most, below, make_forest
from sofiegen.readers.tmva.document import Element, damaged
from sofiegen.readers.tmva.method import Method, Task
from sofiegen.readers.tmva.trees import LeafValue, read_tree

_MEANS = ("AdaBoost", "RealAdaBoost", "AdaCost", "Bagging", "RegBoost")
_BOOST_TYPES = {
    Task.CLASSIFICATION: ("Grad", *_MEANS),
    Task.REGRESSION: ("Grad", "AdaBoostR2", *_MEANS),
    Task.MULTICLASS: ("Grad",),
}


def add_bdt(builder: Builder, method: Method, x: str) -> tuple[str, str]:
    """The answer and the margin."""
    boost = method.choice("BoostType", _BOOST_TYPES[method.task], "AdaBoost")
    if boost != "Grad" and not method.flag("UseWeightedTrees", True):
        raise ModelError(
            "it was trained with UseWeightedTrees=False, which today's TMVA ignores. "
            "Set that option to True in the file, and every boostWeight to 1 for the trainer's own answers."
        )
    if method.task is Task.REGRESSION and method.outputs != 1:
        raise damaged(f"it has {method.outputs} targets, but a BDT has one")
    section = method.element.one("Weights")
    elements = _tree_elements(section)
    count, leaf = len(elements), _leaf_value(method, section, boost)
    weights = np.array([tree.number("boostWeight") for tree in elements], np.float32).astype(np.float64)

    outputs = count if boost == "AdaBoostR2" else method.outputs
    if count % outputs:
        raise damaged(f"its {count} trees do not divide among its {outputs} classes")
    factors = _shares(weights) if boost in _MEANS else np.ones(count)
    trees = [
        read_tree(element, number, len(method.variables), leaf, factors[number], number % outputs)
        for number, element in enumerate(elements)
    ]
    base = weights[0] if boost == "Grad" and method.task is Task.REGRESSION else 0
    margin = builder.forest(x, make_forest(trees, np.full(outputs, base), np.float64))

    if boost == "AdaBoostR2":
        if not 0 < weights.sum() < np.inf:
            raise damaged("its boost weights do not add up to a positive number")
        votes = builder.weight("boost_weights", weights, np.float64)
        margin = builder.node("WeightedMedian", margin, votes, smoothed=1, name="median")
    if method.task is Task.REGRESSION:
        return margin, margin
    if method.task is Task.MULTICLASS:
        return builder.node("Softmax", margin), margin
    # TMVA writes tanh as 2 / (1 + exp(-2 sum)) - 1.
    y = builder.node("Tanh", margin) if boost == "Grad" else margin
    if method.flag("DoPreselection", False):
        cuts = make_forest([_preselection(section, len(method.variables))], [0], np.float64)
        verdict = builder.forest(x, cuts, "preselection")
        y = builder.node("IfEqual", verdict, 0, y, verdict, name="preselected")
    return y, margin


def _tree_elements(section: Element) -> list[Element]:
    elements, declared = section.all("BinaryTree"), section.integer("NTrees")
    if len(elements) < declared:
        numbers = [tree.attributes.get("itree", str(number)) for number, tree in enumerate(elements)]
        absent = next((number for number, own in enumerate(numbers) if own != str(number)), len(elements))
        raise damaged(f"tree {absent} is missing: NTrees is {declared}, but the file holds {len(elements)}")
    if not elements:
        raise damaged("it has no trees")
    # TMVA uses every tree, even beyond NTrees.
    return elements


def _leaf_value(method: Method, section: Element, boost: str) -> LeafValue:
    kind = section.integer("TreeType" if "TreeType" in section.attributes else "AnalysisType")
    if kind not in (0, 1, 2):
        raise damaged(f"{section} has trees of the unknown type {kind}")
    takes_votes = method.task is Task.CLASSIFICATION and boost != "Grad"
    # TMVA 3 had no regression trees, although files converted from it say that they hold some.
    if kind == 1 and not (takes_votes and method.version[0] == 3):
        return "res"
    return "nType" if takes_votes and method.flag("UseYesNoLeaf", True) else "purity"


def _shares(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    whole = weights.sum()
    return weights / whole if whole > sys.float_info.epsilon else np.zeros_like(weights)


def _preselection(section: Element, variables: int) -> Tree:
    """A chain of cuts that gives -1 for background, 1 for signal and 0 for an event that the trees must judge."""
    cuts = []
    for variable in range(variables):
        for end in ("Low", "High"):
            for kind, verdict in (("Bkg", -1), ("Sig", 1)):
                name = f"Preselection{end}{kind}Var{variable}"
                if section.integer(name):
                    cuts.append((variable, end == "Low", section.number(f"{name}Value"), verdict))
    nodes: list[tuple[int, int, int, float, bool, int]] = []
    # The last cut that an event meets decides, so the chain starts from it.
    for variable, is_low, limit, verdict in reversed(cuts):
        if np.isnan(limit):
            continue
        hit, onward = len(nodes) + 1, len(nodes) + 2
        if is_low:
            nodes.append((hit, onward, variable, float(below(limit)), False, 0))
        else:
            nodes.append((onward, hit, variable, float(at_most(limit)), True, 0))
        nodes.append((LEAF, LEAF, 0, 0, False, verdict))
    nodes.append((LEAF, LEAF, 0, 0, False, 0))
    left, right, feature, threshold, missing_left, value = zip(*nodes, strict=True)
    return Tree(left, right, feature, threshold, missing_left, value, name="the preselection")
