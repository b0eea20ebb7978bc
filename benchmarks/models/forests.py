"""Trains forests on made-up data, and converts them for the peers. Each trainer is imported where it is needed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FEATURES = 28


def events(count: int, seed: int = 1) -> NDArray[np.float32]:
    return np.random.default_rng(seed).normal(size=(count, FEATURES)).astype(np.float32)


def _sample() -> tuple[NDArray[np.float32], NDArray[Any]]:
    x, random = events(30_000, seed=0), np.random.default_rng(0)
    signal = np.sin(x @ random.normal(size=(FEATURES, 8)) / 3).sum(axis=1) + x[:, 0] * x[:, 1]
    return x, signal + random.normal(size=len(x)) > 0


def train_xgboost(trees: int, depth: int, path: Path) -> None:
    import xgboost

    parameters = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.1}
    xgboost.train(parameters, xgboost.DMatrix(*_sample()), trees).save_model(path)


def train_lightgbm(trees: int, leaves: int, path: Path) -> None:
    import lightgbm

    parameters = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 5, "verbose": -1}
    lightgbm.train(parameters, lightgbm.Dataset(*_sample()), trees).save_model(path)


def booster_of(forest: Path) -> Any:
    import lightgbm
    import xgboost

    if forest.suffix == ".txt":
        return lightgbm.Booster(model_file=forest)
    return xgboost.Booster({"nthread": 1}, model_file=forest)


def export(forest: Path, path: Path) -> None:
    """To ONNX, with the probabilities of both classes as its only output."""
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs: Any = [("x", FloatTensorType([None, FEATURES]))]
    if forest.suffix == ".txt":
        model = onnxmltools.convert_lightgbm(booster_of(forest), initial_types=inputs, zipmap=False)
    else:
        model = onnxmltools.convert_xgboost(booster_of(forest), initial_types=inputs)
    del model.graph.output[0]
    path.write_bytes(model.SerializeToString())


def compile_with_tl2cgen(forest: Path, path: Path) -> None:
    import tl2cgen
    import treelite

    tl2cgen.export_lib(treelite.frontend.load_xgboost_model(forest), "gcc", path, params={"parallel_comp": 8})


def write_complete_trees(forest: Path, depth: int, path: Path) -> int:
    """An XGBoost model as the members of plain_loop.cxx. Gives the number of trees."""
    trees = json.loads(forest.read_text())["learner"]["gradient_booster"]["model"]["trees"]
    splits, features, values = 2**depth - 1, [], []
    for tree in trees:
        nodes = [0]
        for position in range(splits):
            children = [tree[side][nodes[position]] for side in ("left_children", "right_children")]
            nodes += [nodes[position]] * 2 if children[0] < 0 else children
        features.append(np.array(tree["split_indices"], np.int32)[nodes[:splits]])
        values.append(np.array(tree["split_conditions"], np.float32)[nodes])
    booster, x = booster_of(forest), events(1)
    margins = [booster.inplace_predict(x, predict_type="margin", base_margin=base) for base in (None, np.zeros(1))]
    members = (margins[0] - margins[1], np.array(features), *np.hsplit(np.array(values), [splits]))
    path.write_bytes(b"".join(member.tobytes() for member in members))
    return len(trees)
