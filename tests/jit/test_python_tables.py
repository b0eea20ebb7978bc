"""Tables as a compiled model's input, against the trainers' own predictions for the same tables."""

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder
from support.tools import ROOT

pytestmark = pytest.mark.ci
FEATURES = ["pt", "eta", "n tracks"]


@pytest.fixture(scope="module", autouse=True)
def quick_compiler():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
        yield


@pytest.fixture(scope="module")
def frame():
    import pandas as pd

    random = np.random.default_rng(0)
    pt, eta, other = random.normal(size=(3, 200)).round(2)
    return pd.DataFrame(
        {"label": "text", "n tracks": random.integers(9, size=200), "eta": eta, "other": other, "pt": pt}
    )


def target(frame):
    return frame["pt"] + 2 * frame["eta"] ** 2 - frame["n tracks"]


@pytest.fixture(scope="module")
def trained(frame):
    import xgboost

    booster = xgboost.XGBRegressor(n_estimators=5, max_depth=3, n_jobs=1).fit(frame[FEATURES], target(frame))
    return sofiegen.compile(booster), booster


def assert_predicts(outputs, expected):
    np.testing.assert_allclose(outputs["y"][:, 0], expected, 1e-5, 1e-5)


def test_columns_are_found_by_name_in_every_kind_of_table(trained, frame):
    import awkward

    model, booster = trained
    assert model.feature_names == FEATURES
    columns = {name: frame[name].to_numpy() for name in ["other", *reversed(FEATURES)]}
    for table in (frame, columns, frame.to_records(), awkward.Array(columns), frame[FEATURES].to_numpy()):
        for inputs in (table, {"x": table}):
            assert_predicts(model.run(inputs), booster.predict(frame[FEATURES]))
    assert model.run(frame[:0])["y"].shape == (0, 1)


def test_filtered_rows_and_nullable_columns(trained, frame):
    model, booster = trained
    rows = frame[frame["eta"] > 0][::-2].convert_dtypes()
    rows.loc[rows.index[:9], ["pt", "n tracks"]] = None
    assert_predicts(model.run(rows), booster.predict(rows[FEATURES]))


