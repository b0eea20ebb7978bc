"""The operators that stand before and after a model in a pipeline."""

import math

from sofiegen.errors import ModelError
from sofiegen.readers.onnx_ml.attributes import check_lengths, malformed
from sofiegen.readers.onnx_ml.expansion import Expansion
from sofiegen.readers.onnx_ml.scores import LOWEST, Labels


def scaler(this: Expansion) -> list[str]:
    offset, scale = this.attributes.floats("offset"), this.attributes.floats("scale")
    check_lengths(offset=offset, scale=scale)
    if not scale.size:
        raise malformed("it has no offset and no scale")
    centred = this.node("Sub", this.x, this.node("Like", this.weight("offset", offset), this.x))
    return [this.node("Mul", centred, this.weight("scale", scale))]


def normalizer(this: Expansion) -> list[str]:
    x, norm = this.x, this.attributes.word("norm", ("MAX", "L1", "L2"))
    if norm == "MAX":
        # The greatest value, not magnitude, of those that are not NaN.
        size = this.node("RowMax", this.node("IfLess", LOWEST, x, x, LOWEST))
    elif norm == "L1":
        size = this.node("RowSum", this.node("Abs", x))
    else:
        size = this.node("Sqrt", this.node("RowSum", this.node("Mul", x, x)))
    return [this.node("IfEqual", size, 0, x, this.node("Div", x, size))]


def imputer(this: Expansion) -> list[str]:
    this.attributes.ignore("replaced_value_int64")
    values, replaced = this.attributes.floats("imputed_value_floats"), this.attributes.number("replaced_value_float", 0)
    if not values.size:
        raise ModelError("it has no imputed_value_floats, and only float32 is supported. Export the model in float32.")
    x, imputed = this.x, this.node("Like", this.weight("values", values), this.x)
    if math.isnan(replaced):
        return [this.node("IfEqual", x, x, x, imputed)]
    return [this.node("IfEqual", x, replaced, imputed, x)]


def array_feature_extractor(this: Expansion) -> list[str]:
    (indices,) = this.constants
    if indices.dtype.name != "int64" or not indices.size:
        raise malformed("its indices must be one or more int64 values")
    return [this.node("Columns", this.node("Rows", this.x), indices=indices.ravel().tolist())]


def zip_map(this: Expansion) -> list[str]:
    """The scores stay a dense array, whose columns are in the order of the labels."""
    Labels.read(this, "classlabels_int64s")
    return [this.node("Rows", this.x)]
