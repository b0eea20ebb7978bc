"""Reads an ONNX model's metadata_props, byte for byte."""

import onnx

from sofiegen.readers.network import OWN_KEYS

_LONGEST_SHOWN = 80


def read_metadata(model: onnx.ModelProto) -> tuple[dict[bytes, bytes], tuple[str, ...]]:
    """The entries, and notes on those that could not all be kept under their keys."""
    entries: dict[bytes, bytes] = {}
    notes = []
    for entry in model.metadata_props:
        key, value = _bytes(entry.key), _bytes(entry.value)
        if entries.get(key, value) != value:
            notes.append(f"the metadata key {_shown(key)} has several values; the last is kept, as in ONNX Runtime")
        entries[key] = value
    for key in filter(entries.__contains__, OWN_KEYS):
        free = key
        while free in entries:
            free = b"model." + free
        entries[free] = entries.pop(key)
        notes.append(f"the metadata key {_shown(key)} is sofiegen's own; the model's value is under {_shown(free)}")
    return entries, tuple(dict.fromkeys(notes))


def _bytes(text: str | bytes) -> bytes:
    """Protobuf hands over a string that is not UTF-8 as bytes."""
    return text.encode() if isinstance(text, str) else text


def _shown(key: bytes) -> str:
    return repr(key[:_LONGEST_SHOWN].decode(errors="replace"))
