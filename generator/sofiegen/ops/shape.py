"""Operators that rearrange elements and change no value."""

from collections.abc import Sequence

import onnx

from sofiegen.errors import ModelError
from sofiegen.ir import build
from sofiegen.ir.size import Size, Symbolic, floor_quotient, product, show
from sofiegen.ir.tensor import Tensor, same_size
from sofiegen.ops.registry import integers, operator


@operator("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@operator("Cast")
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Tensor:
    """The other attributes concern only 8-bit floats."""
    if to != onnx.helper.np_dtype_to_tensor_dtype(x.dtype):
        raise ModelError(f"converting {x.dtype} to another type is not supported. Export the model in float32.")
    return x


@operator("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return build.transpose(x, list(reversed(range(x.rank))) if perm is None else perm)


@operator("Concat")
def concat(*tensors: Tensor, axis: int) -> Tensor:
    return build.concat(tensors, axis)


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    wanted = integers(shape, "shape")
    copies_missing_axis = not allowzero and 0 in wanted[x.rank :]
    if wanted.count(-1) > 1 or min(wanted, default=0) < -1 or copies_missing_axis:
        raise ModelError(f"{wanted} is not a valid new shape for {show(x.shape)}. Export the model again.")
    sizes: list[Size] = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(wanted)]
    if -1 in wanted:
        others = product(size for size in sizes if size != -1)
        sizes[wanted.index(-1)] = floor_quotient(x.count, others)
    return build.reshape(x, sizes)


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    split = axis if axis == x.rank else build.checked_axis(axis, x.rank)
    return build.reshape(x, (product(x.shape[:split]), product(x.shape[split:])))


def _distinct_axes(axes: Sequence[int], rank: int) -> set[int]:
    distinct = {build.checked_axis(axis, rank) for axis in axes}
    if len(distinct) != len(axes):
        raise ModelError(f"its axes {list(axes)} name one axis twice. Export the model again.")
    return distinct


@operator("Squeeze")
def squeeze_by_attribute(x: Tensor, *, axes: Sequence[int] = ()) -> Tensor:
    if not axes and any(isinstance(extent, Symbolic) for extent in x.shape):
        raise ModelError(
            f"it has no axes, so the rank of its result depends on the dynamic sizes in {show(x.shape)}. "
            "Name the axes in the model (in PyTorch, x.squeeze(-1)), or fix the sizes with --dim."
        )
    removed = _distinct_axes(axes or [axis for axis, extent in enumerate(x.shape) if extent == 1], x.rank)
    result = build.reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in removed])
    for axis in sorted(removed):
        result.needs += same_size(x.shape[axis], 1, f"axis {axis} of shape {show(x.shape)} is not of size 1")
    return result


@operator("Squeeze", since=13)
def squeeze(x: Tensor, axes: Tensor | None = None) -> Tensor:
    if axes and axes.count == 0 and 1 in x.shape:
        raise ModelError("its axes are empty, which ONNX's tools take to mean both all and none. Name the axes.")
    return squeeze_by_attribute(x, axes=integers(axes, "axes") if axes else ())


@operator("Unsqueeze")
def unsqueeze_by_attribute(x: Tensor, *, axes: Sequence[int]) -> Tensor:
    rank = x.rank + len(axes)
    added = _distinct_axes(axes, rank)
    extents = iter(x.shape)
    return build.reshape(x, [1 if axis in added else next(extents) for axis in range(rank)])


@operator("Unsqueeze", since=13)
def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    return unsqueeze_by_attribute(x, axes=integers(axes, "axes"))
