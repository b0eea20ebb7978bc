"""Turns categories, sparse matrices and integers into the numbers that a forest's trainer would make of them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.ir.dtypes import FLOAT32, FLOAT64, DType
from sofiegen.training import Training

# How pandas, Polars, Arrow and Awkward name the type.
_CATEGORICAL = re.compile(r"(\d+ \* )*\??(categor|enum|dictionary)", re.IGNORECASE)

CATEGORY_ADVICE = (
    "Give the numbers that the model saw in training: the values themselves or, if it was trained on a category "
    "column, their codes at that time, with NaN for a missing one."
)


def row_type(training: Training, given: DType, *, in_table: bool) -> DType:
    """The type in which a forest is given these numbers."""
    if given.name == "float64":
        return FLOAT64
    # LightGBM rounds an array of integers, but not a table's column of them.
    keeps_digits = training.compares_doubles and (in_table or training.trainer != "LightGBM")
    return FLOAT64 if keeps_digits and not np.can_cast(given, FLOAT32) else FLOAT32


def is_categorical(column: Any) -> bool:
    if isinstance(column, np.ndarray):
        return False
    return bool(_CATEGORICAL.match(str(getattr(column, "dtype", getattr(column, "type", "")))))


def category_numbers(training: Training, names: list[Any], columns: list[Any]) -> dict[int, NDArray[Any]]:
    """By position, the numbers for each categorical column of a table whose columns are the features."""
    positions = [position for position, column in enumerate(columns) if is_categorical(column)]
    if training.trainer == "scikit-learn":
        return {position: np.asarray(columns[position]) for position in positions}
    known: Mapping[int, list[Any] | None] = dict(enumerate(training.categories))
    if training.trainer == "LightGBM":
        if positions and len(positions) != len(training.categories):
            raise ValueError(
                f"the columns {[names[position] for position in positions]} hold categories, but the model was "
                f"trained on {len(training.categories)} such columns. {CATEGORY_ADVICE}"
            )
        known = dict(zip(positions, training.categories, strict=False))
    return {
        position: _codes(names[position], columns[position], categories, training)
        for position in positions
        if (categories := known.get(position))
    }


def _codes(name: Any, column: Any, categories: list[Any], training: Training) -> NDArray[Any]:
    """Those from training, as the column's own depend on which categories it happens to have."""
    code_of = {category: code for code, category in enumerate(categories)}
    values, positions = _values_and_positions(column)
    codes: NDArray[Any] = np.array([code_of.get(value, math.nan) for value in values], np.float32)[positions]
    if training.trainer == "XGBoost":  # For LightGBM, an unseen category is a missing one.
        for value in (values[position] for position in np.unique(positions[np.isnan(codes)])):
            if value is not None and value == value:
                raise ValueError(
                    f"column {name!r} holds the category {value!r}, which XGBoost did not see in training and "
                    "refuses. Make it a missing value, or train with it."
                )
    return codes


def _values_and_positions(column: Any) -> tuple[list[Any], NDArray[Any]]:
    """Some values, and the position of each row's among them."""
    if hasattr(pandas_parts := getattr(column, "cat", column), "codes"):
        return [*pandas_parts.categories.tolist(), None], np.asarray(pandas_parts.codes)  # -1 is missing.
    values = np.asarray(column).tolist()
    return values, np.arange(len(values))


def is_sparse(given: Any) -> bool:
    return hasattr(type(given), "tocoo")


def dense_rows(training: Training, matrix: Any) -> NDArray[Any]:
    """An entry that is not stored is missing for XGBoost, and zero for the others."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    if entries.dtype.kind == "c" or len(entries.shape) != 2:  # The caller refuses these, as it does such an array.
        return np.asarray(entries.toarray())
    absent = math.nan if training.trainer == "XGBoost" else 0
    rows = np.full(entries.shape, absent, row_type(training, entries.dtype, in_table=False))
    rows[entries.row, entries.col] = entries.data
    return rows
