"""Loads contenders into this process, checks that they agree, and times them in turns."""

import ctypes
import statistics
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import build
from benchmarks.models import Model
from benchmarks.settings import Settings

Timer = Callable[[int], float]
"""Makes so many calls, and gives the nanoseconds of one."""

ONNX_RUNTIME = "ONNX Runtime"
TURN_NS = 2e6
_LONG_CALL_NS = 5e7
"""Such a call needs no warming up."""


class Contender:
    """A library from build.py, with the inputs from write_calls(). It is a Timer."""

    def __init__(self, library: Path, calls: Path, file: Path | str = "") -> None:
        self.arguments = [str(library), str(file), str(calls)]
        self._library, self._calls_made = ctypes.CDLL(str(library)), 0
        self._library.race_open.restype, self._library.race_time.restype = c_void_p, c_double
        self._loaded = c_void_p(
            self._library.race_open(*(c_char_p(bytes(word, "utf-8")) for word in self.arguments[1:]))
        )
        if not self._loaded:
            raise RuntimeError(f"{library} failed in its first call")
        weakref.finalize(self, self._library.race_close, self._loaded).atexit = False

    def __call__(self, calls: int) -> float:
        self._calls_made += calls
        return float(self._library.race_time(self._loaded, c_size_t(self._calls_made - calls), c_size_t(calls)))

    def opening(self, file: Path, times: int) -> float:
        """A Timer for making the contender anew, from this file."""
        self._library.race_time_opening.restype = c_double
        return float(self._library.race_time_opening(self._loaded, bytes(file), c_size_t(times)))

    def outputs(self) -> list[NDArray[np.float64]]:
        """Each is flat, and joined over the calls."""
        parts = defaultdict(list)
        take = ctypes.CFUNCTYPE(None, c_size_t, POINTER(c_double), c_size_t)
        self._library.race_outputs(
            self._loaded,
            take(lambda i, values, count: parts[i].append(np.frombuffer(ctypes.string_at(values, 8 * count)))),
        )
        return [np.concatenate(calls) for calls in parts.values()]


def field(settings: Settings, model: Model, calls: Path, *variants: str) -> dict[str, Contender]:
    """The model as each checkout builds it, in these variants too, and in ONNX Runtime."""
    ours = {name: Contender(build.ours(settings, model, name), calls) for name in (*settings.checkouts, *variants)}
    return ours | {ONNX_RUNTIME: Contender(build.onnx_runtime(settings), calls, model.onnx(settings))}


def check_agreement(
    contenders: Mapping[str, Contender], reference: str = ONNX_RUNTIME, tolerance: float = 1e-4, share: float = 0.0
) -> None:
    """That share of an output's values may lie beyond the tolerance."""
    expected = contenders[reference].outputs()
    for name, contender in contenders.items():
        for number, (y, wanted) in enumerate(zip(contender.outputs(), expected, strict=True)):
            message = f"output {number} of {name} disagrees with {reference}"
            if y.shape != wanted.shape or np.mean(~np.isclose(y, wanted, tolerance, tolerance)) > share:
                np.testing.assert_allclose(y, wanted, tolerance, tolerance, False, err_msg=message, strict=True)


def timer_of(call: Callable[[], object]) -> Timer:
    def timer(calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        return (time.perf_counter_ns() - start) / calls

    return timer


def warm_turn(timer: Timer) -> float:
    """About 2 ms of calls or one longer call, after as many to warm up."""
    if (first := timer(1)) > TURN_NS:
        return first if first > _LONG_CALL_NS else timer(1)
    calls = int(TURN_NS / timer(3)) + 1
    timer(calls)
    return timer(calls)


@cache
def _larger_than_the_caches() -> NDArray[np.uint8]:
    sizes = [int(file.read_text()[:-2]) << 10 for file in Path("/sys/devices/system/cpu").glob("cpu0/cache/*/size")]
    return np.zeros(3 * max([32 << 20, *sizes]), np.uint8)


def _flushed_turn(timer: Timer) -> float:
    """Pushes code and data out of every cache, as the rest of an event's reconstruction would."""
    _larger_than_the_caches()[::64] += 1
    return timer(1)


def take_turns(
    settings: Settings, timers: Mapping[str, Timer], turn: Callable[[Timer], float]
) -> dict[str, list[float]]:
    """Whoever has had the least time goes next, so that a slow peer takes no turns from the others."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    spent = dict.fromkeys(timers, 0.0)
    while waiting := [name for name in timers if spent[name] < settings.seconds or len(times[name]) < settings.turns]:
        name, start = min(waiting, key=spent.__getitem__), time.perf_counter()
        times[name].append(turn(timers[name]))
        spent[name] += time.perf_counter() - start
    return times


def race(settings: Settings, timers: Mapping[str, Timer], events: int = 1, flushed: bool = False) -> dict[str, float]:
    """Nanoseconds an event. A disturbance can only add time, so the quickest turn counts. Flushed, the median does."""
    times = take_turns(settings, timers, _flushed_turn if flushed else warm_turn)
    return {name: (statistics.median(own) if flushed else min(own)) / events for name, own in times.items()}
