"""What skl2onnx and onnxmltools export, against ONNX Runtime."""

import numpy as np
import pytest

from support.forests import rows_on_cuts
from support.models import onnx_runtime
from support.onnx_ml import FEATURES, check_rows, training_data

pytestmark = pytest.mark.ci

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.all) for seed in range(1, 6))]


def check_export(model, x):
    expected = onnx_runtime(model, {"x": x})
    for name, values in expected.items():
        if isinstance(values, list):
            expected[name] = np.array([list(row.values()) for row in values], np.float32)
    check_rows(model, x, expected)


def exported(estimator, x, y):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    return convert_sklearn(estimator.fit(x, y), "test", [("x", FloatTensorType([None, FEATURES]))])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"])
def test_scikit_learn_ensembles(family, classes, seed):
    from sklearn import ensemble

    size = {"max_iter" if family.startswith("Hist") else "n_estimators": 9}
    estimator = getattr(ensemble, family + ("Classifier" if classes else "Regressor"))(random_state=seed, **size)
    model = exported(estimator, *training_data(seed, classes, missing=family != "GradientBoosting"))
    check_export(model, rows_on_cuts(model, 320, seed))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("last", ["boosting", "logistic", "ridge"])
def test_pipelines(last, seed):
    from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing

    columns = [("scaled", preprocessing.StandardScaler(), [3, 0]), ("kept", "passthrough", [1, 2])]
    imputer = impute.SimpleImputer()
    steps = {
        "boosting": [compose.ColumnTransformer(columns), imputer, ensemble.GradientBoostingClassifier(n_estimators=9)],
        "logistic": [imputer, preprocessing.RobustScaler(), linear_model.LogisticRegression()],
        "ridge": [imputer, preprocessing.Normalizer(), linear_model.Ridge()],
    }[last]
    classes = 0 if last == "ridge" else 2 + seed % 2
    estimator = pipeline.make_pipeline(*steps)
    x, y = training_data(seed, classes, missing=True)
    check_export(exported(estimator, x, y), x)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("trainer", ["xgboost", "lightgbm"])
def test_boosters(trainer, classes, seed):
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    x, y = training_data(seed, classes, missing=True)
    inputs = [("x", FloatTensorType([None, FEATURES]))]
    if trainer == "xgboost":
        estimator = (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(n_estimators=9, n_jobs=1)
        model = onnxmltools.convert_xgboost(estimator.fit(x, y), "test", inputs)
    else:
        kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
        estimator = kind(n_estimators=9, n_jobs=1, verbose=-1, min_data_per_group=5, cat_smooth=1)
        model = onnxmltools.convert_lightgbm(estimator.fit(x, y, categorical_feature=[2]), "test", inputs)
    # onnxmltools declares a single label, whatever the batch.
    for output in model.graph.output:
        output.ClearField("type")
    check_export(model, rows_on_cuts(model, 320, seed))
