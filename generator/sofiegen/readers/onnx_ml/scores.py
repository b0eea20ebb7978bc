"""From raw scores to what classifiers and regressors give: post-transforms and labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.onnx_ml.attributes import malformed
from sofiegen.readers.onnx_ml.expansion import Expansion

POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
"""In the order in which TreeEnsemble numbers them."""
LOWEST = float(np.finfo(np.float32).min)

_COUNTS_AS_ZERO = 1e-7
_STRING_LABELS = (
    "its labels are strings, which cannot be an output. "
    "Choose the other outputs with --outputs, or train with integer labels."
)


def read_post_transform(this: Expansion, numbered: bool = False) -> str:
    if numbered:
        name = this.attributes.numbered_word("post_transform", POST_TRANSFORMS, 0)
    else:
        name = this.attributes.word("post_transform", POST_TRANSFORMS)
    if name == "PROBIT":
        raise ModelError("post_transform PROBIT is not supported. Export with NONE, and apply it to the result.")
    return name


def transformed(this: Expansion, scores: str, transform: str) -> str:
    if transform == "LOGISTIC":
        return this.node("Sigmoid", scores)
    if transform == "SOFTMAX":
        return this.node("Softmax", scores)
    if transform == "SOFTMAX_ZERO":
        powers = this.node("Exp", this.node("Sub", scores, this.node("RowMax", scores)))
        kept = this.node("IfLess", _COUNTS_AS_ZERO, this.node("Abs", scores), powers, 0)
        return this.node("Div", kept, this.node("RowSum", kept))
    return scores


def regression(this: Expansion, scores: str, targets: int) -> str:
    transform = read_post_transform(this)
    if targets == 1 and transform != "NONE":
        this.notes.append(f"post_transform {transform} is not applied to a single target, as in ONNX Runtime.")
        return scores
    return transformed(this, scores, transform)


def both_classes(this: Expansion, score: str, transform: str, total: str | float) -> str:
    """Two columns from the score of the second class. Unless they are logistic, they add up to `total`."""
    if transform == "LOGISTIC":
        return this.node("Sigmoid", this.node("Concat", this.node("Neg", score), score, axis=1))
    if transform != "NONE":
        this.notes.append(f"post_transform {transform} is not applied to a single score, as in ONNX Runtime.")
    return this.node("Concat", this.node("Sub", total, score), score, axis=1)


@dataclass(frozen=True)
class Labels:
    count: int
    integers: NDArray[np.int64]
    """Empty if the labels are strings."""

    @staticmethod
    def read(this: Expansion, integers_name: str) -> "Labels":
        integers, strings = this.attributes.integers(integers_name), this.attributes.strings("classlabels_strings")
        if bool(integers.size) == bool(strings):
            raise malformed(f"it must have either {integers_name} or classlabels_strings")
        return Labels(integers.size or len(strings), integers)

    def of_best(self, this: Expansion, scores: str) -> str:
        return self._at(this, this.node("BestColumn", scores))

    def by_threshold(self, this: Expansion, score: str, threshold: str | float) -> str:
        return self._at(this, this.node("IfLess", threshold, score, 1, 0))

    def _at(self, this: Expansion, position: str) -> str:
        if not self.integers.size:
            return this.node("Refused", message=_STRING_LABELS)
        return this.node("Label", position, this.weight("labels", self.integers, np.int64))
