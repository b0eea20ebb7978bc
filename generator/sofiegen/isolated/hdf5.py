"""What Keras keeps in an HDF5 file. It is read from memory, and nothing outside it is."""

import io
import math
import re
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from sofiegen.isolated.allowance import allow, check_unpacked

_ATTRIBUTES = re.compile(r"model_config|keras_version|backend|(layer|weight)_names\d*")
_OPTIMISER_STATE = ("optimizer_weights/", "optimizer/vars/")
"""It is never read, so it does not count towards the limit."""


def parse(content: bytes) -> tuple[dict[str, dict[str, list[str]]], dict[str, NDArray[Any] | str]]:
    """By path: the attributes of each group, and each dataset's values or why it has none."""
    file = h5py.File(io.BytesIO(content))
    attributes, datasets = {"": _texts(file)}, {}

    def visit(path: str | bytes, item: Any) -> None:
        allow(len(content))
        if isinstance(item, h5py.Group):
            attributes[_text(path)] = _texts(item)
        elif isinstance(item, h5py.Dataset) and not _text(path).startswith(_OPTIMISER_STATE):
            datasets[_text(path)] = item

    file.visititems(visit)  # It follows no soft or external link.
    # Even the shape of a virtual dataset may come from another file.
    own = {path: dataset for path, dataset in datasets.items() if not (dataset.is_virtual or dataset.external)}
    check_unpacked(sum(dataset.nbytes for dataset in own.values()))
    return attributes, {path: _values(dataset, len(content)) for path, dataset in own.items()}


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _texts(group: Any) -> dict[str, list[str]]:
    texts = {}
    for key in filter(_ATTRIBUTES.fullmatch, map(_text, group.attrs)):
        declared = group.attrs.get_id(key)
        # An empty list is saved as one of floats.
        if declared.shape != (0,) and not h5py.check_string_dtype(declared.dtype):
            raise ValueError(f"{key} is not text")
        value = group.attrs[key]
        texts[key] = [_text(each) for each in (value if declared.shape else [value])]
    return texts


def _values(dataset: Any, file_size: int) -> NDArray[Any] | str:
    if dataset.dtype.kind not in "fi":
        return f"is of the type {dataset.dtype}. Save the model in float32."
    if not _is_written(dataset, file_size):
        return "has no values in the file. Save the model again."
    allow(dataset.nbytes)
    return np.asarray(dataset[()])


def _is_written(dataset: Any, file_size: int) -> bool:
    """HDF5 would give zeros in place of what is not."""
    if dataset.chunks is None:
        return dataset.shape is not None and bool(dataset.nbytes <= dataset.id.get_storage_size() <= file_size)
    chunks = math.prod(-(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() >= chunks)
