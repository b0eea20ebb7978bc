"""Works out how a data frame's columns fill a model's inputs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sofiegen.backends.session.interface import Interface
from sofiegen.errors import ModelError, located
from sofiegen.ir.size import Shape, Size, product, show

Columns: TypeAlias = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    columns: list[str]
    objects: Size | None
    """The size that the columns' length gives or must equal. None if one collection holds the whole input."""
    features_last: bool = True


def arrange(interface: Interface, columns: Columns, ones: Collection[Size] = ()) -> list[Input]:
    """`ones` are the dynamic sizes that are known to be 1."""
    graph = interface.graph
    if graph.seed:
        raise ModelError("it draws random numbers, and a column has no seed to give. Export it in evaluation mode.")
    if columns is None:
        columns = _named_features(interface.feature_names)
    if not isinstance(columns, Mapping) and len(graph.inputs) == 1:
        columns = dict.fromkeys(graph.inputs, columns)
    if not isinstance(columns, Mapping) or set(columns) != set(graph.inputs):
        raise ModelError(f"its inputs are {list(graph.inputs)}. Give a dict with the columns of each.")
    inputs = []
    for name, tensor in graph.inputs.items():
        with located(f"input {name!r} of shape {show(tensor.shape)}"):
            shape = tuple(1 if size in ones else size for size in tensor.shape)
            inputs.append(_input(name, shape, columns[name]))
            _check_order(inputs[-1].columns, interface.feature_names)
    return inputs


def _named_features(names: Sequence[str]) -> list[str]:
    if not names:
        raise ModelError("it does not name its features. Give a list of columns, one for each.")
    # Anything else would run a model's text as code.
    if others := [name for name in names if not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", name, re.ASCII)]:
        raise ModelError(
            f"feature {others[0]!r} is not a column's name. Give a column or an expression for each of {list(names)}."
        )
    return list(names)


def _check_order(columns: list[str], features: Sequence[str]) -> None:
    for position, (column, feature) in enumerate(zip(columns, features, strict=False)):
        if column != feature and column in features:
            raise ModelError(
                f"column {position} is {column!r}, but its features are {list(features)}. "
                f"Keep their order or, if you mean this one, write '({column})'."
            )


def _input(name: str, shape: Shape, given: str | Sequence[str]) -> Input:
    # A set has no order.
    columns = [given] if isinstance(given, str) else [] if isinstance(given, set | frozenset) else list(given)
    if not columns or not all(isinstance(column, str) and column.strip() for column in columns):
        raise ModelError(f"its columns are {given!r}. Give a list of names or expressions.")
    axes = tuple(size for size in shape if size != 1)
    if product(axes) == len(columns):
        return Input(name, shape, columns, 1)
    tables = _tables(axes, len(columns))
    if isinstance(given, str):
        return Input(name, shape, columns, axes[0] if tables and not isinstance(axes[0], int) else None)
    if not tables and not isinstance(shape[0] if shape else 1, int):
        tables = _tables(axes[1:], len(columns))  # The batch is this one event.
    if len(tables) > 1:
        raise ModelError("the columns fit along two of its axes. Name one collection that holds it all, row by row.")
    # One column for a row of fixed width is more likely a short list than a collection.
    if not tables or (len(columns) == 1 and isinstance(tables[0][0], int) and len(shape) < 3):
        raise ModelError(
            f"it does not take {len(columns)} column{'s' * (len(columns) > 1)}. Give a list with one for each feature, "
            "or just the name of a collection that holds them all."
        )
    return Input(name, shape, columns, *tables[0])


def _tables(axes: Shape, features: int) -> list[tuple[Size, bool]]:
    """The ways to see these axes as objects by features: the number of objects, and whether the features come last."""
    if not axes:
        return []
    tables = [(axes[0], True)] if product(axes[1:]) == features else []
    return tables + [(axes[-1], False)] * (len(axes) == 2 and axes[0] == features)
