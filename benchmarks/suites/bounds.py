"""Each network beside what one core can do, and the effects of --reproducible and of a second thread."""

import os
import statistics
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from benchmarks import build, models
from benchmarks.models import Model
from benchmarks.models.inputs import write_calls
from benchmarks.race import ONNX_RUNTIME, TURN_NS, Contender, Timer, race, take_turns, warm_turn
from benchmarks.results import Row
from benchmarks.settings import Settings
from benchmarks.suites.case import cases
from benchmarks.suites.networks import checked_field
from sofiegen.commands.steps import listed
from sofiegen.ir.size import value_of
from sofiegen.options import Options
from sofiegen.pipeline import translate

_MULTIPLY_ADDS = 12 * 16 * 1024


def _core(settings: Settings, work: str, floats: int) -> Contender:
    library = build.contender(settings, "core.cxx", work, f"-D{work}", "-march=native", "-ffp-contract=fast")
    return Contender(library, write_calls([{"x": np.zeros(floats, np.float32)}], settings.out / "calls"))


def _on_cores(timer: Timer, calls: int, cores: list[int]) -> float:
    """A call's time on the slowest of these cores, with a thread on each."""
    warm = threading.Barrier(len(cores))

    def work(core: int) -> float:
        os.sched_setaffinity(0, {core})
        timer(calls)
        warm.wait()
        return timer(calls)

    with ThreadPoolExecutor(len(cores)) as pool:
        return max(pool.map(work, cores))


def _gain_of_two_threads(timer: Timer) -> float:
    """A shared host slows each core by its own amount from moment to moment, so this takes only milliseconds."""
    first, second, *_ = sorted(os.sched_getaffinity(0))
    calls = int(2 * TURN_NS / warm_turn(timer)) + 1
    before, both, after = (_on_cores(timer, calls, cores) for cores in ([first], [first, second], [second]))
    return 2 * max(before, after) / both


def _rows(model: Model, settings: Settings) -> Iterator[Row]:
    settings = replace(settings, against=None, seconds=settings.seconds / 2)
    translation = translate(model.path(settings), Options(), "model.hxx", "")
    steps, graph = list(listed(translation.implementation.program)), translation.interface.graph
    weights = (len(translation.weights) - int.from_bytes(translation.weights[:8], "little")) // 4
    for batch in model.batches:
        inputs = model.inputs(settings, batch)
        sizes = {
            size: n for name, x in graph.inputs.items() for size, n in zip(x.shape, inputs[name].shape, strict=True)
        }
        sizes |= dict(zip(graph.measured, model.measured, strict=True))
        multiply_adds = sum(value_of(step.multiply_adds, sizes) for step in steps)

        timers = checked_field(settings, model, batch, "reproducible")
        del timers[ONNX_RUNTIME]
        timers |= {"peak": _core(settings, "MULTIPLY", _MULTIPLY_ADDS), "read": _core(settings, "READ", weights)}
        ns = race(settings, timers)
        arithmetic = multiply_adds * ns["peak"] / _MULTIPLY_ADDS
        row: Row = {
            "model": model.name,
            "events": batch,
            "call (µs)": ns["cpu"] / 1e3,
            "arithmetic (µs)": arithmetic / 1e3,
            "reading (µs)": ns["read"] / 1e3,
            "call / bound": ns["cpu"] / max(arithmetic, ns["read"]),
            "`--reproducible`": ns["reproducible"] / ns["cpu"],
        }
        if len(os.sched_getaffinity(0)) > 1:
            gains = take_turns(settings, {"cpu": timers["cpu"]}, _gain_of_two_threads)
            row["two threads"] = statistics.median(gains["cpu"])
        yield row


CASES = cases([*models.DENSE, *models.NETWORKS], _rows, "cpu", "reproducible")