def test_wrong_tables(trained, frame):
    for table, message in [
        (frame.drop(columns=["pt", "eta"]), r"the columns \['pt', 'eta'\] are missing"),
        (frame.rename(columns={"other": "pt"}), r"column 'pt' has shape \[200, 2\]"),
        (frame.astype({"n tracks": "category"}), "column 'n tracks' holds categories"),
        (frame.assign(eta="1.5"), "column 'eta' of input 'x' holds object"),
        ({"pt": [1], "eta": [1, 2], "n tracks": [3]}, r"lengths are \[1, 2\]"),
        (np.ones((3, 2)), r"input 'x' has shape \[3, 2\], but the model takes \[N, 3\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            trained[0].run(table)


@pytest.mark.all
@pytest.mark.parametrize("named", [True, False])
def test_the_names_that_lightgbm_changes_or_makes_up(named, frame):
    import lightgbm

    x = frame[FEATURES].astype(np.float32)
    data = lightgbm.Dataset(x if named else x.to_numpy(), target(frame))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5)
    assert_predicts(sofiegen.compile(booster).run(frame if named else x), booster.predict(x))


def trainers():
    import lightgbm
    import xgboost
    from sklearn.ensemble import HistGradientBoostingRegressor

    return {
        "LightGBM": lightgbm.LGBMRegressor(
            n_estimators=9, n_jobs=1, min_child_samples=5, min_data_per_group=5, verbose=-1
        ),
        "XGBoost": xgboost.XGBRegressor(n_estimators=9, n_jobs=1, enable_categorical=True),
        "scikit-learn": HistGradientBoostingRegressor(max_iter=9, min_samples_leaf=5),
    }


def particles(names=("mu", "e", "pi")):
    """Neither category is its own code, and a feature is called x, as the input is."""
    import pandas as pd

    random = np.random.default_rng(0)
    x, kind, name = random.normal(size=300), random.integers(-1, 4, 300), random.integers(3, size=300)
    columns = {"kind": pd.Categorical.from_codes(kind, [211, -13, 2**60 + 1, 11]), "x": x}
    return pd.DataFrame(columns | {"name": pd.Categorical.from_codes(name, names)}), x + kind**2 - 3 * name


@pytest.mark.parametrize("trainer", ["LightGBM", "XGBoost", "scikit-learn"])
def test_categories_get_their_codes_from_training(trainer):
    frame, y = particles((0.5, 0.1, 7) if trainer == "scikit-learn" else ("mu", "e", "pi"))
    fitted = trainers()[trainer].fit(frame, y)
    model = sofiegen.compile(fitted, weights="file")
    # This one numbers its categories in another way.
    other = frame[frame["kind"] != 211].astype({"name": object}).astype({"name": "category"})
    other["kind"] = other["kind"].cat.remove_unused_categories()
    for table in (frame, other):
        for given in (table, table[["name", "kind", "x"]], dict(table)):
            assert_predicts(model.run(given), fitted.predict(table))
    unseen = frame.assign(kind=frame["kind"].cat.rename_categories({11: 22}))
    if trainer == "XGBoost":
        with pytest.raises(ValueError, match="column 'kind' holds the category 22, which XGBoost did not see"):
            model.run(unseen)
    else:
        assert_predicts(model.run(unseen), fitted.predict(unseen))


@pytest.mark.all
def test_categories_that_cannot_be_numbered_are_refused():
    frame, y = particles(("aµ", "b", "c"))
    with pytest.raises(ValueError, match=r"column 'name' holds categories.*codes"):
        sofiegen.compile(trainers()["XGBoost"].fit(frame, y), weights="file").run(frame)
    model = sofiegen.compile(trainers()["LightGBM"].fit(frame, y), weights="file")
    with pytest.raises(ValueError, match=r"\['name'\] hold categories, but the model was trained on 2"):
        model.run(frame.assign(kind=1))


@pytest.mark.parametrize("trainer", ["LightGBM", "XGBoost"])
def test_an_absent_entry_means_what_it_does_to_the_trainer(trainer):
    import scipy.sparse

    _, y = particles()
    x = np.random.default_rng(1).normal(size=(300, 3))
    x[y > 0, 0], x[y < -2, 0] = np.nan, 0
    fitted = trainers()[trainer].fit(x, y)
    model, matrix = sofiegen.compile(fitted, weights="file"), scipy.sparse.csr_matrix(x)
    matrix.data[::5] = 0  # A zero that is stored is not absent.
    for given in (matrix, matrix.tocsc(), scipy.sparse.coo_array(matrix), matrix.astype(np.float32)):
        assert_predicts(model.run(given), fitted.predict(given.tocsr()))


@pytest.mark.all
def test_what_numpy_would_convert_to_other_numbers():
    import awkward
    import scipy.sparse

    b = Builder()
    model = sofiegen.compile(b.model(b.Identity(b.input("x", ["N", 1], TensorProto.FLOAT16), output="y")))
    codes = awkward.contents.IndexedArray(
        awkward.index.Index64([1, 0]), awkward.Array([11, 13]).layout, parameters={"__array__": "categorical"}
    )
    for given, message in [
        (scipy.sparse.csr_matrix([[1.0]]), "is sparse"),
        ([np.ma.masked_array([1.0], [True])], "has masked values"),
        (awkward.Array({"kind": awkward.Array(codes)}), "holds categories"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.run(given)
    # As a float32 it lies halfway between two halves.
    assert model.run([[1 + 2**-11 + 2**-40]])["y"] == 1 + 2**-10


@pytest.mark.all
def test_a_column_for_each_input(frame):
    b = Builder()
    model = sofiegen.compile(b.model(b.Sub(b.input("pt", ["N", 1]), b.input("eta", ["N", 1]), output="y")))
    assert_predicts(model.run(frame), frame["pt"] - frame["eta"])
    with pytest.raises(ValueError, match=r"the columns \['eta'\] are missing"):
        model.run(frame[["pt"]])
