"""LightGBM's text format, and its fitted models."""

import importlib
from typing import Any

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.limits import MOST_OUTPUTS
from sofiegen.options import Rounds
from sofiegen.readers.boosting import choose_rounds, is_a, not_fitted, recoding_notes
from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import make_forest
from sofiegen.readers.lightgbm.objectives import prediction
from sofiegen.readers.lightgbm.text import parse
from sofiegen.readers.lightgbm.trees import read_tree
from sofiegen.readers.network import Network
from sofiegen.readers.signs import is_json

_USED = {"version", "num_class", "num_tree_per_iteration", "max_feature_idx", "objective", "average_output"}
_DESCRIPTIVE = {"tree", "feature_names", "feature_infos", "tree_sizes", "label_index", "monotone_constraints"}
_NEWEST_MAJOR_VERSION = 4


def read(content: bytes, rounds: Rounds) -> Network:
    if is_json(content):
        raise ModelError(
            "this is LightGBM's JSON dump, which LightGBM itself cannot load. "
            'Save the model with save_model("model.txt").'
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelError(f"byte {error.start} is not UTF-8 text. Copy or save the model again.") from None
    return _to_network(text, rounds, best=None)


def from_fitted(model: Any, rounds: Rounds) -> Network:
    release = importlib.import_module("lightgbm").__version__
    if int(release.partition(".")[0]) > _NEWEST_MAJOR_VERSION:
        raise ModelError(
            f"it is from LightGBM {release}, whose major version is unknown. "
            f"Update sofiegen, or train with LightGBM {_NEWEST_MAJOR_VERSION}."
        )
    if is_a(model, "LGBMModel"):
        if not model.__sklearn_is_fitted__():
            raise not_fitted()
        if model.get_params().get("pred_early_stop"):
            raise ModelError("with pred_early_stop its predictions are approximate. Give its booster_ instead.")
        model = model.booster_
    if not is_a(model, "Booster"):
        raise ModelError("this is not a model. Give one Booster, or an estimator such as LGBMClassifier.")
    if model.num_trees() == 0:
        raise not_fitted()
    best = model.best_iteration if model.best_iteration > 0 else None
    return _to_network(model.model_to_string(num_iteration=-1), rounds, best)


def _to_network(text: str, rounds: Rounds, best: int | None) -> Network:
    header, sections, category_lists = parse(text)
    header.only(_USED | _DESCRIPTIVE)
    for flag in ("tree", "average_output"):
        if header.values.get(flag):
            raise header.error(f"{flag} has a value, but takes none")
    features = header.count("max_feature_idx") + 1
    outputs = header.count("num_class", least=1, most=MOST_OUTPUTS)
    if header.count("num_tree_per_iteration", outputs) != outputs:
        raise header.error("num_tree_per_iteration differs from num_class")
    if len(sections) % outputs:
        raise header.error(f"its {len(sections)} trees do not make whole rounds of {outputs}")
    used, notes = choose_rounds(rounds, len(sections) // outputs, best)

    # A random forest predicts from the mean of its rounds, yet its raw score is their sum.
    is_averaged = "average_output" in header
    with np.errstate(all="ignore"):
        trees = [
            read_tree(section, number % outputs, divisor=used if is_averaged else 1)
            for number, section in enumerate(sections[: used * outputs])
        ]
    builder = Builder()
    score = builder.forest("x", make_forest(trees, np.zeros(outputs), np.float64, compares_doubles=True))
    margin = builder.node("Mul", score, builder.weight("rounds", used), name="raw_score") if is_averaged else score
    y = prediction(builder, header, outputs, score)
    names = [name for name in header.text("feature_names").split(" ") if name]
    if len(names) != features:
        raise header.error(f"it has {features} features and {len(names)} names")
    return builder.network(
        features, y, margin, names, notes + recoding_notes(category_lists), "LightGBM", category_lists
    )
