"""A TorchScript module, traced or scripted, as ONNX."""

import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import onnx
import torch

from sofiegen.errors import ModelError
from sofiegen.options import Shapes
from sofiegen.readers.pytorch.comparison import compare
from sofiegen.readers.pytorch.corrections import corrected
from sofiegen.readers.pytorch.formulas.values import ONNX_TYPES
from sofiegen.readers.pytorch.loaded import Input, Runnable, Sizes, output_names, refuse_training, refusing
from sofiegen.readers.pytorch.renaming import rename
from sofiegen.readers.pytorch.replacing import OPSET, Conversion
from sofiegen.readers.pytorch.torchscript_calls import TorchScriptCalls
from sofiegen.readers.pytorch.traced_inputs import traced_inputs
from sofiegen.readers.pytorch.traced_sizes import doubts

_MOST_TYPINGS_TRIED = 500
_TRY_EXPORT = "Save it with torch.export as .pt2, which covers more."


def convert(archive: bytes, shapes: Shapes, types: Mapping[str, str]) -> Conversion:
    with refusing("load it", "Save it again."):
        module = torch.jit.load(io.BytesIO(archive), map_location="cpu", _restore_shapes=True)
        is_training = getattr(module, "training", False)  # A frozen module has no mode.
        notes = ["it was saved in training mode, and is compiled as after `model.eval()`"] if is_training else []
        traced = traced_inputs(module, archive)
        # Loaded again, as the exporter would take the traced sizes for fixed.
        module = torch.jit.load(io.BytesIO(archive), map_location="cpu").eval()
        frozen = torch._C._freeze_module(module._c)._get_method("forward").graph
    for node in _nodes(frozen):
        if node.kind().startswith("aten::") and node.schema() != "(no schema)":
            names = [argument.name for argument in torch._C.parse_schema(node.schema()).arguments]
            refuse_training(node.kind(), dict(zip(names, (x.toIValue() for x in node.inputs()), strict=False)))

    names = _input_names(module, shapes, traced)
    if traced:
        model = Runnable([replace(traced[name], shape=shapes[name]) for name in names], module)
        pairs = [pair for name in names for pair in zip(shapes[name], traced[name].shape, strict=True)]
        sizes = {size: int(extent) for size, extent in pairs if isinstance(size, str)}
        model = model.fitted(sizes)
    else:
        typings = [[getattr(torch, types[name]) for name in names]] if types else _typings(len(names))
        model, sizes = _working_inputs(module, {name: shapes[name] for name in names}, typings)
        if others := [f"{x.name!r} as {x.dtype}" for x in model.inputs if x.dtype != torch.float32 and not types]:
            notes.append(f"a scripted model does not record its inputs' types; it runs with {', '.join(others)}")
    with refusing("run it", "Check --shape. A trace may work only at the sizes that it was made with."):
        samples = model.samples(sizes)
        result = module(*model.samples(sizes))
    calls = TorchScriptCalls()
    with calls.watching():
        exported = _export(model, samples, result)
    conversion = corrected(exported, calls.untag(exported.graph))
    notes += compare(model, conversion.corrected(), sizes, every_size_varies=True)
    return replace(conversion, notes=notes + (doubts(model, traced, sizes, list(_nodes(frozen))) if traced else []))


def _nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)


def _input_names(module: Any, shapes: Shapes, traced: dict[str, Input]) -> list[str]:
    """The last arguments keep their defaults, unless --shape names them."""
    arguments = list(module.forward.schema.arguments[1:])
    if unknown := [name for name in shapes if name not in [argument.name for argument in arguments]]:
        choices = ", ".join(repr(argument.name) for argument in arguments)
        raise ModelError(f"--shape names {unknown[0]!r}, but the model has no such input. Choose from {choices}.")
    while arguments and arguments[-1].has_default_value() and arguments[-1].name not in shapes:
        arguments.pop()
    for argument in arguments:
        if not torch.TensorType.get().isSubtypeOf(argument.type):
            raise ModelError(
                f"its argument {argument.name!r} is of type {argument.type}, and not a tensor. {_TRY_EXPORT}"
            )
    names = [argument.name for argument in arguments]
    if any(name not in shapes or (traced and len(shapes[name]) != len(traced[name].shape)) for name in names):
        examples = {name: ["N", *traced[name].shape[1:]] if traced else ["N", 28] for name in names}
        flags = " ".join(f"--shape {name}={','.join(map(str, shape))}" for name, shape in examples.items())
        raise ModelError(f"TorchScript needs a size or a name for each axis of each input. Give them, as in {flags}.")
    return names


