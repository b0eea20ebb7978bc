"""Draws the results of `bench`."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sofiegen.commands import Facts
from sofiegen.commands.profile import profile_rows
from sofiegen.commands.progress import stage
from sofiegen.commands.text import printable
from sofiegen.errors import ModelError
from sofiegen.files import write_together

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("png", "pdf", "svg")
_STEPS_SHOWN, _LONGEST_LABEL = 15, 44


class Plot:
    """Made before the timing, so that a missing package is found in good time."""

    def __init__(self, path: Path) -> None:
        self._path, self._format = path, path.suffix[1:].lower()
        if self._format not in _FORMATS:
            raise ModelError(f"--plot is {str(path)!r}. Give a file that ends in .png, .pdf or .svg.")
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise ModelError('--plot needs matplotlib. Run `pip install ".[bench]"` in the checkout.') from None
        self._figure = Figure(layout="constrained")

    def write(self, results: Facts) -> None:
        stage("drawing")
        figure, panels = self._figure, 1 + (results["steps"] is not None)
        figure.set_size_inches(6.5 * panels, 4.5)
        figure.suptitle(printable(f"{Path(results['model']).name} on {results['isa']}"), parse_math=False)
        _draw_times(figure.add_subplot(1, panels, 1), results)
        if results["steps"] is not None:
            _draw_profile(figure.add_subplot(1, panels, 2), results)
        image = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # Of letters in a name that the font lacks.
            figure.savefig(image, format=self._format, dpi=110)
        write_together({self._path: image.getvalue()})


def _draw_times(panel: "Axes", results: Facts) -> None:
    events = [batch["events"] for batch in results["batches"]]
    for name, marker in zip(results["contenders"], "os^Dv", strict=False):
        times = [batch["microseconds_per_event"].get(name, np.nan) for batch in results["batches"]]
        panel.plot(events, times, marker=marker, label=name)
    panel.set(xscale="log", yscale="log", xlabel="events in a call", ylabel="time per event (µs)")
    panel.set_xticks(events, list(map(str, events)))
    panel.set_xticks([], minor=True)
    panel.yaxis.set_major_formatter("{x:g}")
    panel.grid(alpha=0.3, which="both")
    panel.legend()


def _draw_profile(panel: "Axes", results: Facts) -> None:
    titles, rows = profile_rows(results, _STEPS_SHOWN)
    places, height = np.arange(len(rows)), 0.8 / len(titles)
    for column, title in enumerate(titles):
        shares = [100 * row.shares[column] for row in rows]
        panel.barh(places - 0.4 + column * height, shares, height, align="edge", label=title)
    labels = [printable(f"{row.kind.strip()}: {row.nodes}") for row in rows]
    labels = [label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…" for label in labels]
    panel.set_yticks(places, labels, fontsize="small", parse_math=False)
    panel.invert_yaxis()
    panel.set_xlabel("share of the C++ time (%)")
    panel.legend()
