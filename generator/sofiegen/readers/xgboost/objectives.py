"""What an objective means for prediction: where the sum starts, and how it becomes `y`."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.boosting import Fields, quoted
from sofiegen.readers.builder import Builder


class Link(Enum):
    IDENTITY = auto()
    LOGISTIC = auto()
    RAW_LOGISTIC = auto()
    EXPONENTIAL = auto()
    STEP = auto()
    SOFTMAX = auto()
    BEST_CLASS = auto()


LINKS = {
    "binary:hinge": Link.STEP,
    "binary:logistic": Link.LOGISTIC,
    "binary:logitraw": Link.RAW_LOGISTIC,
    "count:poisson": Link.EXPONENTIAL,
    "multi:softmax": Link.BEST_CLASS,
    "multi:softprob": Link.SOFTMAX,
    "rank:map": Link.IDENTITY,
    "rank:ndcg": Link.IDENTITY,
    "rank:pairwise": Link.IDENTITY,
    "reg:absoluteerror": Link.IDENTITY,
    "reg:gamma": Link.EXPONENTIAL,
    "reg:linear": Link.IDENTITY,
    "reg:logistic": Link.LOGISTIC,
    "reg:pseudohubererror": Link.IDENTITY,
    "reg:quantileerror": Link.IDENTITY,
    "reg:squarederror": Link.IDENTITY,
    "reg:squaredlogerror": Link.IDENTITY,
    "reg:tweedie": Link.EXPONENTIAL,
    "survival:aft": Link.EXPONENTIAL,
    "survival:cox": Link.EXPONENTIAL,
}
_LEAST_PROBABILITY = np.float32(1e-6)


def link_of(objective: Fields) -> Link:
    name = objective.text("name")
    if name not in LINKS:
        raise ModelError(f"its objective {quoted(name)} is unknown. Update sofiegen, or train with another objective.")
    # These objectives use their parameters, and ranking its position biases, only in training.
    objective.only({"name", "ti+", "tj-", *(key for key in objective.values if key.endswith("_param"))})
    return LINKS[name]


def base_margin(link: Link, score: NDArray[np.float32], version: tuple[int, ...]) -> NDArray[np.float32]:
    """The stored base score as a margin, rounded at each step as that version of XGBoost does."""
    if version < (1, 0):
        return score  # It was stored as a margin then.
    if link is Link.LOGISTIC or (link is Link.RAW_LOGISTIC and version < (1, 3)):
        if version >= (3, 2) and ((score >= 0) & (score <= 1)).all():
            score = np.clip(score, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return -_log(np.reciprocal(score) - np.float32(1))
    return _log(score) if link is Link.EXPONENTIAL else score


def _log(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Through double precision, as the last bit of NumPy's float32 logarithm depends on the CPU."""
    return np.log(values.astype(np.float64)).astype(np.float32)


def prediction(builder: Builder, link: Link, margin: str) -> str:
    match link:
        case Link.IDENTITY | Link.RAW_LOGISTIC:
            return margin
        case Link.LOGISTIC:
            return builder.node("Sigmoid", margin)
        case Link.EXPONENTIAL:
            return builder.node("Exp", margin)
        case Link.STEP:
            return builder.node("IfLess", 0, margin, 1, 0)
        case Link.SOFTMAX:
            return builder.node("Softmax", margin)
        case Link.BEST_CLASS:
            return builder.node("BestColumn", margin)
