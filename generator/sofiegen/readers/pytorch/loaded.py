"""What TorchScript and exported programs have in common once PyTorch has loaded them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch

from sofiegen.errors import ModelError

Sizes: TypeAlias = dict[str, int]
"""A value for each dynamic size."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: Any
    shape: Sequence[int | str]

    def sample(self, sizes: Sizes, *, divides: bool) -> Any:
        """Integers are 0 or 1, which are valid indices nearly everywhere, or else only 1."""
        shape = [sizes[size] if isinstance(size, str) else size for size in self.shape]
        least = int(divides and self.dtype != torch.bool)
        return (torch.randn(shape) if self.dtype.is_floating_point else torch.randint(least, 2, shape)).to(self.dtype)


@dataclass(frozen=True)
class Runnable:
    inputs: list[Input]
    function: Callable[..., Any]
    divides: bool = False
    """Whether it divides by one of its integer inputs."""

    def fitted(self, sizes: Sizes) -> "Runnable":
        """With samples that it can take."""
        return replace(self, divides=True) if "ZeroDivisionError" in (self.failure(sizes) or "") else self

    def samples(self, sizes: Sizes) -> list[Any]:
        torch.manual_seed(0)
        return [each.sample(sizes, divides=self.divides) for each in self.inputs]

    def run(self, samples: list[Any]) -> list[Any]:
        """The flat outputs. A model may write to its inputs, so it gets copies."""
        with torch.no_grad():
            result = self.function(*(sample.clone() for sample in samples))
        return [tensor.detach().clone() for tensor in torch.utils._pytree.tree_leaves(result)]

    def failure(self, sizes: Sizes) -> str | None:
        try:
            self.run(self.samples(sizes))
        except Exception as error:
            return summary(error)
        return None


def summary(error: BaseException) -> str:
    """The line that says what went wrong, from among PyTorch's tracebacks and advice."""
    while error.__cause__:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [type(error).__name__]
    line = lines[-1] if "TorchScript interpreter" in lines[0] else lines[0]
    return (
        re.split(r" Please (feel free|open)|\s+\[Caused by", line)[0].removeprefix("RuntimeError: ")[:400].rstrip(". ")
    )


@contextmanager
def refusing(step: str, remedy: str) -> Iterator[None]:
    """PyTorch raises exceptions of every type."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"PyTorch cannot {step}: {summary(error)}. {remedy}") from None


def output_names(keys: Sequence[object], count: int, inputs: list[Input]) -> list[str]:
    """`keys` are those of a dict or a named tuple that the model gives."""
    taken = {each.name for each in inputs}
    if len(keys) == count and all(key and isinstance(key, str) and key not in taken for key in keys):
        return list(map(str, keys))
    stem = "output"
    while any(name.startswith(stem) for name in taken):
        stem = f"model_{stem}"
    return [stem] if count == 1 else [f"{stem}_{number}" for number in range(count)]


def refuse_training(operator: str, arguments: Mapping[str, object]) -> None:
    """`arguments` are by their names in the operator's schema."""
    trains = any(arguments.get(name) is True for name in ("train", "training", "use_input_stats"))
    drops = any(arguments.get(name) for name in ("p", "dropout"))
    updates = arguments.get("running_mean") is not None
    if arguments.get("dropout_p") or (trains and (drops or updates or "rrelu" in operator)):
        raise ModelError(
            f"it was saved in training mode, which its {operator} has kept. "
            "Call `model.eval()` before tracing or exporting it."
        )
