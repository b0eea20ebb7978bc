"""What it takes to generate and compile a model."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import models
from benchmarks.build import Command, model_commands, python_of
from benchmarks.models import Model
from benchmarks.models.chain import write_chain
from benchmarks.results import Row, against
from benchmarks.settings import Settings
from benchmarks.suites.case import Case, cases

# A small process in between, because a child's peak starts at its parent's.
_PRINT_PEAK = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)
_COMPILE = "import sofiegen, sys; sofiegen.compile(sys.argv[1])"
_MOST_ROUNDS = 3


def _measured(command: Command, **environment: str) -> tuple[float, float]:
    """Its seconds, and the most megabytes that it holds."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", _PRINT_PEAK, *command], env=os.environ | environment)
    return time.perf_counter() - start, int(output.split()[-1]) * 1024 / 1e6


def _build(settings: Settings, model: Model, variant: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        commands = model_commands(settings, model.path(settings), Path(folder), variant)
        seconds, megabytes = zip(*map(_measured, commands), strict=True)
    return {
        "generate (s)": seconds[0],
        "compile (s)": seconds[1],
        "both (s)": sum(seconds),
        "peak (MB)": max(megabytes),
    }


def _builds(model: Model, settings: Settings) -> Iterator[Row]:
    """The quickest of a few. No round starts after twenty times --seconds."""
    rounds: list[dict[str, dict[str, float]]] = []
    start = time.perf_counter()
    while not rounds or (len(rounds) < _MOST_ROUNDS and time.perf_counter() - start < 20 * settings.seconds):
        rounds.append({name: _build(settings, model, name) for name in settings.checkouts})
    quickest = {name: min((builds[name] for builds in rounds), key=lambda b: b["both (s)"]) for name in rounds[0]}
    yield {"model": model.name, **quickest["cpu"], **against({name: b["both (s)"] for name, b in quickest.items()})}


def _from_python(model: Model, settings: Settings) -> Iterator[Row]:
    command = [*python_of(settings), "-c", _COMPILE, model.path(settings)]
    with tempfile.TemporaryDirectory() as cache:
        first, second = (_measured(command, SOFIE_CACHE_DIR=cache)[0] for _ in range(2))
    yield {"model": model.name, "first (s)": first, "from the cache (s)": second}


def _growth(name: str, width: int, steps: list[int | str], settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        model = write_chain(width, steps, Path(folder, "model.onnx"))
        seconds, megabytes = _measured(model_commands(settings, model, Path(folder), "cpu")[0])
        size = model.stat().st_size / 1e6
    yield {"model": name, "nodes": len(steps), "file (MB)": size, "generate (s)": seconds, "peak (MB)": megabytes}


_CHAINS: list[tuple[str, int, list[int | str]]] = [
    ("element-wise nodes", 8, ["Tanh", "Add"] * 500),
    ("narrow dense layers", 8, [8, "Relu"] * 500),
    ("wide dense layers", 512, [512, "Relu"] * 4),
]
_TYPICAL = [models.LINEAR_64, models.XGBOOST, models.PARTICLE_TRANSFORMER]

BUILDS = cases([*_TYPICAL, models.RESNET], _builds)
FROM_PYTHON = cases(_TYPICAL, _from_python)
GROWTH = [
    Case(f"{len(steps) * scale} {name}", partial(_growth, name, width, steps * scale))
    for name, width, steps in _CHAINS
    for scale in (1, 10)
]
