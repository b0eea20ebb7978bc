"""Writes the weights file, which every later release must still read. See docs/reference/weights-format.md."""

import json
import struct
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.readers.network import Network, stored_type
from sofiegen.weights.architecture import Architecture
from sofiegen.weights.format_1 import signature
from sofiegen.weights.interface import input_sizes, interface_digest

__all__ = ["Identity", "identify", "serialise", "signature"]

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Identity:
    """What tells whose weights a file holds. The fields are the file's metadata."""

    signature: str
    interface: str
    sizes: str
    sorted_sizes: str
    weights: str
    """Their names as a JSON array, in the order in which the signature numbers them."""


def identify(network: Network) -> Identity:
    architecture, sizes = Architecture(network), input_sizes(network)
    return Identity(
        architecture.signature,
        interface_digest(network),
        _json(sizes),
        _json(list(map(sorted, sizes))),
        _json(list(architecture.weights)),
    )


def serialise(network: Network, identity: Identity | None = None) -> bytes:
    """Copies each tensor once, as they may take much of the memory."""
    identity = identity or identify(network)
    header: dict[str, Any] = {}
    data, size, checksum = [], 0, 0
    tensors = network.weights
    for key, forest in network.forests.items():
        tensors |= {f"{key}/{name}": values for name, values in forest.arrays.items()}
    for name, values in sorted(tensors.items()):
        if name == "__metadata__":
            raise ModelError(f"safetensors cannot store a weight called {name!r}. Rename it.")
        header[name] = {
            "dtype": stored_type(values.dtype),
            "shape": values.shape,
            "data_offsets": [size, size + values.nbytes],
        }
        data.append(values.ravel().view(np.uint8).data)
        size, checksum = size + values.nbytes, zlib.crc32(data[-1], checksum)
    fields = {"format": FORMAT_VERSION, **vars(identity), "crc32": checksum}
    text = _json({"__metadata__": {f"sofie.{key}": str(value) for key, value in fields.items()}, **header}).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([struct.pack("<Q", len(text)), text, *data])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
