"""What only the trainers' newest releases can train. test_newest_trainers.py runs this in their environment."""

import numpy as np
import pytest

import sofiegen
from sofiegen.readers import read
from support.boosters import assert_same_model, written
from support.onnx_ml import training_data
from support.scikit_learn import check_on, estimator
from support.xgboost_models import VECTORS, check, train

pytestmark = pytest.mark.ci

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.all) for seed in range(1, 4))]


def categorical_data(seed, classes, missing, count, targets=1):
    """Feature 2 has a few categories and feature 0 has `count`. None is its own code."""
    x, y = training_data(seed, classes, missing, targets)
    x[:, 0] = np.round(x[:, 0] * count / 6).clip(-count // 2, count // 2 - 1) * 1.5
    return x, y


def check_categories(model, x, unseen):
    """Each column is shuffled alone, so a category also reaches nodes that it never reached in training."""
    random = np.random.default_rng(0)
    rows = random.permuted(x, axis=0)
    check_on(model, np.where(random.random(x.shape) < 0.1, random.choice(np.float32(unseen), x.shape), rows))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(
    ("family", "classes", "targets", "count", "options"),
    [
        ("DecisionTree", 0, 1, 200, {}),
        ("DecisionTree", 2, 1, 40, {"max_leaf_nodes": 30}),
        ("DecisionTree", 0, 1, 40, {"ccp_alpha": 1e-3}),
        ("DecisionTree", 0, 1, 40, {"min_samples_split": 1000}),
        ("DecisionTree", 3, 1, 40, {"splitter": "random"}),
        ("ExtraTree", 0, 3, 2000, {}),
        ("RandomForest", 2, 1, 40, {"n_estimators": 8}),
        ("RandomForest", 0, 1, 40, {"n_estimators": 8}),
        ("ExtraTrees", 3, 1, 2000, {"n_estimators": 8}),
        ("ExtraTrees", 0, 1, 40, {"n_estimators": 8, "max_leaf_nodes": 30}),
    ],
)
def test_categorical_trees(family, classes, targets, count, options, missing, seed):
    x, y = categorical_data(seed, classes, missing, count, targets)
    model = estimator(family, classes, seed, categorical_features=[0, 2], **options).fit(x, y)
    check_categories(model, x, [np.nan, -0.0, -1, 0.5, 4, 256, 1e9])


@pytest.mark.parametrize("classes", [0, 2])
def test_adaboost_over_categorical_trees(classes):
    """The regressor's trees are fitted on samples, so each has codes of its own."""
    x, y = categorical_data(0, classes, False, 200)
    trees = estimator("DecisionTree", classes, max_depth=3, categorical_features=[0, 2])
    check_categories(estimator("AdaBoost", classes, estimator=trees, n_estimators=8).fit(x, y), x, [-1, 0.5, 4])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_categories_of_a_data_frame():
    import pandas

    x, y = training_data(0)
    frame = pandas.DataFrame(x, columns=list("abcd")).astype({"c": int}).astype({"c": "category"})
    model = estimator("RandomForest", 0, n_estimators=4, categorical_features="from_dtype").fit(frame, y)
    actual = sofiegen.compile(model, weights="file", outputs=["y", "margin"]).run(x)["y"]
    np.testing.assert_allclose(actual.ravel(), model.predict(frame), 1e-6)


@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "AdaBoost"])
def test_a_category_is_looked_up_as_a_double_and_other_features_are_rounded(family):
    x, y = training_data(0)
    x, random = x.astype(np.float64) / 10, np.random.default_rng(0)
    tree = estimator("DecisionTree", 0, categorical_features=[2])
    options = {"estimator": tree} if family == "AdaBoost" else {"categorical_features": [2]}
    model = estimator(family, 0, **options).fit(x, y)
    nodes = getattr(model, "estimators_", [model])[0].tree_
    rows = np.tile(x, (9, 1))
    for feature in (0, 1, 3):
        cuts = random.choice([0, *nodes.threshold[nodes.feature == feature]], len(rows))
        rows[:, feature] = cuts * random.uniform(1 - 1e-7, 1 + 1e-7, len(rows))
    rows[::3, 2] += 1e-12
    actual = sofiegen.compile(model, weights="file", outputs=["y", "margin"]).run(rows)["y"]
    np.testing.assert_allclose(actual.ravel(), model.predict(rows), 1e-6)


def test_categories_that_cannot_be_given():
    x, y = training_data(0)
    tree = estimator("DecisionTree", 0, categorical_features=[2])
    with pytest.raises(sofiegen.ModelError, match="cannot tell the categories of feature 2 apart"):
        read(tree.fit(x.astype(np.int64) + 2**60, y))
    forest = estimator("RandomForest", 0, n_estimators=1, categorical_features=[2]).fit(x, y)
    with pytest.raises(sofiegen.ModelError, match="Give that forest"):
        read(forest.estimators_[0])


QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55], "eta": 1}
EXPECTILES = {"objective": "reg:expectileerror", "kind": "real", "expectile_alpha": [0.2, 0.5, 0.9]}
XGBOOST_OPTIONS = {
    "crossing quantiles": QUANTILES,
    "quantiles in vector leaves": QUANTILES | VECTORS,
    "one expectile": EXPECTILES | {"expectile_alpha": 0.8},
    "expectiles": EXPECTILES,
    "expectiles from one base score": EXPECTILES | {"base_score": 0.3},
    "expectiles in vector leaves": EXPECTILES | VECTORS,
    "dropout in gbtree": {"rate_drop": 0.5},
    "dropout in vector leaves": {"kind": "targets", "rate_drop": 0.5, **VECTORS},
    "categories in vector leaves": {"kind": "targets", "categories": True, **VECTORS},
    "parallel vector leaves": {"kind": "targets", "num_parallel_tree": 2, "subsample": 0.7, **VECTORS},
}


@pytest.mark.parametrize("case", XGBOOST_OPTIONS)
def test_xgboost(case, tmp_path):
    booster = train(**XGBOOST_OPTIONS[case])
    path = written(tmp_path, booster.save_raw("json"))
    check(booster, path)
    check(booster, path, used=3, rounds=3)
    assert_same_model(path, booster)
