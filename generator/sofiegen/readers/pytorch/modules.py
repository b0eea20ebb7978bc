"""Exports a torch.nn.Module, with as many of its sizes dynamic as it allows.

PyTorch reasons as if no dynamic size were 0 or 1, so an export loses a branch such as `if x.shape[0] == 1` without a
trace. Unlike a file, the module can still be asked: a size at which it differs from its export gets a guard.
"""

import contextlib
import inspect
import io
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from sofiegen.errors import ModelError
from sofiegen.options import Shapes
from sofiegen.readers.pytorch import eager
from sofiegen.readers.pytorch.examples import Example, bound
from sofiegen.readers.pytorch.loaded import Sizes, refusing, summary


class Export(NamedTuple):
    program: Any
    example: Example
    shapes: Shapes
    notes: list[str]


def export(original: Any, example_inputs: Any, shapes: Shapes, dims: Mapping[str, int]) -> Export:
    module = eager.evaluating(eager.copy_on_cpu(original))
    example = bound(inspect.signature(module.forward), example_inputs)
    with eager.buffers_restored(original):
        before = eager.state_of(module)
        example = fitted(module, example)
        eager.refuse_state(module, example, before)
        if any(each.training for each in original.modules()):
            _refuse_training(eager.copy_on_cpu(original), module, example)
        return _most_dynamic(module, example, shapes, dims)


def fitted(module: Any, example: Example) -> Example:
    """With NumPy's arrays in the type of the weights, if the module does not take them as they are."""
    with contextlib.suppress(Exception):
        eager.results(eager.flat(module, example), list(example.tensors.values()))
        return example
    weights = (x.dtype for x in (*module.parameters(), *module.buffers()) if x.is_floating_point())
    example = example.with_reals_of(next(weights, torch.float32))
    with refusing("run it on `example_inputs`", "Give inputs that `module(*example_inputs)` takes."):
        eager.results(eager.flat(module, example), list(example.tensors.values()))
    return example


def _refuse_training(as_given: Any, evaluating: Any, example: Example) -> None:
    """A new module is in training mode, which does no harm unless it shows. Then we cannot know which is meant."""
    if eager.differs(eager.flat(evaluating, example), eager.flat(as_given, example), list(example.tensors.values())):
        raise ModelError(
            "it is in training mode, which changes its results, as dropout and batch normalisation do. "
            "Call `module.eval()` first."
        )


def _most_dynamic(module: Any, example: Example, given: Shapes, dims: Mapping[str, int]) -> Export:
    """The batch leads every input that is as long as the first, or only the first, or none."""
    batched = usual = example.batched()
    cause = ""
    while True:
        shapes = example.shapes(given, batched)
        optional = [name for name in batched if name not in given and _is_dynamic(shapes[name][0], dims)]
        try:
            program, notes = _checked_export(module, example, shapes, dims)
        except ModelError as refusal:
            if not optional:
                raise
            cause = cause or getattr(refusal, "cause", "its `forward` takes no other size")
            fixed = getattr(refusal, "inputs", ())
            rest = [name for name in batched if name not in fixed or name in given]
            batched = rest if rest != batched else batched[: len(batched) > 1]
            continue
        if lost := [f"{name!r} at {len(example.tensors[name])}" for name in usual if name not in (*batched, *given)]:
            notes.append(f"the first axis is fixed for {', '.join(lost)}, as {cause}")
        return Export(program, example, shapes, notes)


def _is_dynamic(size: int | str, dims: Mapping[str, int]) -> bool:
    return isinstance(size, str) and size not in dims


class _FixedSizeError(ModelError):
    def __init__(self, size: str, inputs: list[str], cause: str) -> None:
        super().__init__(f"the size {size} cannot be dynamic, as {cause}. Give it a number in `shape` or `dim`.")
        self.inputs, self.cause = inputs, cause


