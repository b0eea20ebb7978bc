"""Rewrites the operators of ai.onnx.ml as forests and ordinary nodes. See docs/formats/onnx-ml.md."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx

from sofiegen.errors import ModelError, located
from sofiegen.readers.builder import Builder
from sofiegen.readers.network import OWN_DOMAIN, Network, all_nodes, describe_node
from sofiegen.readers.onnx_ml import ensembles, linear, transforms
from sofiegen.readers.onnx_ml.attributes import Attributes, check_form, malformed
from sofiegen.readers.onnx_ml.expansion import Expansion

_VERSIONS = range(1, 6)

_OPERATORS: dict[str, Callable[[Expansion], list[str]]] = {
    "ArrayFeatureExtractor": transforms.array_feature_extractor,
    "Imputer": transforms.imputer,
    "LinearClassifier": linear.classifier,
    "LinearRegressor": linear.regressor,
    "Normalizer": transforms.normalizer,
    "Scaler": transforms.scaler,
    "TreeEnsemble": ensembles.ensemble,
    "TreeEnsembleClassifier": ensembles.classifier,
    "TreeEnsembleRegressor": ensembles.regressor,
    "ZipMap": transforms.zip_map,
}


BUILT_IN = frozenset(f"ai.onnx.ml.{name}" for name in _OPERATORS)


def expand(network: Network, version: int) -> Network:
    """`version` is the file's ai.onnx.ml opset. Nodes without weights stay as they are, and so do unsupported ones."""
    _check_nodes(network, version)
    names = [name for node in network.nodes for name in (*node.input, *node.output)]
    builder = Builder([*names, *network.stored, *network.outputs, *(value.name for value in network.inputs)])
    notes = list(network.notes)
    seen: Counter[str] = Counter()
    for node in network.nodes:
        if not _is_supported(node, network):
            builder.nodes.append(node)
            continue
        seen[node.op_type] += 1
        with located(describe_node(node)):
            # Not the node's own name, which exporters change from run to run: weights are looked up by this.
            stem = f"{node.op_type}_{seen[node.op_type]}"
            notes += _replace_node(node, stem, builder, network)
    return replace(
        network,
        nodes=builder.nodes,
        format_1_nodes=list(map(_in_format_1, builder.nodes)) if seen else None,
        stored=network.stored | builder.stored,
        forests=network.forests | builder.forests,
        notes=(*network.notes, *notes),
        # A ZipMap repeats its classifier's, and an export may leave it out.
        labels=tuple(dict.fromkeys(label for node in network.nodes for label in _labels(node))),
    )


def _check_nodes(network: Network, version: int) -> None:
    """Also those that stay as they are, for ops/ to compute."""
    scopes = [(network.nodes, version)]
    for function in network.functions.values():
        versions = [opset.version for opset in function.opset_import if opset.domain == "ai.onnx.ml"]
        scopes.append((list(function.node), max(versions, default=version)))
    for nodes, opset in scopes:
        for node in all_nodes(nodes):
            if node.domain != "ai.onnx.ml":
                continue
            with located(describe_node(node)):
                if opset not in _VERSIONS:
                    raise ModelError(
                        f"it uses ai.onnx.ml opset {opset}, and {_VERSIONS[0]} to {_VERSIONS[-1]} are supported. "
                        "Export the model for one of those."
                    )
                if node.op_type == "ArrayFeatureExtractor" or node.op_type not in _OPERATORS:
                    check_form(node)


def _labels(node: onnx.NodeProto) -> list[str]:
    lists = [attribute for attribute in node.attribute if attribute.name.startswith("classlabels_")]
    return [repr(label) for each in lists for label in (*each.ints, *each.strings)]


def _is_supported(node: onnx.NodeProto, network: Network) -> bool:
    if node.domain != "ai.onnx.ml" or node.op_type not in _OPERATORS:
        return False
    return node.op_type != "ArrayFeatureExtractor" or all(name in network.stored for name in node.input[1:])


def _input_mode(node: onnx.NodeProto, network: Network) -> str | None:
    """See the operator AsFeatures in ops/forest.py."""
    if node.op_type in ("ArrayFeatureExtractor", "ZipMap"):
        return "keep"
    # Only then, because a retraining may bring other branch modes, and the nodes should stay the same.
    takes_doubles = any(value.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for value in network.inputs)
    if takes_doubles and node.op_type in ("TreeEnsembleClassifier", "TreeEnsembleRegressor"):
        attributes = Attributes(node)
        is_at_most = set(attributes.strings("nodes_modes")) <= {b"BRANCH_LEQ", b"BRANCH_GT", b"LEAF"}
        return "up" if is_at_most and attributes.floats("nodes_values").size else None
    return None


def _in_format_1(node: onnx.NodeProto) -> onnx.NodeProto:
    if (node.domain, node.op_type) != (OWN_DOMAIN, "AsFeatures"):
        return node
    return onnx.helper.make_node("Cast", node.input, node.output, domain=OWN_DOMAIN, to=onnx.TensorProto.FLOAT)


def _replace_node(node: onnx.NodeProto, stem: str, builder: Builder, network: Network) -> list[str]:
    """Adds the nodes that stand for this one, and gives the notes for the user."""
    inputs = 2 if node.op_type == "ArrayFeatureExtractor" else 1
    if len(node.input) != inputs or not all(node.input):
        raise malformed(f"it has the inputs {list(node.input)}, and takes {inputs}")
    first = len(builder.nodes)
    mode = _input_mode(node, network)
    x = builder.node("AsFeatures", node.input[0], name=f"{stem}_input", mode=mode)
    expansion = Expansion(builder, stem, x, [network.stored[name] for name in node.input[1:]], Attributes(node))
    with np.errstate(invalid="ignore"):  # Thresholds and weights may be infinite or NaN.
        results = _OPERATORS[node.op_type](expansion)
    expansion.attributes.refuse_unread()
    if len(node.output) != len(results):
        raise malformed(f"it has {len(node.output)} outputs, and gives {len(results)}")
    for result, name in zip(results, node.output, strict=True):
        if name:
            builder.give_name(result, name)
    for made in builder.nodes[first:]:
        made.name = node.name or f"{node.op_type} for {node.output[-1]}"
    return [f"{describe_node(node)}: {note}" for note in expansion.notes]
