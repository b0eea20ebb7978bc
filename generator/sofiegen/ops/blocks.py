"""Operators that trade an image's channels for its resolution."""

from sofiegen.errors import ModelError
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Shape, Size, floor_quotient, show
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import reshape, transpose
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import one_of


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: bytes = b"DCR") -> Tensor:
    batch, depth, height, width = _image_shape(x, blocksize)
    channels = _blocks(depth, blocksize**2)
    if one_of(mode, "mode", "DCR", "CRD") == "DCR":
        blocks = transpose(reshape(x, (batch, blocksize, blocksize, channels, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        blocks = transpose(reshape(x, (batch, channels, blocksize, blocksize, height, width)), (0, 1, 4, 2, 5, 3))
    return reshape(blocks, (batch, channels, height * blocksize, width * blocksize))


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: bytes = b"DCR") -> Tensor:
    batch, channels, height, width = _image_shape(x, blocksize)
    rows, columns = _blocks(height, blocksize), _blocks(width, blocksize)
    order = (0, 3, 5, 1, 2, 4) if one_of(mode, "mode", "DCR", "CRD") == "DCR" else (0, 1, 3, 5, 2, 4)
    blocks = transpose(reshape(x, (batch, channels, rows, blocksize, columns, blocksize)), order)
    return reshape(blocks, (batch, channels * blocksize**2, rows, columns))


def _image_shape(x: Tensor, blocksize: int) -> Shape:
    if x.rank != 4 or blocksize < 1:
        raise ModelError(
            f"it needs four axes and a positive blocksize, but has {show(x.shape)} and {blocksize}. "
            "Export the model again."
        )
    return x.shape


def _blocks(extent: Size, length: int) -> Size:
    count = floor_quotient(extent, length)
    require_equal(count * length, extent, f"an axis of size {extent} is not a multiple of {length}")
    return count
