"""Writes the weights file. docs/weights.md has the format, which every later release must still read."""

import hashlib
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import onnx

from sofiegen.errors import ModelError
from sofiegen.readers.network import Network, is_standard
from sofiegen.readers.onnx_file import TensorReader

FORMAT_VERSION = 1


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
    structure = [network.opset, *_describe(network.nodes, network.outputs, identities, "node")]
    for key, function in sorted(network.functions.items()):
        given: dict[str, Any] = {name: ["input", number] for number, name in enumerate(function.input)}
        defaults = {attribute.name: _attribute_text(attribute) for attribute in function.attribute_proto}
        structure.append([key, defaults, *_describe(function.node, function.output, given, "node")])
    return hashlib.sha256(json.dumps(structure, sort_keys=True).encode()).hexdigest()


def _describe(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], outer: dict[str, Any], kind: str) -> list[Any]:
    identities = outer | {
        name: [kind, number, slot] for number, node in enumerate(nodes) for slot, name in enumerate(node.output) if name
    }

    def value_of(attribute: onnx.AttributeProto) -> Any:
        if not attribute.HasField("g"):
            return _attribute_text(attribute)
        graph, inner = attribute.g, f"inner {kind}"
        given = {value.name: [inner, "input", number] for number, value in enumerate(graph.input)}
        return _describe(graph.node, [value.name for value in graph.output], identities | given, inner)

    described = [
        [
            "" if is_standard(node.domain) else node.domain,
            node.op_type + node.overload,
            [identities.get(name) for name in node.input],
            {attribute.name: value_of(attribute) for attribute in node.attribute},
        ]
        for node in nodes
    ]
    return [described, [identities.get(name) for name in outputs]]


def _attribute_text(attribute: onnx.AttributeProto) -> str:
    """The value alone, spelled so that it does not depend on protobuf's version."""
    numbers = [attribute.i, attribute.f.hex(), *attribute.ints, *(value.hex() for value in attribute.floats)]
    texts = [attribute.s.hex(), *(text.hex() for text in attribute.strings), *filter(None, [attribute.ref_attr_name])]
    if attribute.HasField("t"):
        values = TensorReader(None).read(attribute.t)
        texts += [values.dtype.name, str(values.shape), *map(str, values.ravel().tolist())]
    return " ".join(map(str, [*numbers, *texts]))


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
        data += values.tobytes()
        header[name] = {
            "dtype": "BF16" if values.dtype.name == "bfloat16" else f"{values.dtype.kind.upper()}{8 * values.itemsize}",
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
