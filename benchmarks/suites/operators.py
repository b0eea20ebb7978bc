"""Each common operator alone, beside ONNX Runtime."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.models import Model
from benchmarks.models.operators import OPERATORS
from benchmarks.race import ONNX_RUNTIME, race
from benchmarks.results import Row, against
from benchmarks.settings import Settings
from benchmarks.suites.case import cases
from benchmarks.suites.networks import RATIO, checked_field


def _rows(model: Model, settings: Settings) -> Iterator[Row]:
    ns = race(replace(settings, seconds=settings.seconds / 5), checked_field(settings, model, 1))
    operator, _, operands = model.name.partition(": ")
    yield {
        "operator": operator,
        "operands": f"`{operands}`",
        **{f"{name} (µs)": ns[name] / 1e3 for name in ("cpu", ONNX_RUNTIME)},
        RATIO: ns[ONNX_RUNTIME] / ns["cpu"],
        **against(ns),
    }


CASES = cases(OPERATORS, _rows, "cpu", "other")
