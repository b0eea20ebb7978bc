"""An event's jets, which have different numbers of tracks. Every contender is called from Python."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnxruntime

import sofiegen
from benchmarks.models import Model, modern
from benchmarks.race import ONNX_RUNTIME, race, timer_of
from benchmarks.results import Row
from benchmarks.settings import Settings
from benchmarks.suites.case import cases

_TRACKS = np.linspace(2, 30, 12).round().astype(int)


def rows(model: Model, settings: Settings) -> Iterator[Row]:
    padded = replace(model, sizes={"N": len(_TRACKS), "L": int(_TRACKS.max())}).inputs(settings, 1)
    padded["is_real"] = np.arange(_TRACKS.max()) < _TRACKS[:, None]
    jets = [
        {name: (x[[jet]] if name == "jets" else x[[jet], :tracks]) for name, x in padded.items()}
        for jet, tracks in enumerate(_TRACKS)
    ]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    ours, peer = sofiegen.compile(model.path(settings)), onnxruntime.InferenceSession(model.path(settings), options)
    for jet, outputs in zip(jets, ours.run_each(jets), strict=True):
        for y, wanted in zip(outputs.values(), peer.run(None, jet), strict=True):
            np.testing.assert_allclose(y, wanted, model.tolerance, model.tolerance, strict=True)
    peers = {
        f"{ONNX_RUNTIME}, jet by jet": timer_of(lambda: [peer.run(None, jet) for jet in jets]),
        f"{ONNX_RUNTIME}, padded": timer_of(lambda: peer.run(None, padded)),
    }
    timers = {
        "run_each": timer_of(lambda: ours.run_each(jets)),
        "jet by jet": timer_of(lambda: [ours.run(jet) for jet in jets]),
        "padded": timer_of(lambda: ours.run(padded)),
    }
    ns = race(settings, timers | peers)
    yield {
        "model": model.name,
        **{f"{name} (ms)": time / 1e6 for name, time in ns.items()},
        "its better way / run_each": min(ns[name] for name in peers) / ns["run_each"],
    }


CASES = cases([modern.TAGGER], rows)
