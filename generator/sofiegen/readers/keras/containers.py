"""Takes the architecture and the weights out of each kind of file."""

import json
import re
from dataclasses import dataclass
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.limits import LARGEST_UNPACKED
from sofiegen.readers.archives import unzipped
from sofiegen.readers.keras.hdf5 import Hdf5, is_hdf5
from sofiegen.readers.keras.origin import Origin

_ARCHIVED_WEIGHTS = "model.weights.h5"
_NEAR_AN_END = 2**16
# json.dump(model.to_json(), file) is a common way to save one, and gives a string that holds the JSON.
_ARCHITECTURE = re.compile(r'\s*"?\{.*"class_name\\?"\s*:', re.DOTALL)


@dataclass(frozen=True)
class Saved:
    architecture: Any
    weights: Hdf5 | None
    origin: Origin


def recognises(content: bytes) -> bool:
    head = content[:_NEAR_AN_END].decode(json.detect_encoding(content), errors="replace")
    return has_weights(content) or bool(_ARCHITECTURE.match(head) and '"learner"' not in head)


def has_weights(content: bytes) -> bool:
    return is_hdf5(content) or _is_archive(content)


def _is_archive(content: bytes) -> bool:
    """By its first member, which a file that is cut short still has, or else by its table of contents."""
    return content.startswith(b"PK\3\4") and (
        content.startswith(b"metadata.json", 30) or _ARCHIVED_WEIGHTS.encode() in content[-_NEAR_AN_END:]
    )


def unpack(content: bytes) -> Saved:
    if is_hdf5(content):
        file = Hdf5(content)
        text = file.text("model_config")
        version = "3" if text is None else file.text("keras_version") or "1"
        return Saved(text and _document(text), file, Origin.of(version, file.text("backend")))
    if _is_archive(content):
        metadata, config, weights = _members(content, "metadata.json", "config.json", _ARCHIVED_WEIGHTS)
        return Saved(_document(config), Hdf5(weights), Origin.of(str(_document(metadata).get("keras_version")), None))
    document = _document(content)
    version = document.get("keras_version", "2" if '"batch_input_shape"' in json.dumps(document) else "3")
    return Saved(document, None, Origin.of(str(version), document.get("backend")))


def weights_of(content: bytes) -> Hdf5:
    return Hdf5(content if is_hdf5(content) else _members(content, _ARCHIVED_WEIGHTS)[0])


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
