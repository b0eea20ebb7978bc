"""The exceptions that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class ModelError(Exception):
    """A model, or an option given with it, that cannot be compiled correctly."""


class ValueNeededError(ModelError):
    """A node needs a value when generating, and that value comes from these inputs of the model."""

    def __init__(self, message: str, inputs: list[str]) -> None:
        super().__init__(message)
        self.inputs = inputs


class BuildError(Exception):
    """The C++ compiler could not build or link generated code."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place (the file, a node) in front of any refusal raised inside."""
    try:
        yield
    except ModelError as error:
        error.args = (f"{place}: {error}",)
        raise
