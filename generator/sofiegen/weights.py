"""Writes the weights file. docs/weights.md has the format, which every later release must still read."""

import hashlib
import json
import struct
import zlib
from typing import Any

import onnx

from sofiegen.errors import ModelError
from sofiegen.readers.network import Network, is_standard

FORMAT_VERSION = 1

_TYPE_NAMES = {"float16": "F16", "float32": "F32", "float64": "F64", "int32": "I32", "uint8": "U8"}


def signature(network: Network) -> str:
    """Identifies the architecture: equal for two trainings of one model, whatever the flags.

    Tensors are identified by position, as exporters number the inner ones differently from run to run.
    Weights keep their names, because the file is looked up by them.
    """
    weights = network.weights
    identities: dict[str, Any] = {value.name: ["input", number] for number, value in enumerate(network.inputs)}
    for name, values in network.stored.items():
        content = name if name in weights else values.astype(str).tolist() if values.dtype.kind in "iub" else None
        identities[name] = ["stored", values.dtype.name, values.shape, content]
    # A forest may be retrained to any size.
    for name, forest in network.forests.items():
        identities[name] = ["forest", name, forest.base.dtype.name, forest.base.size, network.feature_names]
    for number, node in enumerate(network.nodes):
        identities |= {name: ["node", number, slot] for slot, name in enumerate(node.output) if name}
    nodes = [
        [
            "" if is_standard(node.domain) else node.domain,
            node.op_type,
            [identities.get(name) for name in node.input],
            {attribute.name: _attribute_text(attribute) for attribute in node.attribute},
        ]
        for node in network.nodes
    ]
    structure = [network.opset, nodes, [identities.get(name) for name in network.outputs]]
    return hashlib.sha256(json.dumps(structure, sort_keys=True).encode()).hexdigest()


def _attribute_text(attribute: onnx.AttributeProto) -> str:
    """The value alone, spelled so that it does not depend on protobuf's version."""
    numbers = [attribute.i, attribute.f.hex(), *attribute.ints, *(value.hex() for value in attribute.floats)]
    return " ".join(map(str, [*numbers, attribute.s.hex(), *(text.hex() for text in attribute.strings)]))


def serialise(network: Network) -> bytes:
    header: dict[str, Any] = {}
    data = bytearray()
    tensors = network.weights
    for key, forest in network.forests.items():
        tensors |= {f"{key}/{name}": values for name, values in forest.arrays.items()}
    for name, values in sorted(tensors.items()):
        if name == "__metadata__":
            raise ModelError(f"safetensors cannot store a weight called {name!r}. Rename it.")
        start = len(data)
        data += values.astype(values.dtype.newbyteorder("<")).tobytes()
        header[name] = {
            "dtype": _TYPE_NAMES[values.dtype.name],
            "shape": values.shape,
            "data_offsets": [start, len(data)],
        }
    metadata = {
        "sofie.format": str(FORMAT_VERSION),
        "sofie.signature": signature(network),
        "sofie.crc32": str(zlib.crc32(data)),
    }
    text = json.dumps({"__metadata__": metadata, **header}, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data
