"""The signature by which a weights file of format 1 is known. Generated code holds it, so it must never change."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnx

from sofiegen.readers.network import OWN_DOMAIN, Network, is_standard
from sofiegen.readers.onnx_file import TensorReader


def signature(network: Network) -> str:
    """Weights count by their names, and other tensors by their positions."""
    # Functions of our own came with the nodes that replaced those of format 1.
    functions = {key: function for key, function in network.functions.items() if key[0] != OWN_DOMAIN}
    network = replace(network, nodes=network.format_1_nodes or network.nodes, functions=functions)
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
        defaults = {attribute.name: attribute_text(attribute) for attribute in function.attribute_proto}
        structure.append([key, defaults, *_describe(function.node, function.output, given, "node")])
    return hashlib.sha256(json.dumps(structure, sort_keys=True).encode()).hexdigest()


def _describe(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], outer: dict[str, Any], kind: str) -> list[Any]:
    identities = outer | {
        name: [kind, number, slot] for number, node in enumerate(nodes) for slot, name in enumerate(node.output) if name
    }

    def value_of(attribute: onnx.AttributeProto) -> Any:
        if not attribute.HasField("g"):
            return attribute_text(attribute)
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


def attribute_text(attribute: onnx.AttributeProto) -> str:
    """The value alone, spelled so that it does not depend on protobuf's version."""
    numbers = [attribute.i, attribute.f.hex(), *attribute.ints, *(value.hex() for value in attribute.floats)]
    texts = [attribute.s.hex(), *(text.hex() for text in attribute.strings), *filter(None, [attribute.ref_attr_name])]
    if attribute.HasField("t"):
        values = TensorReader(None).read(attribute.t)
        texts += [values.dtype.name, str(values.shape), *map(str, values.ravel().tolist())]
    return " ".join(map(str, [*numbers, *texts]))
