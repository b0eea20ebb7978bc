"""The peak resident megabytes of a process that loads one model, and calls it."""

import subprocess
from functools import cache
from pathlib import Path

from benchmarks.build import Build, link, link_race

_CALLS = 3
"""ONNX Runtime plans its memory in the first call, and follows the plan from the second."""


def _peak(*command: Path) -> float:
    return int(subprocess.check_output([*command, str(_CALLS)])) * 1024 / 1e6


def of_ours(build: Build, inputs: Path) -> float:
    return _peak(link(Path(__file__).with_name("cpu_alone.cxx"), [build.object_file], build.object_file.parent), inputs)


@cache
def _peer_program(folder: Path) -> Path:
    return link_race(Path(__file__).with_name("peer_alone.cxx"), [], folder)


def of_onnx_runtime(model: Path, inputs: Path, folder: Path) -> float:
    return _peak(_peer_program(folder), model, inputs)
