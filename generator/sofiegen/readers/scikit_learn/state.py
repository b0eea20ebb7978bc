"""Refuses what a later scikit-learn may have added to a fitted model, since it might change the predictions."""

import importlib
import inspect
import re
from collections.abc import Iterable
from typing import Any

from sofiegen.errors import ModelError

_OLDEST_RELEASE = (1, 4)
"""Earlier ones keep counts, not fractions, in a classifier's leaves, and encode categories in another way."""
_NEWEST_MAJOR_VERSION = 1

# Each name is either used by the reader, or matters only in training.
_SETTINGS = """
    algorithm alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping estimator init
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter max_leaf_nodes
    max_samples min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    n_estimators n_iter_no_change n_jobs oob_score quantile random_state scoring splitter subsample tol
    validation_fraction verbose warm_start
"""
_FITTED = """
    classes_ do_early_stopping_ estimator_ estimator_errors_ estimator_weights_ estimators_ feature_names_in_ init_
    is_categorical_ max_features_ n_classes_ n_estimators_ n_features_in_ n_outputs_ n_trees_per_iteration_
    oob_decision_function_ oob_improvement_ oob_prediction_ oob_score_ oob_scores_ train_score_ tree_
    validation_score_
"""
_DECISION_TREE = """
    feature impurity left_cat_bitset left_child max_depth missing_go_to_left n_node_samples node_count nodes
    right_child split_kind threshold values weighted_n_node_samples
"""
_HISTOGRAM_TREE = """
    bin_threshold binned_left_cat_bitsets bitset_idx count depth feature_idx gain is_categorical is_leaf left
    missing_go_to_left nodes num_threshold raw_left_cat_bitsets right value
"""


def unknown(what: str, remedy: str = "fit the model with an earlier scikit-learn") -> ModelError:
    return ModelError(f"{what} is unknown, and might change the result. Update sofiegen, or {remedy}.")


def check_release() -> None:
    release = importlib.import_module("sklearn").__version__
    numbers = tuple(map(int, re.findall(r"\d+", release)[:2]))
    if numbers < _OLDEST_RELEASE:
        raise ModelError(f"scikit-learn {release} is too old. Use 1.4 or later, or export the model with skl2onnx.")
    if numbers[0] > _NEWEST_MAJOR_VERSION:
        raise unknown(f"the major version of scikit-learn {release}")


def check_state(model: Any, known: type) -> None:
    """`known` is the class of scikit-learn that the model is, or derives from."""
    for name, setting in inspect.signature(known).parameters.items():
        # A new setting's default keeps the old behaviour.
        if name not in _SETTINGS.split() and repr(getattr(model, name, setting.default)) != repr(setting.default):
            raise unknown(f"its setting {name}", "fit the model without it")
    if type(model) is known:  # A subclass may record what it likes.
        for name, value in vars(model).items():
            if re.fullmatch(r"[^_].*_", name) and name not in _FITTED.split() and value is not None:
                raise unknown(f"its fitted attribute {name}", "delete the attribute if you added it")


def check_decision_tree(tree: Any) -> None:
    state = tree.__getstate__()
    _check_fields([*state, *state["nodes"].dtype.names], _DECISION_TREE)


def check_histogram_tree(predictor: Any) -> None:
    _check_fields([*vars(predictor), *predictor.nodes.dtype.names], _HISTOGRAM_TREE)


def _check_fields(names: Iterable[str], known: str) -> None:
    for name in sorted(set(names).difference(known.split())):
        raise unknown(f"the field {name} of its trees")
