"""From a checked archive to ONNX. This and the modules that it imports need PyTorch."""

from sofiegen.options import Shapes
from sofiegen.readers.pytorch import exported, torchscript
from sofiegen.readers.pytorch.archive import is_exported_program, members_of
from sofiegen.readers.pytorch.replacing import Conversion
from sofiegen.readers.pytorch.safe_program import DESCRIPTION


def convert(archive: bytes, shapes: Shapes) -> Conversion:
    """`archive` must come from `safe_copy`."""
    members = members_of(archive)
    if is_exported_program(members):
        return exported.convert(archive, members[DESCRIPTION], shapes)
    return torchscript.convert(archive, shapes)
