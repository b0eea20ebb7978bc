"""LinearClassifier and LinearRegressor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.onnx_ml.attributes import malformed
from sofiegen.readers.onnx_ml.expansion import Expansion
from sofiegen.readers.onnx_ml.scores import Labels, both_classes, read_post_transform, regression, transformed


def regressor(this: Expansion) -> list[str]:
    targets = this.attributes.integer("targets", 1)
    return [regression(this, _scores(this, targets, this.attributes.floats("intercepts")), targets)]


def classifier(this: Expansion) -> list[str]:
    this.attributes.ignore("multi_class")  # It records how the model was trained.
    labels, transform = Labels.read(this, "classlabels_ints"), read_post_transform(this)
    intercepts = this.attributes.floats("intercepts")
    if labels.count == 2 and intercepts.size == 1:
        score = _scores(this, 1, intercepts)
        return [labels.by_threshold(this, score, 0), both_classes(this, score, transform, 1)]
    if labels.count < 2:
        raise malformed("it has only one class")
    scores = _scores(this, labels.count, intercepts)
    return [labels.of_best(this, scores), transformed(this, scores, transform)]


def _scores(this: Expansion, columns: int, intercepts: NDArray[Any]) -> str:
    coefficients = this.attributes.floats("coefficients")
    if not 0 < columns <= coefficients.size or coefficients.size % columns or intercepts.size not in (0, columns):
        raise malformed(
            f"it has {coefficients.size} coefficients and {intercepts.size} intercepts for {columns} scores"
        )
    matrix = this.weight("coefficients", coefficients.reshape(columns, -1))
    bias = this.weight("intercepts", intercepts if intercepts.size else np.zeros(columns))
    return this.node("Gemm", this.node("Rows", this.x), matrix, bias, transB=1)
