"""Reads fitted scikit-learn trees and ensembles. docs/formats/scikit-learn.md says what their outputs mean."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sofiegen.errors import ModelError, located
from sofiegen.readers.builder import Builder
from sofiegen.readers.forest import Tree, make_forest
from sofiegen.readers.network import Network
from sofiegen.readers.scikit_learn.state import check_release, check_state
from sofiegen.readers.scikit_learn.trees import categories_of, check_numbers, decision_tree, histogram_tree

_PREDICTS = re.compile(r"^(?!set_).*(predict|decision|proba|_X)")
"""Matches the methods through which a prediction passes. Each class has its own set_predict_request."""


def from_fitted(model: Any) -> Network:
    check_release()
    kind = _kind_of(model)
    if kind is None:
        raise ModelError(
            "of scikit-learn's models, only trees, forests, gradient boosting and AdaBoost are read directly. "
            "Export this one with skl2onnx."
        )
    if not any(np.size(getattr(model, name, ())) for name in ("tree_", "estimators_", "_predictors")):
        raise ModelError("it is not fitted. Call its fit method first.")
    if hasattr(model, "classes_") and getattr(model, "n_outputs_", 1) != 1:
        raise ModelError("a classifier with several outputs is not supported. Fit one for each output.")
    builder = Builder()
    y, margin = _READERS[kind](model, builder)
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    network = builder.network(int(model.n_features_in_), y, margin, names, trainer="scikit-learn")
    # The classes 0 and 1 are the same as integers, floats and flags.
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    return replace(network, labels=tuple(x if isinstance(x, str) else str(float(x)) for x in classes))


def _kind_of(model: Any) -> str | None:
    """The name of the supported class that it is, or derives from without changing how it predicts."""
    for known in type(model).__mro__:
        if known.__name__ in _READERS and known.__module__.startswith("sklearn."):
            for name in filter(_PREDICTS.search, dir(known)):
                if inspect.getattr_static(model, name) is not inspect.getattr_static(known, name):
                    raise ModelError(
                        f"it overrides {name}, so its trees may not be what it predicts. Give a plain {known.__name__}."
                    )
            check_state(model, known)
            return known.__name__
    return None


def _sums(builder: Builder, trees: list[Tree], base: ArrayLike) -> str:
    """These trees round their input to float32, but they look a category up before that."""
    has_categories = any(tree.intervals for tree in trees)
    return builder.forest("x", make_forest(trees, base, np.float64, compares_doubles=has_categories))


def _values(estimator: Any) -> NDArray[Any]:
    """For each node, a classifier's probabilities or a regressor's outputs."""
    values: NDArray[Any] = estimator.tree_.value
    return values.reshape(len(values), -1)


def _members(model: Any, kind: str) -> list[Any]:
    members = list(np.ravel(model.estimators_) if isinstance(model.estimators_, np.ndarray) else model.estimators_)
    # One of each form is enough, and a forest may have thousands.
    for member in {(type(member), *vars(member)): member for member in members}.values():
        with located(f"its {type(member).__name__}"):
            if _kind_of(member) != kind:
                raise ModelError(f"the estimators must be single trees. Fit the model with a {kind}.")
    return members


def _mean_of_trees(model: Any, builder: Builder) -> tuple[str, str]:
    kind = "DecisionTreeClassifier" if hasattr(model, "classes_") else "DecisionTreeRegressor"
    members = [model] if hasattr(model, "tree_") else _members(model, kind)
    categories = categories_of(model)
    trees = [decision_tree(member, _values(member) / len(members), categories) for member in members]
    mean = _sums(builder, trees, np.zeros(_values(members[0]).shape[1]))
    return mean, mean


def _gradient_boosting(model: Any, builder: Builder) -> tuple[str, str]:
    if model.init not in (None, "zero"):
        raise ModelError("a custom init estimator is not supported. Fit the model with init=None or init='zero'.")
    # The default init estimators predict a constant.
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    trees = [
        decision_tree(member, model.learning_rate * _values(member), {}, number % base.size)
        for number, member in enumerate(_members(model, "DecisionTreeRegressor"))
    ]
    margin = _sums(builder, trees, base)
    return _inverse_link(model._loss, margin, builder), margin


def _histogram_boosting(model: Any, builder: Builder) -> tuple[str, str]:
    columns, categories = np.arange(model.n_features_in_), []
    if model.is_categorical_ is not None:
        # The trees see the categorical columns first, each as positions in its list of categories.
        columns = np.argsort(~model.is_categorical_, kind="stable")
        categories = model._preprocessor.named_transformers_["encoder"].categories_
        for column, values in zip(columns.tolist(), categories, strict=False):
            check_numbers(values, column)
    trees = [
        replace(histogram_tree(predictor, columns, categories), output=output)
        for iteration in model._predictors
        for output, predictor in enumerate(iteration)
    ]
    margin = builder.forest("x", make_forest(trees, model._baseline_prediction, np.float64, compares_doubles=True))
    return _inverse_link(model._loss, margin, builder), margin


def _inverse_link(loss: Any, margin: str, builder: Builder) -> str:
    link = type(loss.link)
    match link.__name__ if link.__module__.startswith("sklearn.") else None:
        case "IdentityLink":
            return margin
        case "LogLink":
            return builder.node("Exp", margin)
        case "LogitLink" if hasattr(loss, "predict_proba"):
            return _two_probabilities(margin, builder)
        case "HalfLogitLink" if hasattr(loss, "predict_proba"):
            return _two_probabilities(builder.node("Mul", margin, 2), builder)
        case "MultinomialLogit":
            return builder.node("Softmax", margin)
    raise ModelError(f"its loss has the link {link.__name__}, which is not supported. Fit it with a built-in loss.")


def _two_probabilities(log_odds: str, builder: Builder) -> str:
    return builder.node("Sigmoid", builder.node("Concat", builder.node("Neg", log_odds), log_odds, axis=1))


def _adaboost_classifier(model: Any, builder: Builder) -> tuple[str, str]:
    if getattr(model, "algorithm", None) == "SAMME.R":
        raise ModelError("the SAMME.R algorithm is not supported. Fit the model with algorithm='SAMME'.")
    classes = len(model.classes_)
    if classes < 2:
        raise ModelError("it has only one class. Fit it on two or more.")
    # Row c is what a vote for class c adds to the decision function.
    votes = np.array([[-2.0], [2.0]]) if classes == 2 else np.where(np.eye(classes), 1, -1 / (classes - 1))
    shares = model.estimator_weights_ / model.estimator_weights_.sum()
    trees = []
    for member, share in zip(_members(model, "DecisionTreeClassifier"), shares, strict=False):
        winners = np.searchsorted(model.classes_, member.classes_)[_values(member).argmax(axis=1)]
        trees.append(decision_tree(member, share * votes[winners], categories_of(member)))
    margin = _sums(builder, trees, np.zeros(votes.shape[1]))
    if classes == 2:
        return _two_probabilities(margin, builder), margin
    return builder.node("Softmax", builder.node("Div", margin, classes - 1)), margin


def _adaboost_regressor(model: Any, builder: Builder) -> tuple[str, str]:
    members = _members(model, "DecisionTreeRegressor")
    trees = [
        decision_tree(member, _values(member), categories_of(member), number) for number, member in enumerate(members)
    ]
    weights = builder.weight("tree_weights", model.estimator_weights_[: len(trees)], np.float64)
    median = builder.node("WeightedMedian", _sums(builder, trees, np.zeros(len(trees))), weights)
    return median, median


_READERS: dict[str, Callable[[Any, Builder], tuple[str, str]]] = {
    "AdaBoostClassifier": _adaboost_classifier,
    "AdaBoostRegressor": _adaboost_regressor,
    "DecisionTreeClassifier": _mean_of_trees,
    "DecisionTreeRegressor": _mean_of_trees,
    "ExtraTreesClassifier": _mean_of_trees,
    "ExtraTreesRegressor": _mean_of_trees,
    "GradientBoostingClassifier": _gradient_boosting,
    "GradientBoostingRegressor": _gradient_boosting,
    "HistGradientBoostingClassifier": _histogram_boosting,
    "HistGradientBoostingRegressor": _histogram_boosting,
    "RandomForestClassifier": _mean_of_trees,
    "RandomForestRegressor": _mean_of_trees,
}
"""Each gives the names of `y` and `margin`."""
