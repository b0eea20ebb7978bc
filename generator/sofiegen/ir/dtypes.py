"""The types of elements."""

import math
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]
Number: TypeAlias = bool | int | float

BOOL = np.dtype(np.bool_)
INT32, INT64, UINT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
BYTES = np.dtype(np.int8), np.dtype(np.uint8)

_INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
SUPPORTED: tuple[DType, ...] = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16, *_INTEGERS, BOOL)


def carrier(dtype: DType) -> DType:
    """The type in memory and in arithmetic. A 16-bit float is a float32 that each node rounds."""
    return FLOAT32 if dtype in (FLOAT16, BFLOAT16) else dtype


def is_float(dtype: DType) -> bool:
    return carrier(dtype).kind == "f"


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def lowest(dtype: DType) -> Number:
    return -math.inf if is_float(dtype) else int(np.iinfo(dtype).min) if is_integer(dtype) else False


def highest(dtype: DType) -> Number:
    return math.inf if is_float(dtype) else int(np.iinfo(dtype).max) if is_integer(dtype) else True
