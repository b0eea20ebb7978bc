"""The exceptions that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class ModelError(Exception):
    """A model, or an option given with it, that cannot be compiled correctly."""


class BuildError(Exception):
    """The C++ compiler could not build or link generated code."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place (the file, a node) in front of any refusal raised inside."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from None
