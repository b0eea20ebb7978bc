"""Describes what a network computes from its inputs and weights, in terms that hold no tensor's name."""

import hashlib
import itertools
import json
from collections import ChainMap
from collections.abc import Sequence
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray

from sofiegen.readers.network import OWN_DOMAIN, OWN_OPSET, Network, is_standard
from sofiegen.weights.format_1 import attribute_text
from sofiegen.weights.spelling import rank_of_result, respelled, under_first_name


class _Tensor(NamedTuple):
    identity: object = None
    rank: int | None = None
    integers: NDArray[Any] | None = None
    """The values of constant integers, and of an empty weight."""
    weight: str | None = None


class Architecture:
    """Stored files are matched by `signature`, so what it makes of a model must never change."""

    def __init__(self, network: Network) -> None:
        self.weights: dict[str, int] = {}
        """Each one's number, which follows the order of first use."""
        self._network = network
        self._numbers = itertools.count()
        given = self._given()
        described = [self._graph(network.nodes, network.outputs, ChainMap(given), network.opset)]
        for key, function in sorted(network.functions.items()):
            opsets = [opset.version for opset in function.opset_import if is_standard(opset.domain)]
            defaults = {attribute.name: attribute_text(attribute) for attribute in function.attribute_proto}
            inputs = ChainMap(self._numbered(function.input))
            body = self._graph(function.node, function.output, inputs, max(opsets, default=network.opset))
            described.append([key, defaults, body])
        self.signature = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()

    def _given(self) -> dict[str, _Tensor]:
        network, tensors = self._network, {}
        for number, value in enumerate(network.inputs):
            declared = value.type.tensor_type
            rank = len(declared.shape.dim) if declared.HasField("shape") else None
            tensors[value.name] = _Tensor(["input", number], rank)
        weights = network.weights
        for name, values in network.stored.items():
            form = [values.dtype.name, values.shape]
            if name in weights:
                tensors[name] = _Tensor(form, values.ndim, None if values.size else values, name)
            else:
                content = str(values.tolist()).encode() if values.dtype.hasobject else values.tobytes()
                integers = values if values.dtype.kind == "i" else None
                tensors[name] = _Tensor([*form, hashlib.sha256(content).hexdigest()], values.ndim, integers)
        # A forest may be retrained to any size.
        for name, forest in network.forests.items():
            tensors[name] = _Tensor(["forest", name, forest.base.dtype.name, forest.base.size])
        return tensors

    def _numbered(self, names: Sequence[str]) -> dict[str, _Tensor]:
        number = next(self._numbers)
        return {name: _Tensor([number, slot]) for slot, name in enumerate(names) if name}

    def _use(self, tensor: _Tensor) -> object:
        if tensor.weight is None:
            return tensor.identity
        return ["weight", self.weights.setdefault(tensor.weight, len(self.weights)), tensor.identity]

    def _graph(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], tensors: ChainMap[str, _Tensor], opset: int
    ) -> list[object]:
        # A file need not list its nodes in the order of their use.
        working = [node for node in nodes if not self._passes_on(node)]
        for node in working:
            tensors.update(self._numbered(node.output))
        tensors.update(self._aliases([node for node in nodes if self._passes_on(node)], tensors))
        described = [self._node(under_first_name(node), tensors, opset) for node in working]
        return [described, [self._use(tensors.get(name, _Tensor())) for name in outputs]]

    def _is_onnx(self, node: onnx.NodeProto) -> bool:
        is_own_function = (node.domain, node.op_type, node.overload) in self._network.functions
        return (is_standard(node.domain) or node.domain == OWN_DOMAIN) and not is_own_function

    def _passes_on(self, node: onnx.NodeProto) -> bool:
        return node.op_type == "Identity" and self._is_onnx(node) and len(node.input) == len(node.output) == 1

    @staticmethod
    def _aliases(identities: list[onnx.NodeProto], tensors: ChainMap[str, _Tensor]) -> dict[str, _Tensor]:
        sources = {node.output[0]: node.input[0] for node in identities}
        found: dict[str, _Tensor] = {}
        for start in list(sources):
            chain = [start]
            while chain[-1] in sources:
                chain.append(sources.pop(chain[-1]))
            found |= dict.fromkeys(chain[:-1], found.get(chain[-1]) or tensors.get(chain[-1], _Tensor()))
        return found

    def _node(self, node: onnx.NodeProto, tensors: ChainMap[str, _Tensor], opset: int) -> list[object]:
        inputs = list(node.input)
        if self._is_onnx(node):
            operands = [tensors.get(name, _Tensor()) for name in inputs]
            integers, ranks = [x.integers for x in operands], [x.rank for x in operands]
            inputs, attributes = respelled(node, OWN_OPSET if node.domain == OWN_DOMAIN else opset, integers, ranks)
            for name in filter(None, node.output[:1]):
                tensors[name] = tensors[name]._replace(rank=rank_of_result(node.op_type, integers, ranks))
        else:
            attributes = {attribute.name: attribute_text(attribute) for attribute in node.attribute}
        used = [self._use(tensors.get(name, _Tensor())) for name in inputs]
        graphs = {}
        for attribute in sorted(node.attribute, key=lambda each: each.name):
            if attribute.HasField("g"):
                graph = attribute.g
                inner = tensors.new_child(self._numbered([value.name for value in graph.input]))
                graphs[attribute.name] = self._graph(graph.node, [value.name for value in graph.output], inner, opset)
        return ["" if is_standard(node.domain) else node.domain, node.op_type, node.overload, used, attributes, graphs]
