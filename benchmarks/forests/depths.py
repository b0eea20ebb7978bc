"""Times each engine against the depth of the trees, which shows where the choice between them should change."""

import subprocess
from pathlib import Path

from matplotlib.figure import Figure

import sofiegen
from benchmarks.build import compile_object, link_race
from sofiegen.readers import read

Times = dict[tuple[int, str], float]
"""Nanoseconds an event, by batch size and choice of engines."""

_BINNED_ENGINES = {1: "complete", 1024: "sweep"}


def build_engines(example: Path) -> Path:
    """One program serves every forest with the example's features and link."""
    folder = example.parent / "engines"
    objects = []
    for engines in ("linked", "binned", "cheapest"):
        source = sofiegen.generate(example, folder, name=engines, weights="file").source
        assert source
        objects.append(compile_object(source, folder, f"-DSOFIE_FOREST_ENGINES={engines}"))
    return link_race(Path(__file__).with_name("engines.cxx"), objects, folder)


def time_engines(program: Path, model: Path, rounds: int) -> Times:
    weights = sofiegen.generate(model, program.parent, name="timed", weights="file").weights
    lines = subprocess.check_output([program, str(rounds), str(weights)], text=True).splitlines()
    return {(int(batch), engines): float(time) for batch, engines, time in (line.split(",") for line in lines)}


def node_count(model: Path) -> int:
    return sum(forest.arrays["children"].size + forest.arrays["roots"].size for forest in read(model).forests.values())


def plot_depths(times: dict[int, Times], trees: int, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    figure.suptitle(f"{trees} XGBoost trees, one thread")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (batch, binned) in zip(panels, _BINNED_ENGINES.items(), strict=True):
        # Past depth 8 a binned engine may not apply, and the linked one would be timed in its place.
        curves = {"linked": ("linked", "s-", 99), "binned": (binned, "o-", 8), "cheapest": ("as chosen", "k+:", 99)}
        for engines, (label, style, deepest) in curves.items():
            depths = [depth for depth in times if depth <= deepest]
            panel.plot(depths, [times[depth][batch, engines] / trees for depth in depths], style, label=label)
        panel.set(title=f"batches of {batch}", xlabel="depth", yscale="log", xticks=list(times))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3, which="both")
        panel.legend()
    panels[0].set_ylabel("time per event and tree (ns)")
    figure.savefig(path, dpi=110)
