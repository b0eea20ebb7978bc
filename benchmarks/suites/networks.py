"""Networks beside ONNX Runtime."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import build, models
from benchmarks.models import Model
from benchmarks.models.inputs import write_calls
from benchmarks.race import ONNX_RUNTIME, Contender, check_agreement, field, race
from benchmarks.results import Row, against
from benchmarks.settings import Settings
from benchmarks.suites.case import cases

RATIO = f"{ONNX_RUNTIME} / cpu"


def checked_field(settings: Settings, model: Model, batch: int, *variants: str) -> dict[str, Contender]:
    calls = write_calls([model.inputs(settings, batch)], settings.out / "calls")
    contenders = field(settings, model, calls, *variants)
    check_agreement(contenders, ONNX_RUNTIME, model.tolerance, model.share_that_may_differ)
    return contenders


def peak_megabytes(settings: Settings, contender: Contender) -> float:
    """ONNX Runtime plans its memory in the first call, and follows the plan in the two after it."""
    return int(subprocess.check_output([build.alone(settings), *contender.arguments, "2"])) * 1024 / 1e6


def _in_nanoseconds(ns: dict[str, float]) -> Row:
    times: Row = {f"{name} (ns)": ns[name] for name in ("cpu", "blas", ONNX_RUNTIME)}
    return times | {RATIO: ns[ONNX_RUNTIME] / ns["cpu"]} | against(ns)


def _dense(model: Model, settings: Settings) -> Iterator[Row]:
    for batch in model.batches:
        ns = race(settings, checked_field(settings, model, batch, "blas"), batch)
        yield {"model": model.name, "events": batch, **_in_nanoseconds(ns)}


def _batches(model: Model, settings: Settings) -> Iterator[Row]:
    for cache in ("warm", "flushed"):
        for batch in model.batches:
            contenders = checked_field(settings, model, batch, "blas")
            ns = race(replace(settings, seconds=settings.seconds / 3), contenders, batch, flushed=cache == "flushed")
            yield {"cache": cache, "events": batch, **_in_nanoseconds(ns)}


def _other(model: Model, settings: Settings) -> Iterator[Row]:
    contenders = checked_field(settings, model, 1)
    ns = race(settings, contenders)
    yield {
        "model": model.name,
        **{f"{name} (µs)": ns[name] / 1e3 for name in ("cpu", ONNX_RUNTIME)},
        RATIO: ns[ONNX_RUNTIME] / ns["cpu"],
        **{f"{name} (MB)": peak_megabytes(settings, contenders[name]) for name in ("cpu", ONNX_RUNTIME)},
        **against(ns),
    }


DENSE = cases(models.DENSE, _dense, "cpu", "other", "blas")
BATCHES = cases([models.EXPERIMENT], _batches, "cpu", "other", "blas")
OTHERS = cases([*models.NETWORKS, models.RESNET], _other, "cpu", "other")
