"""The support-vector machines of ai.onnx.ml, which are those of libsvm.

Each training keeps another number of vectors, so no weights file could replace them: they belong to the code.
"""

from collections.abc import Sequence
from itertools import accumulate, combinations

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.ir import lookups
from sofiegen.ir.build import cast, full, known, matmul, positions, reduce, reduce_axes
from sofiegen.ir.dtypes import BOOL, FLOAT32, INT64
from sofiegen.ir.expression import Function
from sofiegen.ir.loops import loop
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Symbolic, show
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.ir.views import concat, element, narrow, reshape, transpose
from sofiegen.limits import MOST_SVM_CLASSES
from sofiegen.lowering.registry import ML_DOMAIN, operator
from sofiegen.ops.activation import sigmoid, tanh
from sofiegen.ops.arithmetic import clamp, power
from sofiegen.ops.extremes import arg_extreme
from sofiegen.ops.gather import followed_by, gather

# libsvm's own constants. Its probabilities are those of the step at which it stops.
_LEAST_PROBABILITY = 1e-7
_TOLERANCE = 0.005
_MOST_STEPS = 100


def _floats(values: Sequence[float], *shape: int) -> Tensor:
    return known(np.array(values, np.float32).reshape(shape))


def _sum(x: Tensor) -> Tensor:
    return reduce(Reduction.SUM, x, -1)


def _kernels(x: Tensor, vectors: Sequence[float], count: int, kind: bytes, parameters: Sequence[float]) -> Tensor:
    """[rows, vectors]"""
    if count < 1 or not vectors or len(vectors) % count or len(parameters) != 3:
        raise ModelError("it must have whole support vectors and three kernel_params. Export the model again.")
    features = len(vectors) // count
    rows = cast(reshape(x, (1, x.count)) if x.rank < 2 else x, FLOAT32)
    problem = f"its input has shape {show(x.shape)}, but its support vectors have {features} features"
    require_equal(rows.rank, 2, problem)
    require_equal(rows.shape[1], features, problem)
    columns, (gamma, offset, degree) = known(np.array(vectors, np.float32).reshape(count, -1).T.copy()), parameters
    match kind:
        case b"LINEAR":
            return matmul(rows, columns)
        case b"POLY":
            return power(gamma * matmul(rows, columns) + offset, full((), degree, FLOAT32))
        case b"SIGMOID":
            return tanh(gamma * matmul(rows, columns) + offset)
        case b"RBF":
            differences = followed_by(rows, 1) - columns
            return apply(Function.EXP, -gamma * element(reduce(Reduction.SUM, differences * differences, 1), 1, 0))
    raise ModelError(f"its kernel_type {kind.decode(errors='replace')!r} is unknown. Fit it with a built-in kernel.")


def _refuse_transform(post_transform: bytes) -> None:
    if post_transform != b"NONE":
        raise ModelError("only the post_transform NONE is supported. Export with that, and apply it to the result.")


@operator(f"{ML_DOMAIN}.SVMRegressor")
def regressor(
    x: Tensor,
    *,
    support_vectors: Sequence[float],
    n_supports: int,
    coefficients: Sequence[float],
    rho: Sequence[float],
    kernel_type: bytes = b"LINEAR",
    kernel_params: Sequence[float] = (0, 0, 0),
    one_class: int = 0,
    post_transform: bytes = b"NONE",
) -> Tensor:
    _refuse_transform(post_transform)
    kernels = _kernels(x, support_vectors, n_supports, kernel_type, kernel_params)
    if (len(coefficients), len(rho)) != (n_supports, 1):
        raise ModelError("it must have a coefficient for each support vector, and one rho. Export the model again.")
    score = _sum(kernels * _floats(coefficients, -1)) + rho[0]
    return where(score > 0, 1, -1, FLOAT32) if one_class else score


