"""What an objective means for prediction: where the sum starts, and how it becomes `y`."""

import re
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.boosting import Fields, quoted
from sofiegen.readers.builder import Builder

Version = tuple[int, ...]


class Link(Enum):
    IDENTITY = auto()
    LOGISTIC = auto()
    RAW_LOGISTIC = auto()
    EXPONENTIAL = auto()
    STEP = auto()
    SOFTMAX = auto()
    BEST_CLASS = auto()
    SORTED = auto()
    GAPS = auto()
    """The first margin is the lowest result. Each other gives, through softplus, the gap to the one before."""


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
    "reg:expectileerror": Link.GAPS,
    "reg:gamma": Link.EXPONENTIAL,
    "reg:linear": Link.IDENTITY,
    "reg:logistic": Link.LOGISTIC,
    "reg:pseudohubererror": Link.IDENTITY,
    "reg:quantileerror": Link.SORTED,
    "reg:squarederror": Link.IDENTITY,
    "reg:squaredlogerror": Link.IDENTITY,
    "reg:tweedie": Link.EXPONENTIAL,
    "survival:aft": Link.EXPONENTIAL,
    "survival:cox": Link.EXPONENTIAL,
}
# Each matters only in training, or repeats the number of outputs.
_PARAMETERS = {
    "aft_loss_param": {"aft_loss_distribution", "aft_loss_distribution_scale"},
    "expectile_loss_param": {"expectile_alpha"},
    "lambda_rank_param": {"num_pairsample", "fix_list_weight"},
    "lambdarank_param": {
        "lambdarank_bias_norm",
        "lambdarank_normalization",
        "lambdarank_num_pair_per_sample",
        "lambdarank_pair_method",
        "lambdarank_score_normalization",
        "lambdarank_unbiased",
        "ndcg_exp_gain",
    },
    "poisson_regression_param": {"max_delta_step"},
    "pseduo_huber_param": {"huber_slope"},  # As 1.6 spelled it.
    "pseudo_huber_param": {"huber_slope"},
    "quantile_loss_param": {"quantile_alpha"},
    "reg_loss_param": {"scale_pos_weight"},
    "softmax_multiclass_param": {"num_class"},
    "tweedie_regression_param": {"tweedie_variance_power"},
}
_POSITION_BIASES = {"ti+", "tj-"}
_LEAST_PROBABILITY = _LEAST_GAP = np.float32(1e-6)


def link_of(objective: Fields, outputs: int, version: Version) -> Link:
    name = objective.text("name")
    if name not in LINKS:
        raise ModelError(f"its objective {quoted(name)} is unknown. Update sofiegen, or train with another objective.")
    objective.only({"name", *_POSITION_BIASES, *_PARAMETERS})
    for key in filter(objective.__contains__, _PARAMETERS):
        objective.section(key).only(_PARAMETERS[key])
    link = LINKS[name]
    if link is Link.SORTED and version < (3, 4):
        return Link.IDENTITY
    if link in (Link.SORTED, Link.GAPS):
        kind = "quantile" if link is Link.SORTED else "expectile"
        levels = len(re.findall(r"[^][(),\s]+", objective.section(f"{kind}_loss_param").text(f"{kind}_alpha")))
        if levels != outputs:
            raise objective.error(f"it has {levels} {kind}s for {outputs} outputs")
        return link if outputs > 1 else Link.IDENTITY
    return link


def base_margin(link: Link, score: NDArray[np.float32], version: Version) -> NDArray[np.float32]:
    """The stored base score as a margin, rounded at each step as that version of XGBoost does."""
    if version < (1, 0):
        return score  # It was stored as a margin then.
    if link is Link.LOGISTIC or (link is Link.RAW_LOGISTIC and version < (1, 3)):
        if version >= (3, 2) and ((score >= 0) & (score <= 1)).all():
            score = np.clip(score, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return -_log(np.reciprocal(score) - np.float32(1))
    if link is Link.GAPS:
        gaps = np.maximum(np.diff(score) - _LEAST_GAP, _LEAST_GAP)
        return np.concatenate([score[:1], gaps + _log(-np.expm1(-gaps.astype(np.float64)).astype(np.float32))])
    return _log(score) if link is Link.EXPONENTIAL else score


def _log(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Through double precision, as the last bit of NumPy's float32 logarithm depends on the CPU."""
    return np.log(values.astype(np.float64)).astype(np.float32)


def prediction(builder: Builder, link: Link, margin: str, outputs: int) -> str:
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
        case Link.SORTED:
            return builder.node("TopK", margin, builder.weight("quantiles", [outputs], np.int64), largest=0)
        case Link.GAPS:
            lowest, others = (builder.node("Columns", margin, indices=part) for part in ([0], range(1, outputs)))
            gaps = builder.node("Add", builder.node("Softplus", others), float(_LEAST_GAP))
            steps = builder.node("Concat", lowest, gaps, axis=1)
            return builder.node("CumSum", steps, builder.weight("axis", 1, np.int64))
