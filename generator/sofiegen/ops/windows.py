"""The geometry of sliding windows, which convolution and pooling share."""

from collections.abc import Sequence

from sofiegen.errors import ModelError
from sofiegen.ir.primitives import Window
from sofiegen.ir.recording import require_at_most
from sofiegen.ir.size import Shape, Size, ceil_quotient, excess, floor_quotient, show, smaller
from sofiegen.ir.tensor import Tensor
from sofiegen.lowering.values import one_of


def image_axes(x: Tensor) -> range:
    if x.rank < 2:
        raise ModelError(f"its input has shape {show(x.shape)}, without a batch and channels. Export the model again.")
    return range(2, x.rank)


def per_axis(values: Sequence[int], count: int, role: str, least: int) -> Sequence[int]:
    """An attribute with one entry for each axis. Left out, each is `least`."""
    if len(values) not in (0, count) or min(values, default=least) < least:
        raise ModelError(
            f"{role} is {list(values)}, and needs {count} numbers from {least} up. Export the model again."
        )
    return values or [least] * count


def padding_mode(auto_pad: bytes, pads: Sequence[int]) -> str:
    mode = one_of(auto_pad or b"NOTSET", "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if mode != "NOTSET" and any(pads):
        raise ModelError(f"it has both auto_pad={mode} and pads={list(pads)}. Give only one of them.")
    return mode


def split_padding(total: Size, mode: str) -> tuple[Size, Size]:
    """Before and after. An odd element goes to the end under SAME_UPPER, and otherwise to the start."""
    half = floor_quotient(total, 2)
    return (half, total - half) if mode == "SAME_UPPER" else (total - half, half)


def sliding_windows(
    extents: Shape,
    kernel: Sequence[int],
    auto_pad: bytes = b"NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
) -> list[Window]:
    """An axis that is one element too short for any window gives no outputs, as one with no tracks should."""
    rank, mode = len(extents), padding_mode(auto_pad, pads)
    if rank == 0 or len(kernel) != rank:
        raise ModelError(f"its kernel has {len(kernel)} axes, and its input's image {rank}. Export the model again.")
    pads = per_axis(pads, 2 * rank, "pads", 0)
    steps = zip(
        per_axis(kernel, rank, "kernel_shape", 1),
        per_axis(strides, rank, "strides", 1),
        per_axis(dilations, rank, "dilations", 1),
        strict=True,
    )
    windows = []
    for axis, (taps, stride, dilation) in enumerate(steps):
        inputs, span = extents[axis], (taps - 1) * dilation + 1
        if mode.startswith("SAME"):
            outputs = ceil_quotient(inputs, stride)
            before, after = split_padding(excess((outputs - 1) * stride + span - inputs), mode)
        else:
            before, after = pads[axis], pads[rank + axis]
            padded = inputs + before + after
            rounds_up = ceil_mode and mode == "NOTSET" and stride > 1
            problem = f"its window of {span} does not fit in {padded} along axis {axis + 2}"
            require_at_most(span - (stride if rounds_up else 1), padded, problem)
            outputs = floor_quotient(padded - span + stride, stride)
            if rounds_up:
                # A last window may overhang the padding, but not start in it.
                outputs = ceil_quotient(smaller(padded - span + stride, inputs + before), stride)
        windows.append(Window(taps, stride, dilation, before, after, inputs, outputs))
    return windows
