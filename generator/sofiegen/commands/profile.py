"""The rows of a profile, for the table and the plot."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sofiegen.commands import Facts
from sofiegen.commands.steps import kind_and_nodes
from sofiegen.commands.text import counted


class Row(NamedTuple):
    shares: tuple[float, ...]
    """For each batch size that was profiled."""
    kind: str
    nodes: str


def shares_by_kind(kinds: Sequence[str], shares: Sequence[float]) -> dict[str, float]:
    totals = dict.fromkeys(kinds, 0.0)
    for kind, share in zip(kinds, shares, strict=True):
        totals[kind] += share
    return totals


def kind_rows(results: Facts) -> list[tuple[tuple[float, ...], str, int]]:
    """For each kind of step, dearest first: its shares, its name and the number of its steps."""
    totals = [batch["profile"]["kinds"] for batch in results["batches"] if batch["profile"]]
    counts = Counter(step["kind"] for step in results["steps"])
    rows = [(tuple(total[kind] for total in totals), kind, count) for kind, count in counts.items()]
    return sorted(rows, key=lambda row: -sum(row[0]))


def profile_rows(results: Facts, most: int) -> tuple[list[str], list[Row]]:
    """A title for each batch size, and the dearest steps in the order in which they run. Each column adds up to 1."""
    batches = [batch for batch in results["batches"] if batch["profile"]]
    by_step = zip(*(batch["profile"]["shares"] for batch in batches), strict=True)
    rows = [Row(shares, *kind_and_nodes(step)) for shares, step in zip(by_step, results["steps"], strict=True)]
    dearest = sorted(sorted(range(len(rows)), key=lambda number: -sum(rows[number].shares))[:most])
    shown = [rows[number] for number in dearest]
    rest = tuple(max(1 - sum(row.shares[column] for row in shown), 0) for column in range(len(batches)))
    others = f"{counted(len(rows) - most, 'other step')}, and " * (len(rows) > most)
    return [counted(batch["events"], "event") for batch in batches], [
        *shown,
        Row(rest, "rest", f"{others}the call itself"),
    ]
