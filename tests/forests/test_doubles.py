"""Doubles get the trainer's own answer, whether it compares them or rounds them first."""

import pickle

import numpy as np
import pytest

import sofiegen
from support.doubles import assert_predicts, lightgbm_model, probing_rows, training_data
from support.models import at_native_levels
from support.tools import ROOT

pytestmark = pytest.mark.ci

LIGHTGBM = {
    "plain": {},
    "categories": {"categorical": [3]},
    "zero_as_missing": {"zero_as_missing": True},
    "no_missing": {"use_missing": False},
    "beyond_float32": {"scale": 1e100},
    "deep": {"num_leaves": 300, "min_data_in_leaf": 1},
}


@pytest.fixture(scope="module", autouse=True)
def quick_compiler():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
        yield


def compiled(trained, **flags):
    return sofiegen.compile(trained, weights="file", **flags)


def assert_rounding_would_differ(trained, x):
    with np.errstate(over="ignore"):
        assert np.mean(trained.predict(x) != trained.predict(x.astype(np.float32))) > 0.05


@pytest.mark.parametrize("parameters", LIGHTGBM.values(), ids=LIGHTGBM)
def test_lightgbm(parameters):
    booster = lightgbm_model(**parameters)
    x = probing_rows(booster, training_data(1, parameters.get("scale", 1))[0])
    assert_rounding_would_differ(booster, x)
    model = compiled(booster)
    assert_predicts(model, booster, x)
    with np.errstate(over="ignore"):
        assert_predicts(model, booster, x.astype(np.float32))


def test_linear_leaves_read_every_digit():
    booster = lightgbm_model(linear_tree=True)
    x = probing_rows(booster, training_data(1)[0], special=[np.nan, 0.0, 1e-300])
    assert_rounding_would_differ(booster, x)
    assert_predicts(compiled(booster), booster, x)


@pytest.mark.filterwarnings("ignore:invalid value encountered in reduce")  # scikit-learn looks for NaN by a sum.
@pytest.mark.parametrize(
    ("categories", "scale"),
    [(None, scale) for scale in (1, 1e100, 1e-42, 1e-100)]
    + [(categories, 1) for categories in (np.arange(20), 0.1 * np.arange(20), 2.0**24 + np.arange(20))],
)
def test_histogram_boosting(categories, scale):
    from sklearn.ensemble import HistGradientBoostingRegressor

    x, target = training_data(0, scale)
    if categories is not None:
        x[:, 3] = categories[x[:, 3].astype(int)]
    features = None if categories is None else [3]
    trained = HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=5, categorical_features=features)
    rows = probing_rows(trained.fit(x, target), x)
    rows[:, 3] = rows[:, 3].clip(-1e30, 1e30)  # Its encoder refuses infinities.
    assert_rounding_would_differ(trained, rows)
    model = compiled(trained)
    assert_predicts(model, trained, rows)
    with np.errstate(over="ignore"):
        assert_predicts(model, trained, rows.astype(np.float32))


def test_every_form_of_input_and_a_pickle():
    import awkward
    import pandas as pd
    import scipy.sparse
    from sklearn.ensemble import HistGradientBoostingRegressor

    x, target = training_data(0)
    whole = np.nan_to_num(x).astype(np.int64)
    frame = pd.DataFrame(x, columns=[f"Column_{number}" for number in range(4)])
    frame = frame.astype({"Column_0": np.int32, "Column_1": np.float32, "Column_3": np.int8})
    booster, histogram = lightgbm_model(), HistGradientBoostingRegressor(max_iter=8).fit(x, target)
    for trained in (booster, histogram):
        model = pickle.loads(pickle.dumps(compiled(trained)))
        # LightGBM rounds an array of integers to float32, and scikit-learn does not.
        for rows in (x, np.asfortranarray(x), x[::-3], x[:1], x.tolist(), whole, whole.tolist()):
            assert_predicts(model, trained, rows)
        assert model.run(x[:0])["y"].shape == (0, 1)
    model, columns = compiled(booster), {name: frame[name].to_numpy() for name in frame}
    for table in (frame, frame.convert_dtypes(), frame.to_records(), columns, awkward.Array(columns)):
        np.testing.assert_allclose(model.run(table)["y"][:, 0], booster.predict(frame), 2e-6)
    np.testing.assert_allclose(model.run(scipy.sparse.csr_array(x))["y"][:, 0], booster.predict(x), 2e-6)


def rounding_trainers():
    import xgboost
    from sklearn.ensemble import RandomForestRegressor

    yield xgboost.XGBRegressor(n_estimators=8, n_jobs=1)
    yield xgboost.XGBRegressor(n_estimators=8, n_jobs=1, missing=0.1)
    yield xgboost.XGBRegressor(n_estimators=8, n_jobs=1, booster="gblinear", learning_rate=0.1)
    yield RandomForestRegressor(5, random_state=0)


@pytest.mark.all
def test_trainers_that_round():
    x, target = training_data(0)
    rows = np.tile(x, (3, 1)) * np.random.default_rng(0).uniform(1 - 1e-7, 1 + 1e-7, (1800, 4))
    rows[::7, 1] = 0.1
    for trained in rounding_trainers():
        model = compiled(trained.fit(x, target))
        np.testing.assert_array_equal(model.run(rows)["y"], model.run(rows.astype(np.float32))["y"])
        np.testing.assert_allclose(model.run(rows)["y"][:, 0], trained.predict(rows), 1e-5, 1e-5)


@pytest.mark.all
def test_classes_at_every_level_and_other_flags(monkeypatch):
    booster = lightgbm_model(objective="multiclass", num_class=3)
    x = probing_rows(booster, training_data(1)[0])
    assert_predicts(sofiegen.compile(booster, header_only=True, outputs=["x", "y"]), booster, x)
    single = compiled(booster, dim={"N": 1})
    for row in x[:50]:
        assert_predicts(single, booster, row[None])
    monkeypatch.delenv("CXX")
    for model in at_native_levels(booster, weights="file"):
        assert_predicts(model, booster, x)
