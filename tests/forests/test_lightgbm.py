"""Models that the real LightGBM trains, against its own predictions."""

import json
import random

import numpy as np
import pytest

from sofiegen.readers import read
from support.boosters import (
    assert_predicts,
    assert_refused,
    assert_same_model,
    labels,
    probing_rows,
    training_data,
    written,
)

pytestmark = pytest.mark.ci

LABELS = {
    "real": ["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
    "positive": ["poisson", "gamma", "tweedie"],
    "binary": ["binary", "cross_entropy", "cross_entropy_lambda", "lambdarank", "rank_xendcg"],
    "classes": ["multiclass", "multiclassova"],
}
KIND_OF = {objective: kind for kind, objectives in LABELS.items() for objective in objectives}
QUIET = {"verbose": -1, "n_jobs": 1}
FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}


def squared_error(scores, data):
    return scores - data.get_label(), np.ones_like(scores)


def train(objective="regression", seed=0, rounds=6, categories=False, features=4, rows=400, missing=0.1, **options):
    import lightgbm

    x, target = training_data(seed, features, rows, missing)
    kind = KIND_OF.get(objective, "real")
    groups = [20] * (rows // 20) if "rank" in str(objective) else None
    data = lightgbm.Dataset(x, labels(kind, target), group=groups, categorical_feature=[3] if categories else [])
    settings = {"objective": objective, "seed": seed, "num_class": 3 if kind == "classes" else 1, **QUIET}
    settings |= {"min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1, "learning_rate": 0.3}
    return lightgbm.train(settings | options, data, rounds)


def check(booster, source=None, seed=0, rounds=None):
    source = source or booster
    x = probing_rows(source, seed)
    y, margin = (booster.predict(x, num_iteration=rounds, raw_score=raw, num_threads=1) for raw in (False, True))
    with np.errstate(over="ignore"):  # A linear leaf can leave float32's range.
        assert_predicts(source, x, y.astype(np.float32), margin.astype(np.float32), rounds=rounds)


@pytest.mark.parametrize("objective", KIND_OF)
def test_objective(objective, tmp_path):
    booster = train(objective)
    booster.save_model(tmp_path / "model")
    check(booster, tmp_path / "model")
    assert_same_model(booster, tmp_path / "model")


OPTIONS = {
    "sqrt": {"reg_sqrt": True},
    "sqrt quantile": {"objective": "quantile", "reg_sqrt": True},
    "sqrt that huber ignores": {"objective": "huber", "reg_sqrt": True},
    "sqrt that poisson ignores": {"objective": "poisson", "reg_sqrt": True},
    "sigmoid": {"objective": "binary", "sigmoid": 0.7},
    "sigmoid of each class": {"objective": "multiclassova", "sigmoid": 2.5},
    "custom objective": {"objective": squared_error},
    "trained without NaN": {"missing": 0},
    "missing values off": {"use_missing": False},
    "zero as missing": {"zero_as_missing": True},
    "categories": {"categories": True},
    "categories without NaN": {"categories": True, "missing": 0},
    "one-hot categories": {"categories": True, "max_cat_to_onehot": 64, "zero_as_missing": True},
    "random forest": {"objective": "binary", **FOREST},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "linear leaves": {"linear_tree": True, "num_leaves": 6},
    "linear classes": {"objective": "multiclass", "linear_tree": True, "categories": True, "num_leaves": 6},
    "single leaves": {"min_gain_to_split": 1e9},
    "single linear leaves": {"min_gain_to_split": 1e9, "linear_tree": True},
    "monotone": {"monotone_constraints": [1, 0, -1, 0]},
    "many cuts": {"rows": 3000, "max_bin": 2000, "num_leaves": 255, "min_data_in_bin": 1},
    "many features": {"features": 300},
}


@pytest.mark.parametrize("case", OPTIONS)
def test_options(case):
    check(train(**OPTIONS[case]))


def test_random_forest_averages_the_rounds_it_uses():
    check(train("binary", **FOREST), rounds=2)
    check(train("binary", linear_tree=True, num_leaves=4, **FOREST), rounds=3)


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.all) for seed in range(12, 200))])
def test_random_options(seed):
    chance = random.Random(seed)
    objective = chance.choice(list(KIND_OF))
    booster = train(
        objective,
        seed,
        rounds=chance.randint(1, 20),
        categories=chance.random() < 0.5,
        missing=chance.choice([0, 0.1]),
        zero_as_missing=(zeros := chance.random() < 0.3),
        linear_tree=objective in ("regression", "binary", "multiclass") and not zeros and chance.random() < 0.5,
        num_leaves=chance.choice([2, 7, 31, 80]),
        boosting=chance.choice(["gbdt", "dart"]),
        extra_trees=chance.random() < 0.3,
    )
    check(booster, seed=seed, rounds=chance.randint(1, booster.current_iteration()))


