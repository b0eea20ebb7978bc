"""Fitted scikit-learn models against their own predictions."""

import numpy as np
import pytest

import sofiegen
from sofiegen.readers import read
from support.onnx_ml import training_data
from support.scikit_learn import check, estimator

pytestmark = pytest.mark.ci

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.all) for seed in range(1, 8))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("classes", "targets"), [(0, 1), (0, 3), (2, 1), (3, 1)])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("DecisionTree", {}),
        ("DecisionTree", {"min_samples_split": 1000}),
        ("ExtraTree", {"max_leaf_nodes": 20}),
        ("RandomForest", {"n_estimators": 12}),
        ("ExtraTrees", {"n_estimators": 20, "max_depth": 5}),
    ],
)
def test_trees_and_forests(family, options, classes, targets, seed):
    x, y = training_data(seed, classes, missing=(seed + classes) % 3 != 2, targets=targets)
    model = estimator(family, classes, seed, **options)
    check(model.fit(x, y, sample_weight=1 + np.arange(len(x)) % 3), seed, [np.nan, 0.0])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (0, {"loss": "absolute_error", "init": "zero"}),
        (0, {"loss": "huber", "subsample": 0.5}),
        (0, {"loss": "quantile", "alpha": 0.8}),
        (2, {"n_iter_no_change": 1, "learning_rate": 0.7}),
        (2, {"loss": "exponential"}),
        (3, {"max_depth": 5}),
        (3, {"init": "zero"}),
    ],
)
def test_gradient_boosting(classes, options, seed):
    model = estimator("GradientBoosting", classes, seed, n_estimators=20, **options)
    check(model.fit(*training_data(seed, classes)), seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("categorical", [None, [2]])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (0, {"loss": "absolute_error"}),
        (0, {"loss": "quantile", "quantile": 0.3}),
        (0, {"loss": "poisson"}),
        (0, {"loss": "gamma", "max_bins": 16}),
        (2, {"early_stopping": True, "n_iter_no_change": 1, "learning_rate": 0.6}),
        (3, {"class_weight": "balanced"}),
    ],
)
def test_histogram_boosting(classes, options, categorical, seed):
    from threadpoolctl import threadpool_limits

    x, y = training_data(seed, classes, missing=(seed + classes) % 3 != 2)
    x[x[:, 2] == 8, 2] = -2.5
    model = estimator("HistGradientBoosting", classes, seed, max_iter=15, categorical_features=categorical, **options)
    with threadpool_limits(1):
        check(model.fit(x, y), seed, [np.nan, -1, 1.5, 7, 300] if categorical else [np.nan, np.inf, -np.inf])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("depth", [1, 4, None])
def test_adaboost(classes, depth, seed):
    """A classifier with trees of any depth fits at once, and stops early."""
    trees = estimator("DecisionTree", classes, max_depth=depth)
    model = estimator("AdaBoost", classes, seed, estimator=trees, n_estimators=8, learning_rate=0.5)
    check(model.fit(*training_data(seed, classes)), seed)


def test_feature_names_and_harmless_subclasses():
    import pandas
    from sklearn.ensemble import RandomForestRegressor

    class Described(RandomForestRegressor):
        def describe(self):
            return "a forest"

    x, y = training_data(0)
    assert read(Described(2).fit(pandas.DataFrame(x, columns=list("abcd")), y)).feature_names == tuple("abcd")


def test_refusals():
    import pandas
    from sklearn import ensemble, linear_model, pipeline, tree

    class Shifted(tree.DecisionTreeRegressor):
        def predict(self, X, check_input=True):
            return super().predict(X, check_input) + 1

    x, y = training_data(0, 2)
    words = pandas.DataFrame({"a": x[:, 0], "b": pandas.Categorical(np.where(y, "yes", "no"))})
    line, cyclic = linear_model.LinearRegression(), tree.DecisionTreeRegressor().fit(x, y)
    cyclic.tree_.children_left[1] = 0
    for model, message in [
        (ensemble.RandomForestClassifier(), "not fitted"),
        (ensemble.HistGradientBoostingRegressor(), "not fitted"),
        (Shifted().fit(x, y), "overrides predict"),
        (ensemble.AdaBoostRegressor(Shifted(), n_estimators=2).fit(x, y), "its Shifted: it overrides predict"),
        (ensemble.AdaBoostRegressor(line, n_estimators=2).fit(x, y), "must be single trees"),
        (ensemble.GradientBoostingRegressor(init=line, n_estimators=2).fit(x, y), "custom init"),
        (ensemble.HistGradientBoostingClassifier(max_iter=1).fit(words, y), "feature 1 are not numbers"),
        (tree.DecisionTreeClassifier().fit(x, np.stack([y, y], axis=1)), "several outputs"),
        (pipeline.make_pipeline(tree.DecisionTreeRegressor()).fit(x, y), "skl2onnx"),
        (cyclic, "tree 0, node 1: .*cycle"),
    ]:
        with pytest.raises(sofiegen.ModelError, match=message):
            sofiegen.compile(model)


def test_state_that_a_later_release_might_add(monkeypatch):
    import sklearn
    from numpy.lib.recfunctions import append_fields

    x, y = training_data(0)
    forest, boosted = estimator("RandomForest", 0, n_estimators=2), estimator("HistGradientBoosting", 0, max_iter=1)
    forest.fit(x, y).remark = "this is not fitted state"
    read(forest)
    forest.estimators_[1].offset_ = 1.0
    with pytest.raises(sofiegen.ModelError, match="fitted attribute offset_ is unknown"):
        read(forest)

    predictor = boosted.fit(x, y)._predictors[0][0]
    predictor.nodes = append_fields(predictor.nodes, "slope", predictor.nodes["value"], usemask=False)
    with pytest.raises(sofiegen.ModelError, match="field slope of its trees is unknown"):
        read(boosted)

    tree = estimator("DecisionTree", 0).fit(x, y)
    monkeypatch.setattr(type(tree), "__init__", lambda self, smoothing=0: None)
    tree.smoothing = 0
    read(tree)
    tree.smoothing = 0.5
    with pytest.raises(sofiegen.ModelError, match="setting smoothing is unknown"):
        read(tree)

    monkeypatch.setattr(sklearn, "__version__", "2.0.0")
    with pytest.raises(sofiegen.ModelError, match=r"major version of scikit-learn 2\.0\.0"):
        read(tree)