def _working_inputs(function: Any, shapes: Shapes, typings: Iterable[list[Any]]) -> tuple[Runnable, Sizes]:
    """The first types with which a scripted model runs, and sizes at which it does."""
    names = list(dict.fromkeys(size for shape in shapes.values() for size in shape if isinstance(size, str)))
    leading = {shape[0] for shape in shapes.values() if shape}
    # Images must be large enough for their convolutions.
    choices = [{x: 3 + n if x in leading else least + 4 * n for n, x in enumerate(names)} for least in (8, 64)]
    first_failure = None
    for types in itertools.islice(typings, _MOST_TYPINGS_TRIED):
        model = Runnable(
            [Input(name, dtype, shapes[name]) for name, dtype in zip(shapes, types, strict=True)], function
        )
        for sizes in choices:
            if (failure := model.failure(sizes)) is None:
                return model, sizes
            first_failure = first_failure or failure
    raise ModelError(
        f"PyTorch cannot run it: {first_failure}. Check --shape, and give sizes that must be equal one name."
    )


def _typings(count: int) -> Iterator[list[Any]]:
    """Those with the most float32 come first."""
    reals = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
    for others in range(count + 1):
        for real in reals if others < count else reals[:1]:
            for places in itertools.combinations(range(count), others):
                for types in itertools.product((torch.int64, torch.bool), repeat=others):
                    yield [dict(zip(places, types, strict=True)).get(place, real) for place in range(count)]


def _export(model: Runnable, samples: list[Any], result: Any) -> onnx.ModelProto:
    places = list(_places(result, "result"))
    keys = list(result) if isinstance(result, dict) else getattr(result, "_fields", [])
    axes = {x.name: {axis: size for axis, size in enumerate(x.shape) if isinstance(size, str)} for x in model.inputs}
    file = io.BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::unflatten", _unflatten, OPSET)
    with refusing("export it to ONNX", _TRY_EXPORT):
        # The last two keep each weight as it is, under its own name, even where two have equal values.
        torch.onnx.export(
            _flat_caller(model.function, len(samples), places),
            tuple(samples),
            file,
            dynamo=False,
            opset_version=OPSET,
            input_names=list(axes),
            output_names=output_names(keys, len(places), model.inputs),
            dynamic_axes=axes,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    exported = onnx.ModelProto.FromString(file.getvalue())
    own = {weight.name: weight.name.removeprefix("model.") for weight in exported.graph.initializer}
    interface = {*axes, *(value.name for value in exported.graph.output)}
    rename(exported.graph, {name: short for name, short in own.items() if short not in interface})
    _restore_inputs(exported.graph, model.inputs)
    return exported


def _restore_inputs(graph: onnx.GraphProto, inputs: list[Input]) -> None:
    """The exporter drops those that nothing reads."""
    for place, each in enumerate(inputs):
        if each.name not in [value.name for value in graph.input]:
            graph.input.insert(place, onnx.helper.make_tensor_value_info(each.name, ONNX_TYPES[each.dtype], each.shape))


def _unflatten(graph: Any, x: Any, dim: Any, sizes: Any) -> Any:
    """The exporter's own loses the rank, and with it every attention layer."""
    rank, listed = x.type().dim(), sizes.node()
    count = listed.t("value").numel() if listed.kind() == "onnx::Constant" else listed.inputsSize()
    axis = int(dim.node().t("value")) % rank
    before, after = graph.op("Shape", x, end_i=axis), graph.op("Shape", x, start_i=axis + 1)
    result = graph.op("Reshape", x, graph.op("Concat", before, sizes, after, axis_i=0), allowzero_i=1)
    return result.setType(x.type().with_sizes([None] * (rank - 1 + count)))


def _places(value: Any, place: str) -> Iterator[str]:
    """How TorchScript reaches each tensor in a result."""
    if torch.is_tensor(value):
        yield place
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(item, f"{place}[{json.dumps(key, ensure_ascii=False)}]")
    else:
        raise ModelError(f"it gives a {type(value).__name__}, and not a tensor. Save a model that gives only tensors.")


def _flat_caller(module: Any, count: int, places: list[str]) -> Any:
    """The exporter takes neither lists nor dicts as results, and would make inputs of arguments with defaults."""
    arguments = ", ".join(f"x{number}" for number in range(count))
    caller = torch.nn.Module()
    caller.model = module
    caller = torch.jit.script(caller.eval())
    caller.define(
        f"def forward(self, {arguments}):\n  result = self.model({arguments})\n  return {', '.join(places)}\n"
    )
    return torch.jit._recursive.wrap_cpp_module(caller._c)
