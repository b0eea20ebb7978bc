"""Rewrites the tables, the plots and the README's figures from benchmarks/results.json."""

import argparse
import hashlib
import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import models
from benchmarks.results import Results, Row, figure, table
from benchmarks.settings import CHECKOUT
from benchmarks.suites import SUITES
from benchmarks.suites.networks import RATIO

RESULTS = "benchmarks/results.json"
PAGES = ("README.md", "docs/reference/performance.md")

_PLOT_FOLDER = "docs/reference/"
_PLOTS = {
    "batches": ("dense_10x50.png", "Time per event against batch size, beside BLAS and ONNX Runtime"),
    "depths": ("forest_depths.png", "Time per event and tree against depth, for each engine"),
}
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end of generated -->)", re.DOTALL)
_NOTHING = "The results file has no figures for this."


def _claims(results: Results) -> Iterator[str]:
    """Those for which there are results."""

    def row(suite: str, model: str, events: int | None = None) -> dict[str, Any]:
        return next((r for r in results.suites.get(suite, ()) if (r["model"], r.get("events")) == (model, events)), {})

    def speed(row: dict[str, Any], peer: str) -> str:
        return f"{figure(row['cpu (ns)'] / 1e3)} µs | {row[f'{peer} (ns)'] / row['cpu (ns)']:.1f} times as fast as"

    for name, events in (("Linear_event", 1), ("Linear_64", 64)):
        if dense := row("dense", name, events):
            yield f"| ten dense layers | {events} | {speed(dense, 'ONNX Runtime')} ONNX Runtime |"
    for events, column, peer in ((1, "ONNX Runtime", "ONNX Runtime"), (8192, "trainer", "XGBoost")):
        if forest := row("forests", models.XGBOOST.name, events):
            yield f"| 500 trees of depth 6 | {events:,} | {speed(forest, column)} {peer} |"
    if all(networks := [row("networks", model.name) for model in models.NETWORKS]):
        mean = statistics.geometric_mean(network[RATIO] for network in networks)
        kinds = f"{len(networks)} convolutional, recurrent, graph and transformer networks"
        yield f"| {kinds} | 1 | | {mean:.1f} times as fast as ONNX Runtime, in the geometric mean |"


def _headline(results: Results) -> str:
    if not (claims := list(_claims(results))):
        return _NOTHING
    head = ["| model | events in a call | time an event | speed |", "| --- | --- | --- | --- |"]
    parts = [f"On one core ({results.host['CPU']}, {results.host['instruction set']}):", "\n".join(head + claims)]
    return "\n\n".join([*parts, *[_image("batches", _PLOT_FOLDER)] * ("batches" in results.suites)])


def _image(suite: str, folder: str = "") -> str:
    file, description = _PLOTS[suite]
    return f"![{description}]({folder}{file})"


def _part(name: str, results: Results) -> str:
    if name == "headline":
        return _headline(results)
    if name == "host":
        return (
            table([{"part": key, "in use": value} for key, value in results.host.items()]) if results.host else _NOTHING
        )
    assert name in SUITES, f"a page asks for {name!r}, which is no suite"
    if name not in results.suites:
        return _NOTHING
    return _image(name) if name in _PLOTS else table(results.suites[name])


def _text(page: Path, results: Results) -> str:
    return _GENERATED.sub(lambda match: f"{match[1]}\n{_part(match[2], results)}\n\n{match[3]}", page.read_text())


def _digest(rows: list[Row]) -> str:
    """A plot holds this as a comment, so that it can be checked without drawing it."""
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def out_of_date(checkout: Path) -> list[str]:
    results = Results.read(checkout / RESULTS)
    stale = [page for page in PAGES if (checkout / page).read_text() != _text(checkout / page, results)]
    for suite, (file, _) in _PLOTS.items():
        path, rows = checkout / _PLOT_FOLDER / file, results.suites.get(suite)
        if path.exists() != bool(rows) or (rows and _digest(rows).encode() not in path.read_bytes()):
            stale.append(_PLOT_FOLDER + file)
    return stale


def rewrite(checkout: Path) -> None:
    results = Results.read(checkout / RESULTS)
    for page in PAGES:
        (checkout / page).write_text(_text(checkout / page, results))
    for suite, (file, _) in _PLOTS.items():
        (path := checkout / _PLOT_FOLDER / file).unlink(missing_ok=True)
        if rows := results.suites.get(suite):
            from benchmarks.plots import plot  # Only drawing needs matplotlib.

            plot(suite, rows, path, _digest(rows))


if __name__ == "__main__":
    argparse.ArgumentParser(prog="benchmarks/run pages", description=__doc__).parse_args()
    rewrite(CHECKOUT)
