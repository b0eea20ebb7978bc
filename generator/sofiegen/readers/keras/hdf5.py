"""The content of an HDF5 file."""

import importlib.util
import itertools
from typing import Any

from numpy.typing import NDArray

from sofiegen import isolated
from sofiegen.errors import ModelError


class Hdf5:
    """Paths have no leading slash, and that of the root is empty."""

    def __init__(self, content: bytes) -> None:
        if not importlib.util.find_spec("h5py"):
            raise ModelError(
                'reading Keras files needs h5py. Install the keras extra: pip install ".[keras]" in a checkout.'
            )
        self._attributes: dict[str, dict[str, list[str]]]
        self.datasets: dict[str, NDArray[Any] | str]
        self._attributes, self.datasets = isolated.parsed("hdf5", content, "its HDF5 data")

    @property
    def groups(self) -> list[str]:
        return list(self._attributes)

    def text(self, attribute: str) -> str | None:
        return next(iter(self.names("", attribute)), None)

    def names(self, group: str, attribute: str) -> list[str]:
        """Empty if there is none. Keras splits a long list over numbered attributes."""
        attributes = self._attributes.get(group, {})
        parts = itertools.takewhile(attributes.__contains__, (f"{attribute}{n}" for n in itertools.count()))
        return [name for key in ([attribute] if attribute in attributes else parts) for name in attributes[key]]

    def array(self, path: str) -> NDArray[Any]:
        values = self.datasets.get(path, "is missing, or is kept in another file. Save the model again.")
        if isinstance(values, str):
            raise ModelError(f"the weight {path!r} {values}")
        return values
