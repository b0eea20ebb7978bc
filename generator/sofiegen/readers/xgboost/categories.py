"""The categories of the DataFrame that XGBoost was trained on, which it stores since 3.1."""

from itertools import pairwise
from typing import Any

import numpy as np

from sofiegen.readers.boosting import Fields


def category_lists(booster: Fields) -> list[list[Any] | None]:
    """A list for each feature, or none at all."""
    model = (booster.section("gbtree") if "gbtree" in booster else booster).section("model")
    if "cats" not in model:
        return []
    columns = model.section("cats").only({"enc", "feature_segments", "sorted_idx"}).items("enc")
    return [_categories(Fields(column, "cats").only({"values", "offsets", "type"})) for column in columns]


def _categories(column: Fields) -> list[Any] | None:
    values = column.doubles("values")
    if "offsets" not in column:
        numbers: list[Any] = np.ravel(column["values"]).tolist()  # A double cannot hold every integer.
        return numbers
    # XGBoost measures a name in characters and stores it in bytes, so any but ASCII garbles the list.
    if not ((values >= 0) & (values < 128)).all():
        return None
    text = values.astype(np.uint8).tobytes().decode()
    return [text[start:end] for start, end in pairwise(column.integers("offsets").tolist())]
