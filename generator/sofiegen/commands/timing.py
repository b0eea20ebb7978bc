"""The one method by which `bench` times every contender."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from sofiegen.checking.reference.case import Arrays

Timer: TypeAlias = Callable[[int], float]
"""Makes that many calls, and gives the seconds that they took."""

ROUNDS, ROUND_SECONDS = 7, 0.02


def python_timer(run: Callable[[Arrays], object], calls: Sequence[Arrays]) -> Timer:
    turns = itertools.cycle(calls)

    def seconds_for(count: int) -> float:
        start = time.perf_counter()
        for inputs in itertools.islice(turns, count):
            run(inputs)
        return time.perf_counter() - start

    return seconds_for


def seconds_per_call(timers: Mapping[str, Timer]) -> dict[str, float]:
    """The median of several rounds. Contenders take turns, so that a busy moment does not fall on one alone."""
    counts = {name: _calls_in_a_round(timer) for name, timer in timers.items()}
    rounds: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            timer(1)  # The last contender has pushed this one out of the caches.
            rounds[name].append(timer(counts[name]) / counts[name])
    return {name: statistics.median(seconds) for name, seconds in rounds.items()}


def _calls_in_a_round(timer: Timer) -> int:
    timer(1)
    count = 1
    while timer(count) < ROUND_SECONDS:
        count *= 2
    return count
