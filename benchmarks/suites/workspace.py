"""Bazel on a workspace of small dense networks, each of another shape and in a package of its own."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.models.chain import write_chain
from benchmarks.results import Row, against
from benchmarks.settings import Settings
from benchmarks.suites.case import Case

_MODULE = """\
bazel_dep(name = "rules_sofie", version = "0.1.0")
local_path_override(module_name = "rules_sofie", path = "{path}")
"""

_BUILD = """\
load("@rules_sofie//bazel:defs.bzl", "sofie_model")

sofie_model(name = "{name}", src = "model.onnx")
"""

_NO_OP_BUILDS = 5


def _train(workspace: Path, number: int, seed: int) -> None:
    write_chain(16 + number, [64, "Relu", 32, "Relu", 1, "Sigmoid"], workspace / f"model{number}/model.onnx", seed)


def write_workspace(folder: Path, models: int, checkout: Path) -> None:
    folder.mkdir()
    (folder / "MODULE.bazel").write_text(_MODULE.format(path=checkout))
    # Bazel's sandbox has a /tmp of its own, which would hide a checkout there.
    (folder / ".bazelrc").write_text("build --sandbox_add_mount_pair=/tmp\n")
    for number in range(models):
        package = folder / f"model{number}"
        package.mkdir()
        (package / "BUILD.bazel").write_text(_BUILD.format(name=package.name))
        _train(folder, number, seed=number)


def _seconds_of_each_step(launcher: str, folder: Path, models: int, checkout: Path) -> dict[str, float]:
    write_workspace(workspace := folder / "workspace", models, checkout)

    def bazel(*arguments: str) -> float:
        start = time.perf_counter()
        command = [launcher, f"--output_base={folder / 'output'}", *arguments]
        result = subprocess.run(command, cwd=workspace, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(result.stderr)
        return time.perf_counter() - start

    try:
        seconds = {"start Bazel and fetch the wheels, once": bazel("build", "--nobuild", "//...")}
        bazel("clean")
        seconds["clean build"] = bazel("build", "//...")
        seconds["no-op build"] = statistics.median(bazel("build", "//...") for _ in range(_NO_OP_BUILDS))
        _train(workspace, 0, seed=models)
        return seconds | {"build after retraining one model": bazel("build", "//...")}
    finally:
        bazel("clean", "--expunge")


def rows(settings: Settings, models: int = 50) -> Iterator[Row]:
    seconds = {}
    for name, checkout in settings.checkouts.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds[name] = _seconds_of_each_step(settings.bazel, Path(folder), models, checkout)
    for step, ours in seconds["cpu"].items():
        yield {"step": step, "seconds": ours, **against({name: own[step] for name, own in seconds.items()})}


CASES = [Case("50 models", rows)]
