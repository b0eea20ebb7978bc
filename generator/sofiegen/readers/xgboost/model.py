"""What XGBoost's document means: its booster, its rounds, and the numbers around them."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.limits import MOST_OUTPUTS
from sofiegen.options import Rounds
from sofiegen.readers.boosting import Fields, choose_rounds, quoted, recoding_notes
from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import Tree, make_forest
from sofiegen.readers.network import Network
from sofiegen.readers.xgboost.categories import category_lists
from sofiegen.readers.xgboost.objectives import Link, Version, base_margin, link_of, prediction
from sofiegen.readers.xgboost.trees import read_tree

_LEARNER = {"learner_model_param", "objective", "gradient_booster", "attributes", "feature_names", "feature_types"}
_PARAMETERS = {"base_score", "num_feature", "num_class", "num_target", "boost_from_average"}
_FOREST = {"gbtree_model_param", "trees", "tree_info", "iteration_indptr", "cats", "weight_drop"}
_NEWEST_MAJOR_VERSION = 3


def to_network(document: Any, rounds: Rounds, missing: float | None) -> Network:
    """`missing` is what a fitted model takes for a missing value. For a file it is None."""
    top = Fields(document, "the model")
    if "Model" in top:  # A checkpoint holds the model beside its training configuration.
        top = top.only({"Model", "Config"}).section("Model")
    version = _version(top)
    learner = top.only({"learner", "version"}).section("learner")
    if "learner_train_param" in learner:
        raise ModelError('this is XGBoost\'s configuration, which has no trees. Use save_model("model.json").')
    learner.only(_LEARNER)
    parameters = learner.section("learner_model_param").only(_PARAMETERS)
    features = parameters.count("num_feature", least=1)
    outputs = _outputs(parameters)
    link = link_of(learner.section("objective"), outputs, version)
    base = _base(parameters, outputs, link, version)
    attributes = learner.section("attributes")

    booster, forest, notes = learner.section("gradient_booster"), None, list[str]()
    if booster.text("name") != "gblinear":
        trees, notes = _trees(booster, outputs, attributes, rounds, version)
        forest = make_forest(trees, base, np.float32)
    elif isinstance(rounds, int):
        raise ModelError("a gblinear model keeps only its last round. Leave out --rounds.")
    categories = category_lists(booster)
    notes += recoding_notes(categories)
    of_file = stored_missing(attributes.values.get("scikit_learn")) if missing is None else math.nan
    if not math.isnan(of_file):
        notes.append(f"it was trained with missing={of_file:g}, so that value counts as missing, as NaN does.")

    def network(link: Link, of_file: float) -> Network:
        builder, x = Builder(), "x"
        if missing is not None and not math.isnan(missing):
            x = builder.node("IfEqual", x, builder.weight("missing", missing), math.nan, x, name="present")
        elif not math.isnan(of_file):  # Not a weight, which a weights file of format 1 would lack.
            x = builder.node("IfEqual", x, of_file, math.nan, x, name="present")
        margin = _linear(builder, x, booster, features, base) if forest is None else builder.forest(x, forest)
        y = prediction(builder, link, margin, outputs)
        return builder.network(features, y, margin, _feature_names(learner), notes, "XGBoost", categories)

    unsorted = Link.IDENTITY if link is Link.SORTED else link
    return replace(network(link, of_file), format_1_nodes=network(unsorted, math.nan).nodes)


def _version(top: Fields) -> Version:
    """Of the XGBoost that wrote the file, which decides what some of the fields mean."""
    version: Version = tuple(top.integers("version", 3).tolist())
    if not 0 <= version[0] <= _NEWEST_MAJOR_VERSION:
        raise ModelError(
            f"it is from XGBoost {'.'.join(map(str, version))}, whose major version is unknown. "
            f"Update sofiegen, or train with XGBoost {_NEWEST_MAJOR_VERSION}."
        )
    return version


def _outputs(parameters: Fields) -> int:
    classes, targets = (max(parameters.count(key, 1, most=MOST_OUTPUTS), 1) for key in ("num_class", "num_target"))
    if classes > 1 and targets > 1:
        raise parameters.error("it has both several classes and several targets")
    return classes * targets


def _base(parameters: Fields, outputs: int, link: Link, version: Version) -> NDArray[np.float32]:
    """Where the margin of each output starts."""
    text = parameters.text("base_score")  # One number or, since 3.1, a list with one for each output.
    scores = Fields({"base_score": text.strip("[]").replace(",", " ")}, parameters.place).floats("base_score")
    if scores.size not in (1, outputs):
        raise parameters.error(f"it has {scores.size} base scores for {outputs} outputs")
    margins = base_margin(link, np.broadcast_to(scores, outputs), version)
    if np.isnan(margins).any():
        raise parameters.error(f"its objective cannot start from the base_score {quoted(text)}")
    return margins.copy()


def _feature_names(learner: Fields) -> list[str]:
    names = learner.items("feature_names") if "feature_names" in learner else []
    if not all(isinstance(name, str) for name in names):
        raise learner.error("feature_names is not a list of names")
    # JSON can spell half of a surrogate pair, which no file can hold.
    return [name.encode(errors="replace").decode() for name in names]


def _linear(builder: Builder, x: str, booster: Fields, features: int, base: NDArray[np.float32]) -> str:
    model = booster.only({"name", "model"}).section("model").only({"weights", "boosted_rounds"})
    weights = model.floats("weights", (features + 1) * base.size).reshape(features + 1, base.size)
    known = builder.node("IfEqual", x, x, x, 0, name="known")  # A missing value adds nothing.
    # Unlike trees, this booster starts every output at the first base score.
    slopes, bias = builder.weight("slopes", weights[:-1]), builder.weight("bias", weights[-1] + base[0])
    return builder.node("Gemm", known, slopes, bias)


def _trees(
    booster: Fields, outputs: int, attributes: Fields, rounds: Rounds, version: Version
) -> tuple[list[Tree], list[str]]:
    """The trees of the chosen rounds, and notes."""
    name = booster.text("name")
    if name not in ("gbtree", "dart"):
        raise ModelError(f"its booster {quoted(name)} is unknown. Update sofiegen, or train with gbtree.")
    plain = booster.only({"name", "gbtree", "weight_drop"}).section("gbtree") if name == "dart" else booster
    model = plain.only({"name", "model"}).section("model").only(_FOREST)
    parameters = model.section("gbtree_model_param").only({"num_trees", "num_parallel_tree", "size_leaf_vector"})
    parameters.count("size_leaf_vector", 0, most=1)  # Vector leaves give their size in each tree.
    count, entries = parameters.count("num_trees"), model.items("trees")
    if len(entries) != count:
        fault = "is missing" if len(entries) < count else "is one too many"
        number = min(len(entries), count)
        raise model.error(f"tree {number} {fault}: the header says {count} trees, but there are {len(entries)}")
    groups = model.integers("tree_info", count).tolist()
    if name == "dart":
        weights = booster.floats("weight_drop", count)
    else:  # Since 3.3, DART is a gbtree whose trees have weights.
        weights = model.floats("weight_drop", count) if "weight_drop" in model else np.ones(count, np.float32)

    by_id = {Fields(entry, f"tree {number}").count("id"): entry for number, entry in enumerate(entries)}
    trees = []
    for number in range(count):
        if number not in by_id:
            raise model.error(f"tree {number} is missing: no tree has that id")
        tree = Fields(by_id[number], f"tree {number}")
        trees.append(read_tree(tree, groups[number], outputs, weights[number], version))

    starts = _round_starts(model, trees, outputs, attributes)
    best = attributes.count("best_iteration") + 1 if "best_iteration" in attributes and rounds is None else None
    used, notes = choose_rounds(rounds, len(starts) - 1, best)
    return trees[: starts[used]], notes


def _round_starts(model: Fields, trees: list[Tree], outputs: int, attributes: Fields) -> list[int]:
    """The first tree of each round, then the number of trees."""
    if "iteration_indptr" in model:
        starts: list[int] = model.integers("iteration_indptr").tolist()
        if starts[:1] != [0] or starts[-1] != len(trees) or starts != sorted(starts):
            raise model.error(f"iteration_indptr does not divide its {len(trees)} trees into rounds")
        return starts
    parameters = model.section("gbtree_model_param")
    if "num_parallel_tree" in parameters:
        parallel = parameters.count("num_parallel_tree", least=1)
    # Before 1.6 it was not stored, but it may have left traces.
    elif outputs > 1:
        parallel = max(next((number for number, tree in enumerate(trees) if tree.output != 0), 1), 1)
    elif "best_ntree_limit" in attributes and "best_iteration" in attributes:
        parallel = max(attributes.count("best_ntree_limit") // (attributes.count("best_iteration") + 1), 1)
    else:
        parallel = 1
    if len(trees) % (parallel * outputs):
        raise model.error(f"its {len(trees)} trees do not make whole rounds of {parallel * outputs}")
    return list(range(0, len(trees) + 1, parallel * outputs))


def stored_missing(settings: Any) -> float:
    """Before 2.0 an estimator saved its settings, as JSON in the attribute `scikit_learn`."""
    try:
        return float(np.float32(float(json.loads(settings)["missing"])))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return math.nan
