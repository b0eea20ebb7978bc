"""Operators that make a tensor out of attributes and sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.ir.build import full, known
from sofiegen.ir.dtypes import FLOAT32, SUPPORTED
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import broadcast_to
from sofiegen.ops.registry import operator
from sofiegen.ops.values import single, sizes, unsupported_type


@operator("Constant")
def constant(
    *,
    value: NDArray[Any] | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Tensor:
    """One inside a function. The reader has made stored tensors of all others."""
    forms = [(value, None), (value_float, "f4"), (value_floats, "f4"), (value_int, "i8"), (value_ints, "i8")]
    arrays = [np.asarray(given, dtype) for given, dtype in forms if given is not None]
    if len(arrays) != 1:
        raise ModelError("it must have one value. Export the model again.")
    if arrays[0].dtype not in SUPPORTED:
        raise unsupported_type(arrays[0].dtype.name)
    return known(arrays[0])


@operator("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: NDArray[Any] | None = None) -> Tensor:
    fill = full((), 0.0, FLOAT32) if value is None else single(constant(value=value), "value")
    return broadcast_to(fill, sizes(shape, "shape"))
