"""The types and shapes of the inputs that a TorchScript model was traced with."""

import itertools
import pickletools
from collections.abc import Iterator
from typing import Any

import torch

from sofiegen.errors import ModelError
from sofiegen.readers.pytorch.archive import members_of
from sofiegen.readers.pytorch.loaded import Input

_STORAGE_TYPES = {f"torch {name}": dtype for dtype, name in torch.storage._dtype_to_storage_type_map().items()}


def traced_inputs(module: Any, archive: bytes) -> dict[str, Input]:
    """Empty for a scripted model, and for a trace that did not record its inputs."""
    arguments = zip(module.forward.schema.arguments[1:], list(module.graph.inputs())[1:], strict=True)
    types = {argument.name: value.type() for argument, value in arguments}
    if not all(isinstance(each, torch.TensorType) for each in types.values()):
        return {}
    if all(each.sizes() is not None for each in types.values()):
        return {name: Input(name, each.dtype(), each.sizes()) for name, each in types.items()}
    # PyTorch does not restore the type of an input that the model writes to.
    pickled = members_of(archive).get("traced_inputs.pkl")
    recorded = list(itertools.islice(_recorded(pickled), len(types))) if pickled else []
    if 0 < len(recorded) < len(types):
        raise ModelError("its trace does not tell the types of all its inputs. Trace it with a tensor for each.")
    return {name: Input(name, *form) for name, form in zip(types, recorded, strict=False)}


def _recorded(pickled: bytes) -> Iterator[tuple[Any, list[int]]]:
    """Each tensor given to `forward`. The pickle's instructions are only read: none is carried out."""
    instructions = ((code.name, argument) for code, argument, _ in pickletools.genops(pickled))
    remembered: dict[Any, Any] = {}
    last, dtype, is_forward = None, None, False
    for name, argument in instructions:
        if name.endswith("BINPUT"):
            remembered[argument] = last
        elif name == "BINPERSID" and is_forward:
            # After the storage come the offset into it, and the shape.
            before_end = itertools.takewhile(lambda each: "TUPLE" not in each[0], instructions)
            _, *shape = (number for kind, number in before_end if kind.startswith(("BININT", "LONG1")))
            yield dtype, [int(str(size)) for size in shape]
        else:
            last = remembered.get(argument) if name.endswith("BINGET") else argument
            dtype, is_forward = _STORAGE_TYPES.get(str(last), dtype), is_forward or last == "forward"
