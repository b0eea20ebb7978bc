"""Takes the architecture and the weights out of each kind of file."""

import json
from dataclasses import dataclass
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.limits import LARGEST_UNPACKED
from sofiegen.readers.archives import unzipped
from sofiegen.readers.keras.hdf5 import Hdf5
from sofiegen.readers.keras.origin import Origin
from sofiegen.readers.signs import KERAS_WEIGHTS, is_hdf5, is_keras_archive


@dataclass(frozen=True)
class Saved:
    architecture: Any
    weights: Hdf5 | None
    origin: Origin


def has_weights(content: bytes) -> bool:
    return is_hdf5(content) or is_keras_archive(content)


def unpack(content: bytes) -> Saved:
    if is_hdf5(content):
        file = Hdf5(content)
        text = file.text("model_config")
        version = "3" if text is None else file.text("keras_version") or "1"
        return Saved(text and _document(text), file, Origin.of(version, file.text("backend")))
    if is_keras_archive(content):
        metadata, config, weights = _members(content, "metadata.json", "config.json", KERAS_WEIGHTS)
        return Saved(_document(config), Hdf5(weights), Origin.of(str(_document(metadata).get("keras_version")), None))
    document = _document(content)
    version = document.get("keras_version", "2" if '"batch_input_shape"' in json.dumps(document) else "3")
    return Saved(document, None, Origin.of(str(version), document.get("backend")))


def weights_of(content: bytes) -> Hdf5:
    return Hdf5(content if is_hdf5(content) else _members(content, KERAS_WEIGHTS)[0])


def architecture_beside(weights: bytes) -> Any:
    """That of a whole model whose file is given for its weights, or None."""
    text: str | bytes | None
    if is_hdf5(weights):
        text = Hdf5(weights).text("model_config")
    else:
        text = unzipped(weights, LARGEST_UNPACKED, "config.json".__eq__).get("config.json")
    return text and _document(text)


def _document(text: str | bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
        document = json.loads(document) if isinstance(document, str) else document
    except (ValueError, RecursionError) as error:
        raise ModelError(f"its JSON is cut short or damaged ({error}). Save or copy the model again.") from None
    if not isinstance(document, dict):
        raise ModelError("its JSON is not that of a Keras model. Save the model again.")
    return document


def _members(content: bytes, *names: str) -> list[bytes]:
    members = unzipped(content, LARGEST_UNPACKED, names.__contains__)
    for name in names:
        if name not in members:
            raise ModelError(f"the archive has no {name}. Save the model again with model.save, without shards.")
    return [members[name] for name in names]
