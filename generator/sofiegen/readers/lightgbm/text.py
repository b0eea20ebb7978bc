"""Divides LightGBM's text into its header and its trees, each a run of `key=value` lines."""

import json
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.readers.boosting import Fields, quoted

# Early versions go straight on to the importances.
_AFTER_TREES = ("end of trees", "feature importances:", "feature_importances:")


def parse(text: str) -> tuple[Fields, list[Fields], list[Any]]:
    """The header, the trees, and the categories of each categorical column of the DataFrame it was trained on."""
    header = section = Fields({}, "the header")
    trees: list[Fields] = []
    # Only a newline ends a line: `splitlines` would also break at characters that a feature's name may hold.
    lines = (line.strip(" \t\r") for line in text.split("\n"))
    for line in filter(None, lines):
        key, _, value = line.partition("=")
        if line in _AFTER_TREES:
            break
        if key == "Tree":
            if value != str(len(trees)):
                raise ModelError(f"tree {len(trees)} is missing: {quoted(line)} is in its place. Save the model again.")
            section = Fields({}, f"tree {value}")
            trees.append(section)
        elif key in section:
            raise section.error(f"{quoted(key)} is given twice")
        else:
            section.values[key] = value
    else:
        raise ModelError(f"{section.place}: the file is cut short. Copy or save the model again.")

    # Only the number of sizes counts, as other line ends change the sizes themselves.
    count = header.integers("tree_sizes").size if "tree_sizes" in header else len(trees)
    if count != len(trees):
        fault = "is missing" if len(trees) < count else "is one too many"
        raise ModelError(
            f"tree {min(count, len(trees))} {fault}: the header says {count} trees, but there are {len(trees)}. "
            "Save the model again."
        )
    return header, trees, _category_lists(text)


def _category_lists(text: str) -> list[Any]:
    _, found, rest = text.rpartition("\npandas_categorical:")
    try:
        lists = json.loads(rest.partition("\n")[0]) if found else None
    except (ValueError, RecursionError):
        raise ModelError("its pandas_categorical line is cut short or damaged. Copy or save the model again.") from None
    return [each if _is_plain(each) else None for each in lists] if isinstance(lists, list) else []


def _is_plain(categories: Any) -> bool:
    return isinstance(categories, list) and all(isinstance(each, str | int | float) for each in categories)
