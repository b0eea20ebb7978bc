"""Divides LightGBM's text into its header and its trees, each a run of `key=value` lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.readers.boosting import Fields, quoted

_VERSIONS = ("v2", "v3", "v4")
# Early versions go straight on to the importances.
_IMPORTANCES = ("feature importances:", "feature_importances:")
_AFTER_TREES = ("end of trees", *_IMPORTANCES)
# LightGBM predicts for an array without either: they record the training, and how to read a data file.
_SKIPPED_UNTIL = {"parameters:": "end of parameters", "parser:": "end of parser"}


def parse(text: str) -> tuple[Fields, list[Fields], list[Any]]:
    """The header, the trees, and the categories of each categorical column of the DataFrame it was trained on."""
    header = section = Fields({}, "the header")
    trees: list[Fields] = []
    # Only a newline ends a line: `splitlines` would also break at characters that a feature's name may hold.
    lines = filter(None, (line.strip(" \t\r") for line in text.split("\n")))
    for line in lines:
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
    _check_version(header)
    Fields(dict.fromkeys(_unknown_lines(chain([line], lines))), "after the trees").only(())

    # Only the number of sizes counts, as other line ends change the sizes themselves.
    count = header.integers("tree_sizes").size if "tree_sizes" in header else len(trees)
    if count != len(trees):
        fault = "is missing" if len(trees) < count else "is one too many"
        raise ModelError(
            f"tree {min(count, len(trees))} {fault}: the header says {count} trees, but there are {len(trees)}. "
            "Save the model again."
        )
    return header, trees, _category_lists(text)


def _check_version(header: Fields) -> None:
    if header.text("version") not in _VERSIONS:
        raise ModelError(
            f"its format {quoted(header['version'])} is not one of {', '.join(_VERSIONS)}. "
            "Update sofiegen, or save the model with LightGBM 2.1 to 4."
        )


def _unknown_lines(after_trees: Iterator[str]) -> list[str]:
    unknown, in_importances = [], False
    for line in after_trees:
        if in_importances and re.fullmatch(r".*=\d+", line):
            continue
        in_importances = line in _IMPORTANCES
        if line in _SKIPPED_UNTIL:
            next(filter(_SKIPPED_UNTIL[line].__eq__, after_trees), None)
        elif line not in _AFTER_TREES and not line.startswith("pandas_categorical:"):
            unknown.append(line)
    return unknown


def _category_lists(text: str) -> list[Any]:
    _, found, rest = text.rpartition("\npandas_categorical:")
    try:
        lists = json.loads(rest.partition("\n")[0]) if found else None
    except (ValueError, RecursionError):
        raise ModelError("its pandas_categorical line is cut short or damaged. Copy or save the model again.") from None
    return [each if _is_plain(each) else None for each in lists] if isinstance(lists, list) else []


def _is_plain(categories: Any) -> bool:
    return isinstance(categories, list) and all(isinstance(each, str | int | float) for each in categories)
