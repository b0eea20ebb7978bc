"""Forests beside their peers, and each engine against the depth of the trees."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sofiegen
from benchmarks import build, models
from benchmarks.models import Model, forests
from benchmarks.models.inputs import write_calls
from benchmarks.models.kept import kept
from benchmarks.race import ONNX_RUNTIME, Contender, Timer, check_agreement, field, race, timer_of
from benchmarks.results import Row, against
from benchmarks.settings import Settings
from benchmarks.suites.case import Case, cases

TREES_AT_EACH_DEPTH = 128
_EVENTS = 8192
_PLAIN_LOOP_DEPTH = 6


def _calls(settings: Settings, x: NDArray[np.float32], batch: int) -> Path:
    """Each call has other events, or a branch predictor would learn the path through every tree."""
    return write_calls([{"x": part} for part in np.split(x, len(x) // batch)], settings.out / "calls")


def _compiled_peers(settings: Settings, forest: Path, calls: Path) -> dict[str, Contender]:
    """For an XGBoost model."""
    library = kept(forest.with_suffix(".so"), partial(forests.compile_with_tl2cgen, forest))
    trees = forests.write_complete_trees(forest, _PLAIN_LOOP_DEPTH, arrays := forest.with_suffix(".complete"))
    flags = ("-O3", "-march=native", f"-DTREES={trees}", f"-DDEPTH={_PLAIN_LOOP_DEPTH}")
    return {
        "plain loop": Contender(
            build.contender(settings, "plain_loop.cxx", f"{forest.stem}/loop", *flags), calls, arrays
        ),
        "tl2cgen": Contender(build.contender(settings, "tl2cgen.cxx", f"{forest.stem}/tl2cgen", library), calls),
    }


def race_forest(model: Model, settings: Settings) -> Iterator[Row]:
    path, x = model.path(settings), forests.events(_EVENTS)
    booster, is_xgboost = forests.booster_of(path), path.suffix == ".json"
    predict = partial(booster.inplace_predict, x) if is_xgboost else partial(booster.predict, x, num_threads=1)
    expected = predict()
    for batch in model.batches:
        calls = _calls(settings, x, batch)
        contenders = field(settings, model, calls) | (_compiled_peers(settings, path, calls) if is_xgboost else {})
        for name, contender in contenders.items():
            y = contender.outputs()[0].reshape(len(x), -1)[:, -1]
            if name == ONNX_RUNTIME:  # The export rounds LightGBM's cuts to floats, which misleads the odd event.
                assert np.isclose(y, expected, 1e-4, 1e-4).mean() > 0.99, f"{name} disagrees with the trainer"
            else:
                np.testing.assert_allclose(y, expected, 2e-5, 2e-6, err_msg=f"{name} disagrees with the trainer")
        # A trainer's Python call would be mostly overhead for a single event.
        trainer: dict[str, Timer] = {"trainer": timer_of(predict)} if batch == len(x) else {}
        ns = race(settings, {**contenders, **trainer}, batch)
        times = {f"{name} (ns)": time for name, time in ns.items() if name != "other"}
        yield {"model": model.name, "events": batch, **times, **against(ns)}


def _engines(depth: int, settings: Settings) -> Iterator[Row]:
    """One build serves every forest with the same features and link."""
    example, model = (models.xgboost_forest(TREES_AT_EACH_DEPTH, levels) for levels in (3, depth))
    weights = sofiegen.generate(model.path(settings), settings.out / "depths", name="model", weights="file").weights
    assert weights
    for batch in (1, 1024):
        calls = _calls(settings, forests.events(1024), batch)
        engines = {name: Contender(build.ours(settings, example, name), calls, weights) for name in build.ENGINES}
        check_agreement(engines, "linked")
        ns = race(replace(settings, seconds=settings.seconds / 4), engines, batch)
        yield {"depth": depth, "events": batch, **{f"{name} (ns)": ns[name] for name in engines}}


RACES = cases([models.XGBOOST, models.LIGHTGBM], race_forest, "cpu", "other")
DEPTHS = [Case(f"depth {depth}", partial(_engines, depth)) for depth in (3, 4, 5, 6, 7, 8, 10, 12, 16)]
