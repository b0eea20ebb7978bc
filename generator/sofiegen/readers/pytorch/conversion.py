"""From a checked archive to ONNX. This and the modules that it imports need PyTorch."""

from collections.abc import Mapping

from sofiegen.options import Shapes
from sofiegen.readers.pytorch import exported, torchscript
from sofiegen.readers.pytorch.archive import is_exported_program, members_of
from sofiegen.readers.pytorch.replacing import Conversion
from sofiegen.readers.pytorch.safe_program import DESCRIPTION


def convert(archive: bytes, shapes: Shapes, types: Mapping[str, str] | None = None) -> Conversion:
    """`archive` must come from `safe_copy`. `types` are those of an example's tensors, by name and in order."""
    members = members_of(archive)
    if is_exported_program(members):
        return exported.convert(archive, members[DESCRIPTION], shapes, list(types or ()))
    return torchscript.convert(archive, shapes, types or {})