@operator(f"{ML_DOMAIN}.SVMClassifier")
def classifier(
    x: Tensor,
    *,
    support_vectors: Sequence[float],
    vectors_per_class: Sequence[int],
    coefficients: Sequence[float],
    rho: Sequence[float],
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    kernel_type: bytes = b"LINEAR",
    kernel_params: Sequence[float] = (0, 0, 0),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    post_transform: bytes = b"NONE",
) -> list[Tensor]:
    """Each pair of classes has a score, which is a vote for the first if it is positive."""
    _refuse_transform(post_transform)
    classes, count = len(classlabels_ints), sum(vectors_per_class)
    if classlabels_strings or not 2 <= classes <= MOST_SVM_CLASSES:
        raise ModelError(f"it must have 2 to {MOST_SVM_CLASSES} labels, which are integers. Train it with those.")
    pairs = list(combinations(range(classes), 2))
    lengths = (len(vectors_per_class), len(coefficients), len(rho), len(prob_b))
    expected = (classes, (classes - 1) * count, len(pairs), len(prob_a))
    if lengths != expected or len(prob_a) not in (0, len(pairs)) or min(vectors_per_class) < 0:
        raise ModelError(f"the lengths of its lists do not fit its {classes} classes. Export the model again.")
    kernels = _kernels(x, support_vectors, count, kernel_type, kernel_params)

    # A class's vectors have a row of coefficients for each of the other classes, so this is [rows, class, other].
    rows, table = kernels.shape[0], np.array(coefficients, np.float32).reshape(classes - 1, count)
    parts = [
        matmul(narrow(kernels, 1, start, length), known(table[:, start : start + length].T.copy()))
        for start, length in zip(accumulate(vectors_per_class, initial=0), vectors_per_class, strict=False)
    ]
    shares, (firsts, seconds) = concat(parts, 1), np.array(pairs, np.int64).T
    halves = (firsts * (classes - 1) + seconds - 1, seconds * (classes - 1) + firsts)
    of_first, of_second = (gather(shares, known(half), axis=1) for half in halves)
    scores = of_first + of_second + _floats(rho, -1)

    votes = element(_sum(_by_class(cast(scores > 0, FLOAT32), classes)), 2, 0)
    best = arg_extreme(Reduction.MAX, votes, axis=1, keepdims=0)
    label = lookups.gather(known(np.array(classlabels_ints, np.int64)), (rows,), [best])
    if not prob_a:
        return [label, concat([-scores, scores], 1) if classes == 2 else scores]
    chances = sigmoid(-(scores * _floats(prob_a, -1) + _floats(prob_b, -1)))
    return [label, _coupled(_by_class(clamp(chances, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY), classes), classes)]


def _by_class(chances: Tensor, classes: int) -> Tensor:
    """[rows, i, j] is the chance that class i beats class j, from that of the first of each pair. None beats itself."""
    pairs = classes * (classes - 1) // 2
    places = np.full((classes, classes), 2 * pairs, np.int64)
    firsts, seconds = np.triu_indices(classes, 1)
    places[firsts, seconds], places[seconds, firsts] = np.arange(pairs), pairs + np.arange(pairs)
    return gather(concat([chances, 1 - chances, full((chances.shape[0], 1), 0, FLOAT32)], 1), known(places), axis=1)


def _coupled(wins: Tensor, classes: int) -> Tensor:
    """The probabilities p that best fit the pairs' chances: they minimise p'Qp, one class after another."""
    rows, losses = wins.shape[0], transpose(wins, (0, 2, 1))
    q = where(equal(positions(classes, 1), positions(classes)), _sum(losses * losses), -(wins * losses))

    def residuals(p: Tensor) -> Tensor:
        qp = element(_sum(q * reshape(p, (rows, 1, classes))), 2, 0)
        return _sum(p * qp) - qp

    diagonal = element(_sum(losses * losses), 2, 0)

    def improve(which: Symbolic, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (p,) = states
        change = narrow(residuals(p), 1, which, 1) / narrow(diagonal, 1, which, 1)
        return [where(equal(positions(classes), which), p + change, p) / (1 + change)], []

    def sweep(_: Symbolic, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        p = states[1]
        is_open = reduce(Reduction.MAX, apply(Function.ABS, residuals(p)), 1) >= _TOLERANCE / classes
        (improved,), _stacks = loop(classes, [p], improve)
        any_open = reduce_axes(Reduction.MAX, cast(is_open, INT64), (0, 1)) > 0
        return [reshape(any_open, ()), where(is_open, improved, p)], []

    start = [full((), True, BOOL), full((rows, classes), 1 / classes, FLOAT32)]
    (_, probabilities), _ = loop(_MOST_STEPS, start, sweep, conditional=True)
    return probabilities
