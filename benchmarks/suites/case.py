"""A suite is a list of cases."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from benchmarks.models import Model
from benchmarks.results import Row
from benchmarks.settings import Settings


@dataclass(frozen=True)
class Case:
    name: str
    rows: Callable[[Settings], Iterable[Row]]
    model: Model | None = None
    variants: tuple[str, ...] = ()
    """The model's builds that it races. They are made on all cores before any timing starts."""


def cases(models: Iterable[Model], rows: Callable[[Model, Settings], Iterable[Row]], *variants: str) -> list[Case]:
    return [Case(model.name, partial(rows, model), model, variants) for model in models]
