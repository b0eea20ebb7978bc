"""Convolution and transposed convolution."""

from collections.abc import Sequence
from typing import cast

from sofiegen.errors import ModelError
from sofiegen.ir.convolution import convolve
from sofiegen.ir.primitives import Window
from sofiegen.ir.recording import require_at_most, require_equal
from sofiegen.ir.size import Size, excess, is_static, show
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import broadcast_to, move_axis
from sofiegen.ops.registry import operator
from sofiegen.ops.windows import padding_mode, per_axis, sliding_windows, split_padding


def _checked_filter(x: Tensor, weights: Tensor, kernel_shape: Sequence[int], group: int) -> tuple[int, ...]:
    if x.rank < 3 or weights.rank != x.rank or not is_static(weights.shape):
        raise ModelError(
            f"its weights of shape {show(weights.shape)} do not suit an input of shape {show(x.shape)}. "
            "They need its rank, at least 3, and a fixed shape."
        )
    shape = cast(tuple[int, ...], weights.shape)
    if (kernel_shape and tuple(kernel_shape) != shape[2:]) or group < 1 or shape[0] % group or 0 in shape[2:]:
        raise ModelError(
            f"its weights of shape {show(shape)} do not suit kernel_shape {list(kernel_shape)} and {group} groups. "
            "Export the model again."
        )
    return shape


def _with_channels_last(
    x: Tensor, weights: Tensor, bias: Tensor | None, windows: list[Window], group: int, *, transposed: bool
) -> Tensor:
    """The moves of the channel axis cost nothing between layers: see choose_layouts.py."""
    channels = weights.shape[0] if transposed else weights.shape[1] * group
    require_equal(x.shape[1], channels, f"its input has {x.shape[1]} channels, and its weights take {channels}")
    image = broadcast_to(move_axis(x, 1, -1), (x.shape[0], *x.shape[2:], channels))
    y = convolve(image, weights, windows, group, transposed=transposed)
    if bias:
        problem = f"its bias has shape {show(bias.shape)}, for {y.shape[-1]} channels"
        require_equal(bias.rank, 1, problem)
        require_equal(bias.count, y.shape[-1], problem)
        y = y + bias
    return move_axis(y, -1, 1)


@operator("Conv")
def conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    kernel = _checked_filter(x, weights, kernel_shape, group)[2:]
    windows = sliding_windows(x.shape[2:], kernel, auto_pad, pads, strides, dilations)
    return _with_channels_last(x, weights, bias, windows, group, transposed=False)


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    kernel = _checked_filter(x, weights, kernel_shape, group)[2:]
    rank, mode = len(kernel), padding_mode(auto_pad, pads)
    pads, extra = per_axis(pads, 2 * rank, "pads", 0), per_axis(output_padding, rank, "output_padding", 0)
    strides, dilations = per_axis(strides, rank, "strides", 1), per_axis(dilations, rank, "dilations", 1)
    # Some exporters put the batch and the channels in front.
    wanted = output_shape and per_axis(output_shape[2 * (len(output_shape) == x.rank) :], rank, "output_shape", 0)
    windows = []
    for axis, inputs in enumerate(x.shape[2:]):
        whole = (inputs - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 + extra[axis]
        before: Size = pads[axis]
        outputs = whole - before - pads[rank + axis]
        if wanted or mode.startswith("SAME"):
            outputs = wanted[axis] if wanted else inputs * strides[axis]
            if not wanted:
                problem = "its stride is wider than its kernel, for which ONNX's tools disagree about auto_pad"
                require_at_most(outputs, whole, problem)
            before, _ = split_padding(excess(whole - outputs), mode)
        require_at_most(0, outputs, f"its padding leaves {outputs} outputs along axis {axis + 2}")
        windows.append(
            Window(kernel[axis], strides[axis], dilations[axis], before, whole - outputs - before, inputs, outputs)
        )
    return _with_channels_last(x, weights, bias, windows, group, transposed=True)
