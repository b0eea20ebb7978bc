"""What skl2onnx and onnxmltools export, against ONNX Runtime or the estimator itself."""

import numpy as np
import pytest

import sofiegen
from support.forests import rows_on_cuts
from support.models import QUICK_CXX, onnx_runtime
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


def classifier(name):
    from sklearn import (
        calibration,
        compose,
        discriminant_analysis,
        ensemble,
        linear_model,
        multiclass,
        naive_bayes,
        neighbors,
        neural_network,
        pipeline,
        preprocessing,
        svm,
        tree,
    )

    def scaled(last):
        return pipeline.make_pipeline(preprocessing.StandardScaler(), last)

    def encoded(encoder):
        columns = compose.ColumnTransformer([("kind", encoder, [2])], remainder="passthrough", sparse_threshold=0)
        return pipeline.make_pipeline(columns, logistic)

    logistic = linear_model.LogisticRegression()
    members = [("line", logistic), ("tree", tree.DecisionTreeClassifier(max_depth=3))]
    return {
        "mlp": scaled(neural_network.MLPClassifier((6,), solver="lbfgs", max_iter=20)),
        "svc": scaled(svm.SVC()),
        "one-hot": encoded(preprocessing.OneHotEncoder()),
        "ordinal": encoded(preprocessing.OrdinalEncoder()),
        "sgd": scaled(linear_model.SGDClassifier(loss="log_loss", alpha=0.01)),
        "ridge": linear_model.RidgeClassifier(),
        "bayes": naive_bayes.GaussianNB(),
        "neighbours": neighbors.KNeighborsClassifier(),
        "quadratic": discriminant_analysis.QuadraticDiscriminantAnalysis(),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=4),
        "bagging": ensemble.BaggingClassifier(n_estimators=3),
        "voting": ensemble.VotingClassifier(members, voting="soft", flatten_transform=False),
        "stacking": ensemble.StackingClassifier(members),
        "calibrated": calibration.CalibratedClassifierCV(logistic, cv=2),
        "one against the rest": multiclass.OneVsRestClassifier(logistic),
    }[name]


OTHER_CLASSIFIERS = ["ordinal", "sgd", "ridge", "bayes", "neighbours", "quadratic", "adaboost", "bagging", "voting"]
OTHER_CLASSIFIERS += ["stacking", "calibrated", "one against the rest"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("mlp", 3),
        ("svc", 3),
        ("one-hot", 2),
        *(pytest.param(name, 2 + number % 2, marks=pytest.mark.all) for number, name in enumerate(OTHER_CLASSIFIERS)),
    ],
)
def test_default_classifiers_agree_with_scikit_learn(name, classes, monkeypatch):
    import skl2onnx

    monkeypatch.setenv("CXX", QUICK_CXX)
    (x, y), rows = training_data(0, classes), training_data(1)[0]
    estimator = classifier(name).fit(x, np.array([4, 5, 21])[y])
    label, scores = sofiegen.compile(skl2onnx.to_onnx(estimator, x[:1])).run(rows).values()
    np.testing.assert_array_equal(label.ravel(), estimator.predict(rows))
    expected = getattr(estimator, "predict_proba", None) or estimator.decision_function
    np.testing.assert_allclose(scores, expected(rows).reshape(len(rows), -1), atol=1e-4)
