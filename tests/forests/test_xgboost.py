"""Models that the real XGBoost trains, against its own predictions."""

import json
import random

import numpy as np
import pytest

from sofiegen.readers import read
from sofiegen.readers.xgboost.objectives import LINKS
from support.boosters import (
    assert_predicts,
    assert_refused,
    assert_same_model,
    labels,
    training_data,
    written,
)
from support.xgboost_models import KIND_OF, VECTORS, check, train

pytestmark = pytest.mark.ci

NEWEST_OBJECTIVES = {"reg:expectileerror"}
"""These are tested in newest_trainers.py."""


def test_every_objective_is_known_and_tested():
    import xgboost

    with pytest.raises(xgboost.core.XGBoostError) as error:
        train("unknown", kind="real")
    candidates = {line.split()[-1] for line in str(error.value).splitlines() if line.startswith("Objective candidate")}
    assert candidates | NEWEST_OBJECTIVES == set(LINKS) == set(KIND_OF) | NEWEST_OBJECTIVES


@pytest.mark.parametrize("objective", KIND_OF)
def test_objective_in_each_format(objective, tmp_path):
    """The binary labels are 90:10 and the classes uneven, so the base scores matter."""
    booster = train(objective)
    path = written(tmp_path, booster.save_raw("json"))
    check(booster, path)
    assert_same_model(path, written(tmp_path, booster.save_raw("ubj"), "other"))
    assert_same_model(path, booster)


OPTIONS = {
    "dart": {"booster": "dart", "rate_drop": 0.4},
    "dart classes": {"objective": "multi:softprob", "booster": "dart", "rate_drop": 0.4, "normalize_type": "forest"},
    "parallel": {"objective": "multi:softprob", "num_parallel_tree": 3, "subsample": 0.6},
    "targets": {"kind": "targets"},
    "flags": {"objective": "binary:logistic", "kind": "flags"},
    "quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]},
    "vector leaves": {"kind": "targets", **VECTORS},
    "vector classes": {"objective": "multi:softprob", **VECTORS},
    "vector stumps": {"kind": "targets", "min_child_weight": 1e9, "base_score": 1, **VECTORS},
    "categories": {"categories": True},
    "one-hot categories": {"categories": True, "max_cat_to_onehot": 64},
    "deleted nodes": {"tree_method": "exact", "gamma": 3},
    "single leaves": {"gamma": 1e9, "base_score": 3},
    "no trees": {"rounds": 0, "base_score": 3},
    "uneven depths": {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0},
    "certain base score": {"objective": "binary:logistic", "base_score": 1.0},
    "tiny base score": {"objective": "binary:logistic", "base_score": 1e-9},
    "raw base score": {"objective": "binary:logitraw", "base_score": 0.2},
    "many cuts": {"tree_method": "exact", "max_depth": 10, "rounds": 12, "rows": 2000},
    "many features": {"features": 300},
}


@pytest.mark.parametrize("case", OPTIONS)
def test_options(case, tmp_path):
    booster = train(**OPTIONS[case])
    path = written(tmp_path, booster.save_raw("json"))
    check(booster, path)
    assert_same_model(path, booster)


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.all) for seed in range(12, 200))])
def test_random_options(seed):
    chance = random.Random(seed)
    objective, method = chance.choice(list(KIND_OF)), chance.choice(["hist", "approx", "exact"])
    options = {"booster": "dart", "rate_drop": 0.3} if chance.random() < 0.3 else {}
    if objective not in ("reg:absoluteerror", "reg:quantileerror"):
        options["num_parallel_tree"] = chance.choice([1, 1, 2])
    booster = train(
        objective,
        seed,
        rounds=(rounds := chance.randint(1, 20)),
        categories=method != "exact" and chance.random() < 0.5,
        tree_method=method,
        max_depth=chance.randint(1, 12),
        gamma=chance.choice([0, 0.5]),
        subsample=0.8,
        **options,
    )
    used = chance.randint(1, rounds)
    check(booster, seed=seed, used=used, rounds=used)


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
def test_linear_booster(objective, tmp_path):
    import xgboost

    booster = train(objective, booster="gblinear")
    x = training_data(1)[0]
    data = xgboost.DMatrix(x)
    assert_predicts(booster, x, booster.predict(data), booster.predict(data, output_margin=True))
    assert_refused(booster, tmp_path, "gblinear", "--rounds", rounds=1)


def test_early_stopping(tmp_path):
    import xgboost

    (x, target), (other_x, other_target) = training_data(0), training_data(1)
    model = xgboost.XGBClassifier(early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1)
    model.fit(x, labels("classes", target), eval_set=[(other_x, labels("classes", other_target))], verbose=False)
    path = tmp_path / "model.json"
    model.save_model(path)
    for source in (model, path):
        assert_predicts(source, x, model.predict_proba(x), model.predict(x, output_margin=True))
        (note,) = read(source).notes
        assert f"after {model.best_iteration + 1} of {model.best_iteration + 4} rounds" in note and "--rounds" in note
    check(model.get_booster(), path, rounds="all")


def test_wrappers(tmp_path):
    import xgboost

    x, target = training_data(0)
    x[::2][np.isnan(x[::2])] = -999
    for model in (xgboost.XGBRegressor(missing=-999), xgboost.XGBRegressor(missing=0), xgboost.XGBRFRegressor()):
        model.set_params(n_estimators=5, n_jobs=1)
        assert_refused(model, tmp_path, "not been fitted")
        model.fit(x, target)
        assert_predicts(model, x, model.predict(x), model.predict(x, output_margin=True))
    assert_refused(xgboost.Booster(), tmp_path, "not been fitted")
    assert_refused(xgboost.DMatrix(x), tmp_path, "not a model")


def test_data_frame_gives_names_and_takes_codes():
    import pandas
    import xgboost

    x, target = training_data(0, missing=0)
    frame = pandas.DataFrame(x, columns=["pt", "η", "a b", "kind"])
    frame["kind"] = pandas.Categorical([f"kind {value}" for value in x[:, 3]])
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1).fit(frame, target)
    network = read(model)
    assert network.feature_names == tuple(frame.columns) and "cat.codes" in network.notes[0]
    x[:, 3] = frame["kind"].cat.codes
    assert_predicts(model, x, model.predict(frame), model.predict(frame))


def test_what_is_not_a_model_file(tmp_path):
    booster = train()
    for form in ("text", "json"):
        booster.dump_model(tmp_path / "dump", dump_format=form)
        dump = booster.get_dump(dump_format=form, with_stats=True)
        for path in (tmp_path / "dump", written(tmp_path, json.dumps(dump), "list"), written(tmp_path, "".join(dump))):
            assert_refused(path, tmp_path, "dump", "base score", "save_model")
    assert_refused(written(tmp_path, booster.save_config()), tmp_path, "configuration", "save_model")


def test_checkpoint(tmp_path):
    booster = train()
    assert_same_model(booster, written(tmp_path, booster.__getstate__()["handle"]))
