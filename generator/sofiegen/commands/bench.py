"""`sofiegen bench`: time per event beside other tools, and a profile by step."""

import argparse
import json
import os

from sofiegen.checking.reference.sizes import describe_sizes
from sofiegen.commands import Facts, Outcome
from sofiegen.commands.plot import Plot
from sofiegen.commands.profile import kind_rows, profile_rows
from sofiegen.commands.race import IN_PYTHON, Race
from sofiegen.commands.text import figure, table
from sofiegen.commands.timing import ROUND_SECONDS, ROUNDS
from sofiegen.options import Options

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
_STEPS_SHOWN = 30


def run(arguments: argparse.Namespace, options: Options) -> Outcome:
    plot = Plot(arguments.plot) if arguments.plot else None
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    results = Race(arguments.model, options, arguments.batches, arguments.inputs, arguments.without).results()
    if plot:
        plot.write(results)
    return Outcome(json.dumps(results, indent=2).splitlines() if arguments.json else _text(results))


def _text(results: Facts) -> list[str]:
    lines = [
        f"{results['model']} on {results['isa']}, {results['backend']} back end",
        "",
        "microseconds per event",
        *_times(results),
        "",
        f"One thread. Each figure is the median of {ROUNDS} rounds of {1000 * ROUND_SECONDS:.0f} ms or more, "
        "taken in turns on the same inputs.",
        *table(list(results["contenders"].items())),
    ]
    if IN_PYTHON in results["contenders"]:
        lines.append(
            f"A figure in brackets is the time over that of '{IN_PYTHON}', as both pay for a call from Python."
        )
    if results["steps"] is not None:
        lines += ["", "profile: the share of the C++ time, by sampling", *_profile(results)]
    return lines + [""] * bool(results["notes"]) + [f"note: {note}" for note in results["notes"]]


def _times(results: Facts) -> list[str]:
    names = list(results["contenders"])
    rows = [["events", *names, ""]]
    for batch in results["batches"]:
        times = batch["microseconds_per_event"]
        cells = {name: figure(time) for name, time in times.items()}
        for peer in times.keys() & names[2:]:
            cells[peer] += f" ({figure(times[peer] / times[IN_PYTHON])}x)"
        rows.append([str(batch["events"]), *(cells.get(name, "") for name in names), describe_sizes(batch["sizes"])])
    return table(rows, right=range(1 + len(names)))


def _profile(results: Facts) -> list[str]:
    titles, rows = profile_rows(results, _STEPS_SHOWN)
    cells = [(*(f"{share:.1%}" for share in row.shares), row.kind, row.nodes) for row in rows]
    totals = [(*(f"{share:.1%}" for share in shares), str(count), kind) for shares, kind, count in kind_rows(results)]
    return [
        *table([(*titles, "step", "nodes"), *cells], right=range(len(titles))),
        "",
        "the same, by kind of step",
        *table([(*titles, "steps", "kind"), *totals], right=range(len(titles) + 1)),
    ]
