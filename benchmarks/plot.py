"""Draws time per event against batch size."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

_LABELS = {"cpu": "rules_sofie, cpu", "blas": "rules_sofie, blas", "onnxruntime": "ONNX Runtime"}


def plot(times: dict[tuple[str, int], dict[str, float]], title: str, path: Path) -> None:
    """`times` holds each contender's nanoseconds an event, by cache state and batch size."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, 2, sharey=True)
    for panel, cache in zip(panels, ("warm", "flushed"), strict=True):
        batches = sorted(batch for state, batch in times if state == cache)
        for (contender, label), marker in zip(_LABELS.items(), "os^", strict=True):
            panel.plot(
                batches, [times[cache, batch][contender] / 1000 for batch in batches], marker=marker, label=label
            )
        panel.set(title=f"{cache} cache", xlabel="events in a call", yscale="log")
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter(ScalarFormatter())
        panel.yaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3, which="both")
    panels[0].set_ylabel("time per event (µs)")
    panels[0].legend()
    figure.savefig(path, dpi=110)
