"""Saves one of PyTorch's objects as the file that it would be. This runs in the user's process, and leaves no trace."""

import inspect
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from sofiegen.errors import ModelError
from sofiegen.options import Shapes
from sofiegen.readers.pytorch import modules
from sofiegen.readers.pytorch.examples import Example, bound
from sofiegen.readers.pytorch.loaded import refusing


class Saved(NamedTuple):
    content: bytes
    shapes: Shapes
    types: Mapping[str, str]
    """Of each input in the example, in order."""
    notes: Sequence[str] = ()


def saved(model: Any, example_inputs: Any, shapes: Shapes, dims: Mapping[str, int]) -> Saved:
    model = getattr(model, "_orig_mod", model)  # From torch.compile.
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        if isinstance(model, torch.export.ExportedProgram):
            if example_inputs is not None:
                raise ModelError("a program from torch.export knows its inputs. Leave out `example_inputs`.")
            return Saved(_content(torch.export.save, model), shapes, {})
        if isinstance(model, torch.jit.ScriptModule):
            return _saved_script(model, example_inputs, shapes)
        if not isinstance(model, torch.nn.Module):
            raise ModelError("this is not a model. Give a torch.nn.Module, or a program from torch.export.")
        if example_inputs is None:
            raise _no_example(inspect.signature(model.forward))
        export = modules.export(model, example_inputs, shapes, dims)
        return Saved(_content(torch.export.save, export.program), export.shapes, _types(export.example), export.notes)


def _saved_script(module: Any, example_inputs: Any, shapes: Shapes) -> Saved:
    content = _content(torch.jit.save, module)
    with refusing("find its `forward`", "Give a module that has one."):
        arguments = module.forward.schema.arguments[1:]
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = inspect.Signature(
        [inspect.Parameter(x.name, kind, default=None if x.has_default_value() else required) for x in arguments]
    )
    if example_inputs is None:
        if not shapes:
            raise _no_example(signature)
        return Saved(content, shapes, {})
    example = bound(signature, example_inputs)
    if example.has_constants or not example.tensors.keys() <= signature.parameters.keys():
        raise ModelError("TorchScript's inputs must be plain tensors. Give the module itself, and not its script.")
    with refusing("load it", "Save it again."):
        copy = torch.jit.load(io.BytesIO(content), map_location="cpu").eval()
    example = modules.fitted(copy, example)
    return Saved(content, example.shapes(shapes, example.batched()), _types(example))


def _no_example(signature: inspect.Signature) -> ModelError:
    names = [name for name, parameter in signature.parameters.items() if parameter.default is parameter.empty]
    example = names[0] if len(names) == 1 else f"({', '.join(names)})"
    return ModelError(
        f"a module does not tell the shapes of its inputs. Add `example_inputs={example}`, with tensors that it takes."
    )


def _types(example: Example) -> dict[str, str]:
    return {name: str(x.dtype).removeprefix("torch.") for name, x in example.tensors.items()}


def _content(save: Any, model: Any) -> bytes:
    file = io.BytesIO()
    with refusing("save it", "Keep to tensors, in tuples and dicts, and to PyTorch's own operators."):
        save(model, file)
    return file.getvalue()
