"""Makes scikit-learn's estimators, and compares them with their own predictions."""

from support.forests import rows_on_cuts
from support.onnx_ml import check_rows


def estimator(family, classes, seed=0, **options):
    from sklearn import ensemble, tree

    name = family + ("Classifier" if classes else "Regressor")
    return (getattr(tree, name, None) or getattr(ensemble, name))(random_state=seed, **options)


def check(model, seed, special=()):
    check_on(model, rows_on_cuts(model, 320, seed, special))


def check_on(model, x):
    y = model.predict_proba(x) if hasattr(model, "classes_") else model.predict(x)
    raw = getattr(model, "decision_function", None) or getattr(model, "_raw_predict", lambda x: y)
    check_rows(model, x, {"y": y.reshape(len(x), -1), "margin": raw(x).reshape(len(x), -1)})
