"""Tells PyTorch's files apart, and copies what is safe to load into a new archive. Nothing here imports PyTorch.

PyTorch is only ever given that copy, so it cannot find a member that the checks did not see.
"""

import io
import re
import zipfile

from sofiegen.errors import ModelError
from sofiegen.limits import LARGEST_FILE
from sofiegen.readers.archives import unzipped
from sofiegen.readers.pytorch import safe_program
from sofiegen.readers.signs import is_pytorch_legacy

WHAT_TO_SAVE = (
    'Save `torch.export.save(torch.export.export(model.eval(), example_inputs), "model.pt2")`, '
    'or `torch.jit.trace(model.eval(), example_inputs).save("model.pt")`.'
)

_SCRIPT_MEMBERS = re.compile(r"(data|constants|traced_inputs)(\.pkl|/\d+)|code/.*\.py|(\.data/)?version|byteorder")
# TorchScript cannot reach Python. These are its ways to reach files, to run while loading, and to call other C++.
_UNSAFE_SCRIPT = re.compile(
    rb"\b(save|from_file|__setstate__|torch\.classes)\b"
    rb'|(?<![\w."])ops\b(?!\.(prim|aten)\.| : )(\.\w+)*'
    rb'|\bgetattr\b(?!\([\w.]+, "[^"\\]*"\))'
)


def is_exported_program(members: dict[str, bytes]) -> bool:
    return "archive_format" in members


def safe_copy(content: bytes) -> bytes:
    if is_pytorch_legacy(content):
        raise _saved_by_pickle(content)
    members = members_of(content)
    if is_exported_program(members):
        kept = safe_program.safe_members(members)
    elif "serialized_exported_program.json" in members:
        raise ModelError(safe_program.TOO_OLD)
    elif "constants.pkl" in members:
        kept = _safe_script_members(members)
    else:
        raise _saved_by_pickle(members.get("data.pkl", b""))
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as archive:
        for name, member in kept.items():
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), member)
    return copy.getvalue()


def members_of(content: bytes) -> dict[str, bytes]:
    """By their names inside the archive's one folder, which is called after the file as it was first saved."""
    return {name.split("/", 1)[-1]: member for name, member in unzipped(content, LARGEST_FILE).items()}


def _saved_by_pickle(pickled: bytes) -> ModelError:
    if b"_forward_hooks" in pickled:
        return ModelError(
            f"this is a whole module pickled by torch.save, and loading one can run any code. {WHAT_TO_SAVE}"
        )
    return ModelError(
        "this is a state dict or a checkpoint from torch.save: it has weights, but not the network. "
        f"Load it into your model with `model.load_state_dict`. {WHAT_TO_SAVE}"
    )


def _safe_script_members(members: dict[str, bytes]) -> dict[str, bytes]:
    """Their pickles go to TorchScript's own reader, which makes only tensors, containers and the archive's classes."""
    kept = {name: member for name, member in members.items() if _SCRIPT_MEMBERS.fullmatch(name)}
    for name in [name for name in kept if name.startswith("code/")]:
        if found := _UNSAFE_SCRIPT.search(kept[name]):
            raise ModelError(
                f"its TorchScript uses {found[0].decode()!r} in {name!r}, which could reach files or code outside the "
                "model. Save a model of PyTorch's ordinary operators, not quantised, or export it to ONNX yourself."
            )
        # A trace names the device that it ran on.
        kept[name] = re.sub(rb'torch\.device\("[\w:]+"\)', b'torch.device("cpu")', kept[name])
    return kept
