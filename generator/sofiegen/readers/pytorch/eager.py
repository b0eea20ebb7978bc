"""Runs a copy of the user's module as Python, to find what an export would not keep."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
from torch.utils import _pytree as pytree

from sofiegen.errors import ModelError
from sofiegen.naming import DistinctNames
from sofiegen.readers.pytorch.examples import Example, identifier
from sofiegen.readers.pytorch.loaded import refusing

Results: TypeAlias = dict[str, Any]


def copy_on_cpu(module: Any) -> Any:
    if any(torch.nn.parameter.is_lazy(x) or x.is_meta for x in (*module.parameters(), *module.buffers())):
        raise ModelError("some of its weights have no values yet. Train it or load its weights first.")
    # deepcopy refuses a tensor that a training step has left in an attribute.
    attributes = pytree.tree_leaves([vars(each) for each in module.modules()])
    computed = {id(x): x.detach().clone() for x in attributes if torch.is_tensor(x) and not x.is_leaf}
    with refusing("copy it", "Remove what cannot be copied from its attributes, or give a program from torch.export."):
        return copy.deepcopy(module, computed).cpu()


def evaluating(module: Any) -> Any:
    """Not through `eval`, which some modules refuse."""
    for each in module.modules():
        each.training = False
    return module


@contextmanager
def buffers_restored(module: Any) -> Iterator[None]:
    """A copy shares its lambdas and hooks, through which it may still reach the original."""
    before = [(x, x.clone()) for x in module.buffers() if not torch.nn.parameter.is_lazy(x) and not x.is_meta]
    try:
        yield
    finally:
        for buffer, values in before:
            if not _is_same(buffer, values):
                buffer.data.copy_(values)


def results(function: Callable[..., Results], tensors: list[Any]) -> Results:
    """With the same random numbers each time.

    The mode does nothing but keep attention from its fused kernel, which an export does not use either.
    """
    with torch.no_grad(), torch.random.fork_rng(devices=[]), torch.overrides.BaseTorchFunctionMode():
        torch.default_generator.manual_seed(0)
        return {name: y.clone() for name, y in function(*(x.clone() for x in tensors)).items()}


def flat(module: Any, example: Example) -> Callable[..., Results]:
    """The module as a function from the example's tensors to named outputs."""

    def function(*tensors: Any) -> Results:
        names = DistinctNames()
        outputs = {names.new(_output_name(path)): y for path, y in _tensors_in(example.given_to(module, tensors), ())}
        if not outputs:
            raise ModelError("its `forward` gives no tensor. Return the results from it.")
        return outputs

    return function


def _output_name(path: tuple[object, ...]) -> str:
    if path and isinstance(path[0], str) and path[0]:
        return path[0] if len(path) == 1 else identifier(path)
    return identifier(["output", *path])


def _tensors_in(value: Any, path: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], Any]]:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        value = dict(zip(value._fields, value, strict=True))
    if torch.is_tensor(value):
        yield path, value
    elif isinstance(value, Mapping | tuple | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors_in(item, (*path, key))
    elif value is not None:
        raise ModelError(f"its {_output_name(path)!r} is of type {type(value).__name__}. Return only tensors.")


def variants(tensors: list[Any]) -> list[list[Any]]:
    """An example of zeros would hide most differences. Zero is nearly always a valid index."""
    generator = torch.Generator().manual_seed(0)
    made_up = [
        torch.randn(x.shape, generator=generator).to(x.dtype) if x.is_floating_point() else torch.zeros_like(x)
        for x in tensors
    ]
    mixed = [new if new.is_floating_point() else x for x, new in zip(tensors, made_up, strict=True)]
    return [tensors, mixed, made_up]


def differs(reference: Callable[..., Results], other: Callable[..., Results], tensors: list[Any]) -> bool:
    """Only inputs that the reference takes count."""
    for variant in variants(tensors):
        try:
            expected = results(reference, variant)
        except Exception:
            continue
        try:
            actual = results(other, variant)
        except Exception:
            return True
        if actual.keys() != expected.keys() or not all(_is_close(actual[name], y) for name, y in expected.items()):
            return True
    return False


def _is_close(actual: Any, expected: Any) -> bool:
    """Both come from the same kernels, but threads may order a sum anew. `squeeze` may change the rank alone."""
    if actual.numel() != expected.numel() or not expected.is_floating_point():
        return _is_same(actual.flatten(), expected.flatten())
    tolerance = torch.finfo(expected.dtype).eps ** (2 / 3)
    scale = float(expected.nan_to_num(0, 0, 0).abs().max()) if expected.numel() else 0
    pair = actual.double().flatten(), expected.double().flatten()
    return bool(torch.allclose(*pair, rtol=0, atol=tolerance * scale, equal_nan=True))


def _is_same(first: Any, second: Any) -> bool:
    first, second = first.to_dense(), second.to_dense()
    return bool(first.shape == second.shape and ((first == second) | ((first != first) & (second != second))).all())


def state_of(module: Any) -> dict[str, Any]:
    return {name: x.detach().clone() for name, x in (*module.named_parameters(), *module.named_buffers())}


def refuse_state(module: Any, example: Example, before: Mapping[str, Any]) -> None:
    """`before` is its state before any call."""
    function = flat(module, example)
    is_unsteady = differs(function, function, list(example.tensors.values()))
    after = state_of(module)
    for name in before:
        if name not in after or not _is_same(before[name], after[name]):
            raise ModelError(
                f"its `forward` changes {name!r}, and a compiled model keeps nothing between calls. "
                "Change that only `if self.training`, or pass it in and return its new value."
            )
    if is_unsteady:
        raise ModelError(
            "two calls with one input give different results, and a compiled model would give only one of them. "
            "Keep no state in `forward`, and take random numbers from PyTorch."
        )
