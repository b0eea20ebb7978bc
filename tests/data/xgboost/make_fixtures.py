"""Writes tiny models, and what the installed XGBoost predicts for them, into the current folder.

No single XGBoost writes all these forms, so run this under each version that CASES names.
"""

from pathlib import Path

import numpy as np
import xgboost

CLASSES = {"objective": "multi:softprob", "num_class": 3}
LOGISTIC = {"objective": "binary:logistic", "base_score": 0.2}
RAW = {"objective": "binary:logitraw", "base_score": 0.2}
CATEGORIES = {"tree_method": "hist", "max_cat_to_onehot": 1, "max_depth": 3}
QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55], "eta": 1}
CASES = {
    "0.90": {"logistic.bin": LOGISTIC, "logitraw.bin": RAW},
    "1.0.2": {"logistic.json": LOGISTIC, "dart.json": {"booster": "dart", "rate_drop": 0.5}},
    "1.2.1": {"logitraw.bin": RAW},
    "1.3.3": {"logitraw.json": RAW},
    "1.5.2": {"parallel.json": {"num_parallel_tree": 2}, "classes.bin": {**CLASSES, "num_parallel_tree": 2}},
    "1.6.0": {"categories.json": CATEGORIES, "huber.json": {"objective": "reg:pseudohubererror"}},
    "1.7.2": {"categories.ubj": CATEGORIES, "single_categories.json": {**CATEGORIES, "max_cat_to_onehot": 99}},
    "1.7.3": {"categories.json": CATEGORIES},
    "2.1.4": {
        "logistic.bin": LOGISTIC,
        "classes.bin": CLASSES,
        "dart.bin": {"booster": "dart", "rate_drop": 0.5},
        "parallel.bin": {"num_parallel_tree": 2, "subsample": 0.7},
        "pruned.bin": {"tree_method": "exact", "gamma": 6, "max_depth": 3},
        "linear.bin": {"booster": "gblinear"},
        "vectors.ubj": {**CLASSES, "multi_strategy": "multi_output_tree"},
    },
    "3.1.1": {"vectors.json": {**CLASSES, "multi_strategy": "multi_output_tree"}},
    "3.3.0": {"quantiles.ubj": QUANTILES},
    "3.4.1": {
        "quantiles.ubj": QUANTILES,
        "expectiles.ubj": {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.5, 0.9]},
        "dart.json": {"rate_drop": 0.9},
    },
}

random = np.random.RandomState(0)
x = np.round(random.normal(size=(200, 4)) * 2).astype(np.float32) / 2
label = (x[:, 0] + x[:, 1] * x[:, 2] > 0.4) * 1.0
x[random.uniform(size=x.shape) < 0.1] = np.nan
rows = x[:40] + np.float32(0.25) * random.randint(2, size=(40, 4)).astype(np.float32)  # Cuts are multiples of 1/4.

cases, types = CASES[xgboost.__version__], {}
if any("categories" in name for name in cases):
    types = {"feature_types": ["q", "q", "q", "c"], "enable_categorical": True}
    kinds = random.randint(40, size=len(x))
    label += np.where(np.isnan(x[:, 3]), 2, 3 * np.isin(kinds, [0, 3, 4, 17, 31]) - 2 * (kinds == 33))
    x[:, 3] = np.where(np.isnan(x[:, 3]), np.nan, kinds)
    probes = [*range(-1, 41), -0.5, 0.5, 31.5, 63, 63.5, 64, 1000, 2**24, 1e20, np.nan]
    rows = np.column_stack([np.resize(rows[:, :3], (3 * len(probes), 3)), probes * 3]).astype(np.float32)
if any("quantiles" in name for name in cases):
    label += random.normal(size=len(x))  # So that the quantiles cross.

arrays = {"x": rows}
for name, options in cases.items():
    data = xgboost.DMatrix(x, label + (x[:, 3] > 0) * ("num_class" in options), **types)
    booster = xgboost.train({"max_depth": 2, "nthread": 1, **options}, data, 3)
    path = f"{xgboost.__version__}-{name}"
    if name.endswith(".bin") and xgboost.__version__ >= "2.1":  # From then on, save_model gives UBJSON.
        Path(path).write_bytes(booster.save_raw("deprecated"))
    else:
        booster.save_model(path)
    arrays[f"{name}/y"] = booster.predict(xgboost.DMatrix(rows))
    arrays[f"{name}/margin"] = booster.predict(xgboost.DMatrix(rows), output_margin=True)
np.savez_compressed(f"{xgboost.__version__}.npz", **arrays)
