"""What it costs to open a model as a plug-in, and to call it by name."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks import build, models
from benchmarks.models import Model
from benchmarks.models.inputs import write_calls
from benchmarks.race import ONNX_RUNTIME, Contender, check_agreement, race
from benchmarks.results import Row
from benchmarks.settings import Settings
from benchmarks.suites.case import cases


def rows(model: Model, settings: Settings) -> Iterator[Row]:
    calls, plugin = write_calls([model.inputs(settings, 1)], settings.out / "calls"), build.plugin(settings, model)
    ours = {
        "infer_into": Contender(build.ours(settings, model, "cpu", "into"), calls),
        "bound call": Contender(build.by_name(settings, is_bound=True), calls, plugin),
        "run": Contender(build.by_name(settings, is_bound=False), calls, plugin),
    }
    peer = Contender(build.onnx_runtime(settings), calls, model.onnx(settings))
    check_agreement(ours | {ONNX_RUNTIME: peer})
    call_ns = race(settings, ours)
    # No contender holds the copy open, so it is loaded anew each time.
    shutil.copy(plugin, copy := plugin.with_name("copy.so"))
    openers = {"open": partial(ours["run"].opening, copy), ONNX_RUNTIME: partial(peer.opening, model.onnx(settings))}
    open_ns = race(settings, openers)
    yield {
        "model": model.name,
        **{f"{name} (ns)": ns for name, ns in call_ns.items()},
        **{f"{name} (µs)": ns / 1e3 for name, ns in open_ns.items()},
        f"{ONNX_RUNTIME} / open": open_ns[ONNX_RUNTIME] / open_ns["open"],
    }


CASES = cases([model for model in models.DENSE if model.name in ("Linear_event", "duplicateClassifier")], rows, "cpu")
