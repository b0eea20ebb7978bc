"""Convolutions. ONNX has the channels first, and the moves of that axis cost nothing (see choose_layouts.py)."""

from typing import Any

from sofiegen.errors import ModelError
from sofiegen.readers.keras.graph import Scope, Value, one_of, require_rank
from sofiegen.readers.keras.layers.activation import activate
from sofiegen.readers.keras.layers.registry import layer, weights


def channel_axis(data_format: str | None) -> int:
    return (
        1
        if one_of(data_format or "channels_last", "data_format", "channels_last", "channels_first") == "channels_first"
        else -1
    )


def refuse_uneven_padding_of_torch(scope: Scope) -> None:
    if scope.origin.backend == "torch" and not scope.origin.since((3, 16)):
        raise ModelError(
            "its padding is uneven, which the torch back end got wrong before Keras 3.16. "
            "Train it again with a later release, or export the model to ONNX from that one."
        )


def _image(scope: Scope, x: Value, kernel_size: list[int], data_format: str | None) -> Value:
    if scope.origin.backend == "theano":
        raise ModelError("it was trained with Theano, which mirrors kernels. Convert it to the TensorFlow back end.")
    require_rank(x, len(kernel_size) + 2)
    return scope.move_axis(x, channel_axis(data_format), 1)


def _filter(scope: Scope, kernel: Value) -> Value:
    return scope.transpose(kernel, [kernel.rank - 1, kernel.rank - 2, *range(kernel.rank - 2)])


def _finished(scope: Scope, y: Value, channels: int, use_bias: bool, data_format: str | None, activation: Any) -> Value:
    y = scope.move_axis(y, 1, -1)
    y = scope.op("Add", y, scope.weight("bias", channels)) if use_bias else y
    return activate(scope, scope.move_axis(y, -1, channel_axis(data_format)), activation)


def _windows(kernel_size: list[int], strides: list[int], dilation_rate: list[int], padding: str) -> dict[str, Any]:
    geometry = {"strides": strides, "dilations": dilation_rate}
    reaches = [(size - 1) * rate for size, rate in zip(kernel_size, dilation_rate, strict=True)]
    if one_of(padding, "padding", "valid", "same", "causal") == "valid":
        return geometry
    if padding == "causal":
        return geometry | {"pads": reaches + [0] * len(reaches)}
    if max(strides) > 1:
        return geometry | {"auto_pad": "SAME_UPPER"}
    return geometry | {"pads": [reach // 2 for reach in reaches] + [reach - reach // 2 for reach in reaches]}


@layer("Conv{}D", variables=weights("kernel", "bias"))
def convolution(
    scope: Scope,
    x: Value,
    *,
    filters: int,
    kernel_size: list[int],
    strides: list[int],
    padding: str,
    dilation_rate: list[int],
    data_format: str | None = None,
    groups: int = 1,
    activation: Any = None,
    use_bias: bool = True,
) -> Value:
    image = _image(scope, x, kernel_size, data_format)
    kernel = _filter(scope, scope.weight("kernel", *kernel_size, None, filters))
    y = scope.op("Conv", image, kernel, group=groups, **_windows(kernel_size, strides, dilation_rate, padding))
    return _finished(scope, y, filters, use_bias, data_format, activation)


@layer("DepthwiseConv1D", "DepthwiseConv2D", variables=weights("depthwise_kernel", "bias"))
@layer("SeparableConv1D", "SeparableConv2D", variables=weights("depthwise_kernel", "pointwise_kernel", "bias"))
def depthwise_convolution(
    scope: Scope,
    x: Value,
    *,
    kernel_size: list[int],
    strides: list[int],
    padding: str,
    dilation_rate: list[int],
    filters: int | None = None,
    depth_multiplier: int = 1,
    data_format: str | None = None,
    groups: int = 1,
    activation: Any = None,
    use_bias: bool = True,
) -> Value:
    one_of(groups, "groups", 1)
    image = _image(scope, x, kernel_size, data_format)
    kernel = scope.weight("depthwise_kernel", *kernel_size, None, depth_multiplier)
    inputs = scope.shape_of_weight("depthwise_kernel")[-2]
    channels = inputs * depth_multiplier
    kernel = _filter(scope, scope.reshape(kernel, [*kernel_size, 1, channels]))
    y = scope.op("Conv", image, kernel, group=inputs, **_windows(kernel_size, strides, dilation_rate, padding))
    if filters and scope.layer.kind.startswith("Separable"):
        mixing = scope.weight("pointwise_kernel", *[1] * len(kernel_size), channels, filters)
        y, channels = scope.op("Conv", y, _filter(scope, mixing)), filters
    return _finished(scope, y, channels, use_bias, data_format, activation)


def _recorded_lengths(scope: Scope, data_format: str | None) -> list[tuple[int, int] | None]:
    """Of the input and the output. They show the output_padding, which Keras 3.0 to 3.14 do not save."""
    layer = scope.layer
    if "output_padding" in layer.config or not (layer.input_shape and layer.output_shape):
        return []
    pairs = [pair if all(pair) else None for pair in zip(layer.input_shape, layer.output_shape, strict=True)]
    return pairs[2:] if channel_axis(data_format) == 1 else pairs[1:-1]


@layer("Conv{}DTranspose", variables=weights("kernel", "bias"))
def transposed_convolution(
    scope: Scope,
    x: Value,
    *,
    filters: int,
    kernel_size: list[int],
    strides: list[int],
    padding: str,
    dilation_rate: list[int] | None = None,
    output_padding: list[int] | int | None = None,
    data_format: str | None = None,
    groups: int = 1,
    activation: Any = None,
    use_bias: bool = True,
) -> Value:
    one_of(groups, "groups", 1)
    is_same = one_of(padding, "padding", "valid", "same") == "same"
    rates = dilation_rate or [1] * len(kernel_size)
    extras = output_padding if isinstance(output_padding, list) else [output_padding] * len(kernel_size)
    lengths = _recorded_lengths(scope, data_format) or [None] * len(kernel_size)
    trimmed = []
    for size, stride, rate, extra, recorded in zip(kernel_size, strides, rates, extras, lengths, strict=True):
        span = (size - 1) * rate + 1
        if recorded:
            trimmed.append((recorded[0] - 1) * stride + span - recorded[1])
        elif extra is None:
            trimmed.append(span - stride if is_same else min(span - stride, 0))
        else:
            trimmed.append((span // 2 * 2 if is_same else 0) - extra)
    if is_same and any(max(total, 0) % 2 for total in trimmed):
        refuse_uneven_padding_of_torch(scope)
    y = scope.op(
        "ConvTranspose",
        _image(scope, x, kernel_size, data_format),
        _filter(scope, scope.weight("kernel", *kernel_size, filters, None)),
        strides=strides,
        dilations=rates,
        pads=[max(total, 0) // 2 for total in trimmed] + [(max(total, 0) + 1) // 2 for total in trimmed],
        output_padding=[max(-total, 0) for total in trimmed],
    )
    return _finished(scope, y, filters, use_bias, data_format, activation)