def _checked_export(module: Any, example: Example, named: Shapes, dims: Mapping[str, int]) -> tuple[Any, list[str]]:
    shapes = {name: [dims.get(x, x) if isinstance(x, str) else x for x in shape] for name, shape in named.items()}
    own = example.sizes(shapes)
    traced = {size: extent if extent > 1 else example.unused_extent() for size, extent in own.items()}
    function = eager.flat(module, example)
    program = _exported(module, function, example.resized(shapes, traced), shapes)
    _require_dynamic(program, shapes)
    exported = program.module()

    def differs(sizes: Sizes) -> bool:
        return eager.differs(function, exported, example.resized(shapes, sizes))

    if differs(traced):
        raise ModelError(
            "its export gives other results than it does. Make `forward` do the same while it is exported."
        )
    if own != traced and differs(own):
        small = next(size for size in own if own[size] != traced[size])
        raise _FixedSizeError(small, [], f"its `forward` does something else when {small} is {own[small]}")
    excluded: list[Sizes] = []
    for sizes in _small_sizes(list(traced)):
        if not any(each.items() <= sizes.items() for each in excluded) and differs(traced | sizes):
            excluded.append(sizes)
    program._guards_code += [" or ".join(f"{_place(shapes, x)} != {n}" for x, n in each.items()) for each in excluded]
    calls = ", or ".join(" and ".join(f"{size} = {n}" for size, n in each.items()) for each in excluded)
    return program, [f"a call with {calls} is refused, as its `forward` does something else there"] * bool(excluded)


def _small_sizes(names: list[str]) -> Iterator[Sizes]:
    """One size or two at a time, and then all of them."""
    for count in sorted({1, 2, len(names)} - {0}):
        for chosen in itertools.combinations(names, count):
            for extents in itertools.product((0, 1), repeat=count) if count <= 2 else [(1,) * count]:
                yield dict(zip(chosen, extents, strict=True))


def _place(shapes: Shapes, size: str) -> str:
    """As PyTorch's guards spell it."""
    number, shape = next((number, shape) for number, shape in enumerate(shapes.values()) if size in shape)
    return f"L['x{number}'].size()[{shape.index(size)}]"


def _exported(module: Any, function: Callable[..., Any], tensors: list[Any], shapes: Shapes) -> Any:
    """Its inputs are x0, x1 and so on, as PyTorch would change some of their real names."""

    class Flat(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *tensors: Any) -> Any:
            return function(*tensors)

    names = ["self", *(f"x{number}" for number in range(len(tensors)))]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    Flat.forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    caller = Flat()
    caller.model = module
    axes = [
        [torch.export.Dim.AUTO if isinstance(size, str) else torch.export.Dim.STATIC for size in shape]
        for shape in shapes.values()
    ]
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # It prints the graph so far when it fails.
            return torch.export.export(caller, tuple(tensors), dynamic_shapes=axes)
    except torch.fx.experimental.symbolic_shapes.GuardOnDataDependentSymNode:
        raise ModelError(
            "its `forward` decides by the values in a tensor, as `if x.sum() > 0` does, and an export holds only one "
            "branch. Write that with `torch.where` or `torch.cond`, or compile `torch.jit.script(module)`."
        ) from None
    except Exception as error:
        raise ModelError(
            f"PyTorch cannot export it: {summary(error)}. Write that part with PyTorch's operators on tensors."
        ) from None


def _require_dynamic(program: Any, shapes: Shapes) -> None:
    values = {node.name: node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"}
    fixed = [
        (size, name)
        for (name, shape), place in zip(shapes.items(), program.graph_signature.user_inputs, strict=True)
        for size, extent in zip(shape, values[place].shape, strict=True)
        if isinstance(size, str) and (isinstance(extent, int) or extent.node.expr.is_number)
    ]
    if fixed:
        cause = "its `forward` makes a plain number of it, as a loop or `len(x)` does and `x.shape[0]` does not"
        raise _FixedSizeError(fixed[0][0], [name for _, name in fixed], cause)
