"""Batch normalisation, softmax and dropout, as they act in inference."""

from collections.abc import Callable

from sofiegen.errors import ModelError
from sofiegen.ir.build import reduce
from sofiegen.ir.expression import Function
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor, apply
from sofiegen.ir.views import broadcast_to, checked_axis, reshape
from sofiegen.ops.registry import Operator, operator
from sofiegen.ops.values import integers


def _refuse_training(training: bool) -> None:
    if training:
        raise ModelError("it is in training mode. Export the model for inference (in PyTorch, after model.eval()).")


@operator("BatchNormalization", since=7)
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,  # Used only in training.
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor:
    _refuse_training(bool(training_mode))
    # Statistics are per channel or, without `spatial`, per element of an event.
    shape = (*x.shape[1:2], *[1] * (x.rank - 2)) if spatial else x.shape[1:]

    def aligned(statistic: Tensor) -> Tensor:
        return broadcast_to(reshape(statistic, (*statistic.shape, *[1] * (len(shape) - statistic.rank))), x.shape)

    return (x - aligned(mean)) * aligned(scale / apply(Function.SQRT, variance + epsilon)) + aligned(bias)


@operator("BatchNormalization")
def batch_normalization_6(
    *inputs: Tensor, epsilon: float = 1e-5, momentum: float = 0.9, spatial: int = 1, is_test: int = 0
) -> Tensor:
    return batch_normalization(*inputs, epsilon=epsilon, spatial=spatial, training_mode=not is_test)


@operator("Softmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    exponentials = apply(Function.EXP, x - reduce(Reduction.MAX, x, axis))
    return exponentials / reduce(Reduction.SUM, exponentials, axis)


@operator("LogSoftmax", since=13)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    shifted = x - reduce(Reduction.MAX, x, axis)
    return shifted - apply(Function.LOG, reduce(Reduction.SUM, apply(Function.EXP, shifted), axis))


def _over_trailing_axes(along_last: Callable[[Tensor], Tensor]) -> Operator:
    """Before opset 13, all the axes from `axis` on count as one."""

    def legacy(x: Tensor, *, axis: int = 1) -> Tensor:
        axis = checked_axis(axis, x.rank)
        return reshape(along_last(reshape(x, (*x.shape[:axis], product(x.shape[axis:])))), x.shape)

    return legacy


operator("Softmax")(_over_trailing_axes(softmax))
operator("LogSoftmax")(_over_trailing_axes(log_softmax))


@operator("Dropout")
def dropout_6(x: Tensor, *, is_test: int = 0, ratio: float = 0.5) -> Tensor:
    _refuse_training(not is_test)
    return x


@operator("Dropout", since=7)
def dropout_7(x: Tensor, *, ratio: float = 0.5) -> Tensor:
    return x


@operator("Dropout", since=12)
def dropout(x: Tensor, ratio: Tensor | None = None, training_mode: Tensor | None = None, *, seed: int = 0) -> Tensor:
    _refuse_training(training_mode is not None and any(integers(training_mode, "training_mode")))
    return x
