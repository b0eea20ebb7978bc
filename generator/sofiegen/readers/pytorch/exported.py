"""A program from torch.export, as ONNX."""

import io
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind, TensorArgument

from sofiegen.errors import ModelError
from sofiegen.options import Shapes
from sofiegen.readers.pytorch import guards
from sofiegen.readers.pytorch.comparison import compare
from sofiegen.readers.pytorch.corrections import corrected
from sofiegen.readers.pytorch.exported_calls import ExportedCalls
from sofiegen.readers.pytorch.loaded import Input, Runnable, Sizes, output_names, refuse_training, refusing
from sofiegen.readers.pytorch.renaming import name_interface
from sofiegen.readers.pytorch.replacing import OPSET, Conversion


def convert(archive: bytes, description: bytes, shapes: Shapes, input_names: list[str]) -> Conversion:
    """Any `input_names` replace the program's own."""
    described = json.loads(description)
    with refusing("load it", "Save it again, with the PyTorch that is installed here."):
        program = torch.export.load(io.BytesIO(archive))
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                names = [argument.name for argument in node.target._schema.arguments]
                refuse_training(node.target._schema.name, dict(zip(names, node.args, strict=False)) | node.kwargs)

    inputs, sizes, conditions = _inputs(program)
    renamed = dict(zip((each.name for each in inputs), input_names, strict=False))
    inputs = [replace(each, name=renamed.get(each.name, each.name)) for each in inputs]
    _check_shapes(inputs, shapes)
    results = [spec.arg for spec in program.graph_signature.output_specs if spec.kind == OutputKind.USER_OUTPUT]
    if not all(isinstance(result, TensorArgument) for result in results):
        raise ModelError("one of its outputs is not a tensor. Export a model that gives only tensors.")
    names = output_names(described["outputs"], len(results), inputs)
    calls = ExportedCalls()
    with refusing("export it to ONNX", "Write that part of the model with other operators."):
        # The optimiser would take the small number in log(x + 1e-8) for zero.
        exported = torch.onnx.export(
            program, opset_version=OPSET, optimize=False, verbose=False, custom_translation_table=calls.translations()
        ).model_proto
    name_interface(exported.graph, [each.name for each in inputs], names)
    for each, declared in zip(inputs, exported.graph.input, strict=True):
        for dimension, size in zip(declared.type.tensor_type.shape.dim, each.shape, strict=True):
            if isinstance(size, str):
                dimension.dim_param = size
    conversion = corrected(exported, calls.unmark(exported.graph))
    notes = compare(
        Runnable(inputs, _function(program)).fitted(sizes), conversion.corrected(), sizes, every_size_varies=False
    )
    checks = guards.enforce(exported, [*conditions, *described["guards"]] if sizes else [], renamed)
    return replace(conversion, replacements={**conversion.replacements, **checks}, notes=notes)


def _inputs(program: Any) -> tuple[list[Input], Sizes, list[str]]:
    """Also the dynamic sizes at export, and the limits on them, written as guards are.

    The file does not keep the names of the sizes, so they get those of unnamed axes in ONNX.
    """
    values = {node.name: node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"}
    inputs, conditions = [], []
    names: dict[object, str] = {}
    roots: dict[object, str] = {}
    sizes: Sizes = {}
    for spec in program.graph_signature.input_specs:
        if spec.kind != InputKind.USER_INPUT or isinstance(spec.arg, ConstantArgument):
            continue
        name = spec.arg.name
        if not isinstance(spec.arg, TensorArgument):
            raise ModelError(f"its input {name!r} is not a tensor. Export it as a tensor, or as a constant.")
        shape = list(values[name].shape)
        for axis, size in enumerate(shape):
            if isinstance(size, int):
                continue
            formula = size.node.expr
            shape[axis] = names.setdefault(formula, "N" if axis == 0 and "N" not in sizes else f"{name}_{axis}")
            if shape[axis] not in sizes:
                conditions += _conditions(f"L['{name}'].size()[{axis}]", formula, program.range_constraints, roots)
            sizes[shape[axis]] = size.node.hint or 2
        inputs.append(Input(name, values[name].dtype, shape))
    return inputs, sizes, conditions


def _conditions(size: str, formula: Any, ranges: Any, roots: dict[object, str]) -> list[str]:
    """An input's size is `factor * symbol + offset`. `roots` collects how to find each symbol from the inputs."""
    if len(formula.free_symbols) != 1 or not formula.is_polynomial() or formula.as_poly().degree() != 1:
        raise ModelError(f"an input's size is {formula}, which cannot be checked. Export it with a Dim of its own.")
    (symbol,), (factor, offset) = formula.free_symbols, formula.as_poly().all_coeffs()
    if symbol in roots:
        return [f"{size} == {factor} * {roots[symbol]} + {offset}"]
    roots[symbol] = size if formula == symbol else f"(({size} - {offset}) // {factor})"
    conditions = [] if factor == 1 else [f"{size} % {factor} == {offset % factor}"]
    limits = ranges[symbol]
    # PyTorch reasons as if no size were 0 or 1, and accepts both.
    if (least := factor * limits.lower + offset) > 2:
        conditions.append(f"{size} >= {least}")
    if limits.upper < 2**46:
        conditions.append(f"{size} <= {factor * limits.upper + offset}")
    return conditions


def _check_shapes(inputs: list[Input], shapes: Shapes) -> None:
    for each in inputs:
        for axis, (size, given) in enumerate(zip(each.shape, shapes.get(each.name, ()), strict=False)):
            if isinstance(size, int) and given != size:
                raise ModelError(
                    f"axis {axis} of input {each.name!r} was exported as {size}, so --shape cannot make it {given}. "
                    "Export the model again, with that axis in `dynamic_shapes`."
                )


def _function(program: Any) -> Callable[..., Any]:
    """The program with its weights and constant arguments filled in, and without PyTorch's checks of sizes."""
    signature, stored = program.graph_signature, program.state_dict | program.constants

    def function(*tensors: Any) -> list[Any]:
        remaining = iter(tensors)
        arguments = [
            stored[spec.target] if spec.target else spec.arg.value if hasattr(spec.arg, "value") else next(remaining)
            for spec in signature.input_specs
        ]
        results = zip(signature.output_specs, program.graph_module(*arguments), strict=True)
        return [result for spec, result in results if spec.kind == OutputKind.USER_OUTPUT]

    return function