def test_early_stopping(tmp_path):
    import lightgbm

    data, other = lightgbm.Dataset(*training_data(0)), lightgbm.Dataset(*training_data(1))
    stop = lightgbm.early_stopping(3, verbose=False)
    booster = lightgbm.train(QUIET, data, valid_sets=[other], callbacks=[stop], keep_training_booster=True)
    check(booster)
    (note,) = read(booster).notes
    assert f"after {booster.best_iteration} of {booster.best_iteration + 3} rounds" in note
    check(booster, rounds=booster.best_iteration + 3)
    assert_refused(booster, tmp_path, "--rounds", rounds=booster.best_iteration + 4)


def test_wrappers(tmp_path):
    import lightgbm

    x, target = training_data(0)
    model = lightgbm.LGBMClassifier(n_estimators=5, **QUIET)
    assert_refused(model, tmp_path, "not been fitted")
    model.fit(x, labels("classes", target))
    assert_predicts(model, x, model.predict_proba(x), model.predict(x, raw_score=True))
    assert_refused(model.set_params(pred_early_stop=True), tmp_path, "pred_early_stop")
    assert_refused(lightgbm.Booster(QUIET, lightgbm.Dataset(x, target)), tmp_path, "not been fitted")
    for other in (lightgbm.Dataset(x), lightgbm.CVBooster()):
        assert_refused(other, tmp_path, "not a model")


def test_data_frame_gives_names_and_takes_codes():
    import lightgbm
    import pandas

    x, target = training_data(0, missing=0)
    frame = pandas.DataFrame(x, columns=["pt", "η", "a=b", "kind"])
    frame["kind"] = pandas.Categorical(100 - x[:, 3].astype(int))
    model = lightgbm.LGBMRegressor(n_estimators=5, min_data_per_group=5, cat_smooth=1, **QUIET).fit(frame, target)
    network = read(model)
    assert network.feature_names == tuple(frame.columns) and "cat.codes" in network.notes[0]
    x[:, 3] = frame["kind"].cat.codes
    assert_predicts(model, x, model.predict(frame), model.predict(frame))


def test_json_dump_is_refused(tmp_path):
    assert_refused(written(tmp_path, json.dumps(train().dump_model())), tmp_path, "JSON dump", "save_model")


@pytest.mark.parametrize("decision_type", [0, 2, 4, 6, 8, 10])
def test_every_kind_of_cut_around_zero(decision_type):
    """Training reaches few of these, so they are written into a stump that LightGBM then loads."""
    import lightgbm

    lines = train(rounds=1, num_leaves=2).model_to_string().split("\n")
    tiny = float(np.float32(1e-35))
    cuts = [0, 1e-36, tiny, np.nextafter(tiny, 1), tiny * (1 + 1e-7), 2e-35, 0.1, 1e300, np.inf]
    near = np.array([*cuts[:-2], 1, 3.4e38, np.inf], np.float32)
    values = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf), [np.nan]])
    x = np.repeat(np.concatenate([values, -values]), 4).reshape(-1, 4).astype(np.float32)
    for cut in cuts + [-cut for cut in cuts]:
        changes = {"threshold": f"threshold={cut:.17g}", "decision_type": f"decision_type={decision_type}"}
        kept = (changes.get(line.partition("=")[0], line) for line in lines if not line.startswith("tree_sizes"))
        booster = lightgbm.Booster(model_str="\n".join(kept))
        y = booster.predict(x, num_threads=1)
        assert_predicts(booster, x, y, y)


def test_unknown_major_version(tmp_path, monkeypatch):
    import lightgbm

    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(*training_data(0)), 1)
    monkeypatch.setattr(lightgbm, "__version__", "5.0.0")
    assert_refused(booster, tmp_path, "LightGBM 5.0.0", "major version")
