"""Writes tiny models, and what the installed XGBoost predicts for them, into the current folder.

Today's XGBoost cannot write these forms, so run this under each version that CASES names.
"""

from pathlib import Path

import numpy as np
import xgboost

CLASSES = {"objective": "multi:softprob", "num_class": 3}
LOGISTIC = {"objective": "binary:logistic", "base_score": 0.2}
RAW = {"objective": "binary:logitraw", "base_score": 0.2}
CASES = {
    "0.90": {"logistic.bin": LOGISTIC, "logitraw.bin": RAW},
    "1.0.2": {"logistic.json": LOGISTIC, "dart.json": {"booster": "dart", "rate_drop": 0.5}},
    "1.2.1": {"logitraw.bin": RAW},
    "1.3.3": {"logitraw.json": RAW},
    "1.5.2": {"parallel.json": {"num_parallel_tree": 2}, "classes.bin": {**CLASSES, "num_parallel_tree": 2}},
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
}

random = np.random.RandomState(0)
x = np.round(random.normal(size=(200, 4)) * 2).astype(np.float32) / 2
label = (x[:, 0] + x[:, 1] * x[:, 2] > 0.4) * 1.0
x[random.uniform(size=x.shape) < 0.1] = np.nan
rows = x[:40] + np.float32(0.25) * random.randint(2, size=(40, 4)).astype(np.float32)  # Cuts are multiples of 1/4.

arrays = {"x": rows}
for name, options in CASES[xgboost.__version__].items():
    data = xgboost.DMatrix(x, label + (x[:, 3] > 0) * ("num_class" in options))
    booster = xgboost.train({"max_depth": 2, "nthread": 1, **options}, data, 3)
    path = f"{xgboost.__version__}-{name}"
    if name.endswith(".bin") and xgboost.__version__ >= "2.1":  # From then on, save_model gives UBJSON.
        Path(path).write_bytes(booster.save_raw("deprecated"))
    else:
        booster.save_model(path)
    arrays[f"{name}/y"] = booster.predict(xgboost.DMatrix(rows))
    arrays[f"{name}/margin"] = booster.predict(xgboost.DMatrix(rows), output_margin=True)
np.savez_compressed(f"{xgboost.__version__}.npz", **arrays)
