"""Draws a suite's rows."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.suites.forests import TREES_AT_EACH_DEPTH


def _batches(figure: Figure, panels: Any, rows: list[dict[str, Any]]) -> None:
    figure.suptitle("10 dense layers of width 50, one thread")
    curves = {"cpu": ("rules_sofie, cpu", "o-"), "blas": ("rules_sofie, blas", "s-"), "ONNX Runtime": (None, "^-")}
    for panel, cache in zip(panels, ("warm", "flushed"), strict=True):
        for name, (label, style) in curves.items():
            points = sorted((row["events"], row[f"{name} (ns)"] / 1e3) for row in rows if row["cache"] == cache)
            panel.plot(*zip(*points, strict=True), style, label=label or name)
        panel.set(title=f"{cache} cache", xlabel="events in a call")
        panel.set_xscale("log", base=2)
    panels[0].set_ylabel("time per event (µs)")


def _depths(figure: Figure, panels: Any, rows: list[dict[str, Any]]) -> None:
    figure.suptitle(f"{TREES_AT_EACH_DEPTH} XGBoost trees, one thread")
    for panel, (batch, binned) in zip(panels, {1: "complete", 1024: "sweep"}.items(), strict=True):
        # Past depth 8 a binned engine may not apply, and the linked one would be timed in its place.
        curves = {"linked": ("linked", "s-", 99), "binned": (binned, "o-", 8), "cheapest": ("as chosen", "k+:", 99)}
        for name, (label, style, deepest) in curves.items():
            shown = [row for row in rows if row["events"] == batch and row["depth"] <= deepest]
            points = sorted((row["depth"], row[f"{name} (ns)"] / TREES_AT_EACH_DEPTH) for row in shown)
            panel.plot(*zip(*points, strict=True), style, label=label)
        panel.set(title=f"batches of {batch}", xlabel="depth", xticks=sorted({row["depth"] for row in rows}))
    panels[0].set_ylabel("time per event and tree (ns)")


def plot(suite: str, rows: list[dict[str, Any]], path: Path, comment: str) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    {"batches": _batches, "depths": _depths}[suite](figure, panels, rows)
    for panel in panels:
        panel.set_yscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter("")
        panel.grid(alpha=0.3, which="both")
        panel.legend()
    figure.savefig(path, dpi=110, metadata={"Comment": comment})
