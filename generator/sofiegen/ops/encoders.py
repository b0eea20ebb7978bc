"""The operators of ai.onnx.ml that select and encode features. Those with weights are in readers/onnx_ml."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir import lookups
from sofiegen.ir.build import cast, known, positions, reduce
from sofiegen.ir.dtypes import FLOAT32, INT64, is_float, is_integer
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.size import product
from sofiegen.ir.tensor import Tensor, equal, where
from sofiegen.ir.views import concat, narrow, pad, reshape
from sofiegen.lowering.registry import ML_DOMAIN, operator
from sofiegen.ops.gather import followed_by, gather

_STRINGS = "strings are not supported. Fit the model on numbers."


@operator(f"{ML_DOMAIN}.ArrayFeatureExtractor")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    """A vector counts as one row."""
    if x.rank == 0 or indices.dtype != INT64:
        raise ModelError("it takes an array and int64 indices. Export the model again.")
    chosen = gather(x, reshape(indices, (indices.count,)), axis=-1)
    return reshape(chosen, (1, indices.count)) if x.rank == 1 else chosen


@operator(f"{ML_DOMAIN}.Binarizer")
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return cast(x > threshold, x.dtype)


@operator(f"{ML_DOMAIN}.FeatureVectorizer")
def feature_vectorizer(*inputs: Tensor, inputdimensions: Sequence[int]) -> Tensor:
    """Each input is cut, or filled with zeros, to its length."""
    if not inputs or len(inputs) != len(inputdimensions) or min(inputdimensions) < 0:
        raise ModelError(f"it has {len(inputs)} inputs of the lengths {list(inputdimensions)}. Export the model again.")
    parts = []
    for x, length in zip(inputs, inputdimensions, strict=True):
        rows = reshape(x, (1, x.count) if x.rank < 2 else (x.shape[0], product(x.shape[1:])))
        if not isinstance(columns := rows.shape[1], int):
            raise ModelError("the rows of its inputs have no fixed length. Give the shape with --shape.")
        parts.append(pad(narrow(cast(rows, FLOAT32), 1, 0, min(length, columns)), 1, 0, max(length - columns, 0)))
    return concat(parts, 1)


def _position(matches: Tensor) -> Tensor:
    """Along the last axis, which goes: that of the first match or, without one, the length."""
    length = matches.shape[-1]
    return reshape(reduce(Reduction.MIN, where(matches, positions(length), length), -1), matches.shape[:-1])


@operator(f"{ML_DOMAIN}.OneHotEncoder")
def one_hot_encoder(
    x: Tensor, *, cats_int64s: Sequence[int] = (), cats_strings: Sequence[bytes] = (), zeros: int = 1
) -> Tensor:
    if cats_strings:
        raise ModelError(_STRINGS)
    if len(set(cats_int64s)) != len(cats_int64s) or not cats_int64s:
        raise ModelError("its categories are missing or repeated. Export the model again.")
    categories = known(np.array(cats_int64s, np.int64))
    # NaN is no category, although it is cast to 0.
    matches = equal(followed_by(cast(x, INT64), 1), categories) & followed_by(equal(x, x), 1)
    if not zeros:  # The lookup makes the call throw for an unknown category.
        matches = equal(followed_by(lookups.gather(categories, x.shape, [_position(matches)]), 1), categories)
    return cast(matches, FLOAT32)


@operator(f"{ML_DOMAIN}.LabelEncoder")
def label_encoder(
    x: Tensor,
    *,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[bytes] = (),
    keys_tensor: NDArray[Any] | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[bytes] = (),
    values_tensor: NDArray[Any] | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: bytes = b"",
    default_tensor: NDArray[Any] | None = None,
) -> Tensor:
    """Of the defaults, only the one of the values' type counts."""
    keys = _one_list("keys", keys_floats, keys_int64s, keys_strings, keys_tensor)
    values = _one_list("values", values_floats, values_int64s, values_strings, values_tensor)
    if default_tensor is None:
        default_tensor = np.array(default_float if is_float(values.dtype) else default_int64).astype(values.dtype)
    if (keys.dtype, keys.size, default_tensor.dtype, default_tensor.size) != (x.dtype, values.size, values.dtype, 1):
        raise ModelError("its input, keys, values and default differ in type or number. Export the model again.")
    if np.unique(keys).size != keys.size:  # The opsets disagree over which counts.
        raise ModelError("one of its keys is repeated. Export the model again.")
    given = followed_by(x, 1)
    matches = equal(given, known(keys))
    if np.isnan(keys).any():
        matches |= ~equal(given, given) & known(np.isnan(keys))
    return lookups.gather(known(np.append(values, default_tensor)), x.shape, [_position(matches)])


def _one_list(
    role: str, floats: Sequence[float], integers: Sequence[int], strings: Sequence[bytes], tensor: NDArray[Any] | None
) -> NDArray[Any]:
    if strings or (tensor is not None and not (is_float(tensor.dtype) or is_integer(tensor.dtype))):
        raise ModelError(_STRINGS)
    lists: list[NDArray[Any] | None] = [np.array(floats, np.float32), np.array(integers, np.int64), tensor]
    given = [each.ravel() for each in lists if each is not None and each.size]
    if len(given) != 1:
        raise ModelError(f"it must have one list of {role}. Export the model again.")
    return given[0]
