"""Trains XGBoost models, and compares them with their own predictions."""

from support.boosters import assert_predicts, labels, probing_rows, training_data

LABELS = {
    "real": ["reg:squarederror", "reg:linear", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror"],
    "positive": ["reg:squaredlogerror", "reg:gamma", "reg:tweedie", "count:poisson", "survival:cox", "survival:aft"],
    "binary": ["binary:logistic", "binary:logitraw", "binary:hinge", "reg:logistic"],
    "classes": ["multi:softprob", "multi:softmax"],
}
LABELS["binary"] += ["rank:pairwise", "rank:ndcg", "rank:map"]
KIND_OF = {objective: kind for kind, objectives in LABELS.items() for objective in objectives}
VECTORS = {"multi_strategy": "multi_output_tree"}


def train(objective="reg:squarederror", seed=0, rounds=6, kind=None, categories=False, features=4, rows=400, **options):
    import xgboost

    x, target = training_data(seed, features, rows)
    y = labels(kind or KIND_OF[objective], target)
    types = ["c" if categories and column == 3 else "q" for column in range(features)]
    data = xgboost.DMatrix(x, y, feature_types=types, enable_categorical=True, nthread=1)
    if objective == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y)
    needed = {"num_class": 3} if objective.startswith("multi") else {}
    needed |= {"quantile_alpha": 0.3} if objective == "reg:quantileerror" else {}
    settings = {"objective": objective, "nthread": 1, "seed": seed, "verbosity": 0, **needed, **options}
    return xgboost.train(settings, data, rounds)


def check(booster, source=None, seed=0, used=0, **flags):
    source = source or booster
    x = probing_rows(source, seed)
    y, margin = (
        booster.inplace_predict(x, iteration_range=(0, used), predict_type=kind) for kind in ("value", "margin")
    )
    assert_predicts(source, x, y, margin, **flags)
