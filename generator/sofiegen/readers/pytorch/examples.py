"""The `example_inputs` of a module, as named tensors whose axes have sizes or names."""

import inspect
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch.utils import _pytree as pytree

from sofiegen.errors import ModelError
from sofiegen.naming import DistinctNames
from sofiegen.options import Shapes
from sofiegen.readers.pytorch.loaded import Sizes


@dataclass(frozen=True)
class Example:
    tensors: dict[str, Any]
    """By the names of the model's inputs, in the order of the parameters of `forward`."""
    from_numpy: frozenset[str]
    call: Any
    """An inspect.BoundArguments, in which a `_Place` stands for each tensor."""

    @property
    def has_constants(self) -> bool:
        return not all(isinstance(x, _Place) for x in pytree.tree_leaves(dict(self.call.arguments)))

    def given_to(self, module: Any, tensors: Iterable[Any]) -> Any:
        """What the module gives for these tensors, in place of the example's."""
        by_name = dict(zip(self.tensors, tensors, strict=True))
        arguments, keywords = pytree.tree_map_only(
            _Place, lambda x: by_name[x.name], (self.call.args, self.call.kwargs)
        )
        return module(*arguments, **keywords)

    def with_reals_of(self, dtype: Any) -> Self:
        """Only NumPy's change, as those are often doubles by chance."""
        reals = {
            name: x.to(dtype) for name, x in self.tensors.items() if name in self.from_numpy and x.is_floating_point()
        }
        return replace(self, tensors=self.tensors | reals)

    def resized(self, shapes: Shapes, sizes: Sizes) -> list[Any]:
        """Its rows are repeated or cut, so the values stay ones that the module takes."""
        tensors = []
        for name, x in self.tensors.items():
            shape = [sizes[size] if isinstance(size, str) else size for size in shapes[name]]
            for axis, extent in enumerate(shape if x.numel() else ()):
                x = x.index_select(axis, torch.arange(extent) % x.shape[axis])
            tensors.append(x.clone() if list(x.shape) == shape else x.new_zeros(shape))
        return tensors

    def sizes(self, shapes: Shapes) -> Sizes:
        sizes: Sizes = {}
        for name, x in self.tensors.items():
            for size, extent in zip(shapes[name], x.shape, strict=True):
                if isinstance(size, str) and sizes.setdefault(size, extent) != extent:
                    raise ModelError(
                        f"the example has both {sizes[size]} and {extent} for the size {size}. "
                        "In `shape`, give sizes that differ their own names."
                    )
        return sizes

    def shapes(self, given: Shapes, batched: Iterable[str]) -> Shapes:
        """As `given`, or else as in the example, but that the inputs in `batched` start with the batch."""
        for name, shape in given.items():
            if name not in self.tensors:
                raise ModelError(f"`shape` names {name!r}, but the inputs are {list(self.tensors)}. Choose from those.")
            if len(shape) != self.tensors[name].dim() or not all(
                str(x).isidentifier() or str(x).isdecimal() for x in shape
            ):
                raise ModelError(
                    f"`shape` gives {name!r} as {list(shape)}, and the example is {list(self.tensors[name].shape)}. "
                    "Give a number or a plain name for each axis."
                )
        own = {name: list(x.shape) for name, x in self.tensors.items()}
        # A number that only repeats the example, as the 2 of an edge index does, says nothing of the batch.
        chosen = (given[name][0] for name in self.batched() if name in given and given[name][0] != own[name][0])
        batch = next(chosen, "N")
        shapes = own | {name: [batch, *own[name][1:]] for name in batched} | dict(given)
        return {name: [x if isinstance(x, str) else int(x) for x in shape] for name, shape in shapes.items()}

    def batched(self) -> list[str]:
        """The inputs that are as long as the first."""
        lengths = {name: len(x) for name, x in self.tensors.items() if x.dim()}
        return [name for name, length in lengths.items() if length == next(iter(lengths.values()))]

    def unused_extent(self) -> int:
        """PyTorch takes a size of 0 or 1 for fixed, and one that equals another axis may fit by chance."""
        used = {extent for x in self.tensors.values() for extent in x.shape}
        return next(extent for extent in itertools.count(2) if extent not in used)


@dataclass(frozen=True)
class _Place:
    name: str


def bound(signature: inspect.Signature, given: Any) -> Example:
    """`signature` is that of `forward`."""
    call = _call(signature, given)
    tensors, from_numpy, names = {}, set(), DistinctNames()

    def placed(stem: list[str], path: Any, value: Any) -> Any:
        parts = [*stem, *(re.sub(r"^\['?|^\.|'?\]$", "", str(key)) for key in path)]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        name = names.new(identifier(parts))
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            from_numpy.add(name)
            value = torch.from_numpy(np.array(value, value.dtype.newbyteorder("="), order="C"))
        if not torch.is_tensor(value) or value.layout != torch.strided or value.is_nested:
            raise ModelError(
                f"the example's {name!r} is a {type(value).__name__}, and not a dense tensor or an array of numbers. "
                "Give one of those, to a module that takes it."
            )
        tensors[name] = value.detach().cpu().contiguous()
        return _Place(name)

    for parameter, value in call.arguments.items():
        stem = [] if signature.parameters[parameter].kind == inspect.Parameter.VAR_KEYWORD else [parameter]
        call.arguments[parameter] = pytree.tree_map_with_path(lambda *leaf, stem=stem: placed(stem, *leaf), value)
    if not tensors:
        raise ModelError("`example_inputs` holds no tensor. Give a tensor or a NumPy array for each input.")
    return Example(tensors, frozenset(from_numpy), call)


def identifier(parts: Iterable[object]) -> str:
    return re.sub(r"\W|^(?=\d)", "_", "_".join(map(str, parts)))


def _call(signature: inspect.Signature, given: Any) -> inspect.BoundArguments:
    if isinstance(given, list) and all(isinstance(x, int | float) for x in pytree.tree_leaves(given)):
        try:
            given = np.array(given)
        except ValueError:
            raise ModelError("`example_inputs` is a ragged list. Give a tuple of tensors.") from None
    try:
        if isinstance(given, Mapping):
            return signature.bind(**given)
        return signature.bind(*given) if isinstance(given, tuple | list) else signature.bind(given)
    except TypeError as error:
        raise ModelError(
            f"`example_inputs` does not fit forward({', '.join(signature.parameters)}): {error}. Give a tuple of its "
            "arguments, or a dict of them by name. If an argument is itself a dict or a tuple, write `(argument,)`."
        ) from None
