"""Pooling over windows, and over whole images."""

from sofiegen.readers.keras.graph import FLOAT, Scope, Value, one_of, require_floats, require_rank
from sofiegen.readers.keras.layers.convolution import channel_axis, refuse_uneven_padding_of_torch
from sofiegen.readers.keras.layers.registry import layer


def image_axes(scope: Scope, x: Value, data_format: str | None) -> list[int]:
    """For a layer whose class ends in 1D, 2D or 3D."""
    require_rank(x, int(scope.layer.kind[-2]) + 2)
    return list(range(2, x.rank) if channel_axis(data_format) == 1 else range(1, x.rank - 1))


def _may_pad_unevenly(length: int | None, size: int, stride: int) -> bool:
    if length is None:
        return stride > 1 or size % 2 == 0
    return max(size - (length % stride or stride), 0) % 2 == 1


@layer("MaxPooling{}D", "AveragePooling{}D")
def pooling(
    scope: Scope,
    x: Value,
    *,
    pool_size: list[int],
    padding: str,
    strides: list[int] | None = None,
    data_format: str | None = None,
) -> Value:
    require_rank(x, len(pool_size) + 2)
    is_max, is_same = scope.layer.kind.startswith("Max"), one_of(padding, "padding", "valid", "same") == "same"
    if is_same and not is_max and max(pool_size) > 2:
        shape = scope.layer.input_shape or [None] * x.rank
        lengths = [shape[axis] for axis in image_axes(scope, x, data_format)]
        if any(map(_may_pad_unevenly, lengths, pool_size, strides or pool_size)):
            refuse_uneven_padding_of_torch(scope)
    y = scope.op(
        "MaxPool" if is_max else "AveragePool",
        scope.move_axis(x, channel_axis(data_format), 1),
        kernel_shape=pool_size,
        strides=strides or pool_size,
        auto_pad="SAME_UPPER" if is_same else None,
    )
    return scope.move_axis(y, 1, channel_axis(data_format))


@layer("GlobalMaxPooling{}D")
def global_max_pooling(scope: Scope, x: Value, *, data_format: str | None = None, keepdims: bool = False) -> Value:
    return scope.reduce("ReduceMax", x, image_axes(scope, x, data_format), keepdims)


@layer("GlobalAveragePooling{}D")
def global_average_pooling(scope: Scope, x: Value, *, data_format: str | None = None, keepdims: bool = False) -> Value:
    axes = image_axes(scope, x, data_format)
    if scope.origin.major == 2:
        require_floats(x)
    mask = scope.mask(x.mask) if len(axes) == 1 else None
    if not mask:
        return scope.reduce("ReduceMean", x, axes, keepdims)
    require_rank(mask, 2)
    kept = scope.expand_dims(mask, channel_axis(data_format))
    sums, counts = (
        scope.reduce("ReduceSum", y, axes, keepdims) for y in (scope.where(kept, x, 0), scope.cast(kept, FLOAT))
    )
    return scope.op("Div", sums, counts)
