"""Finds where the calls that have a formula of ours end up, when a program from torch.export becomes ONNX.

The exporter translates each as it always does. One more node then marks the result and the arguments, and is taken
out again afterwards, which leaves the exporter's own graph.
"""

import operator
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnxscript import ir
from onnxscript._internal import evaluator
from torch.onnx._internal.exporter import _decomp, _registration, _tensors

from sofiegen.readers.network import subgraphs
from sofiegen.readers.pytorch.corrections import Call, Site, Slot, Source
from sofiegen.readers.pytorch.formulas import operators_for
from sofiegen.readers.pytorch.formulas.values import TORCH_TYPES
from sofiegen.readers.pytorch.replacing import OPSET, STAND_IN_DOMAIN, set_nodes

_MARK = "Mark"


class ExportedCalls:
    def __init__(self) -> None:
        self._calls: list[Call] = []

    def translations(self) -> dict[Any, Callable[..., Any]]:
        """For `torch.onnx.export`. An operator that PyTorch spells out in others is left to that."""
        registry = _registration.ONNXRegistry.from_torchlib(OPSET)
        spelled_out = _decomp.create_onnx_friendly_decomposition_table(
            set(_decomp.get_onnx_implemented_overloads(registry))
        )
        names = operators_for(".pt2")
        packets = [getattr(space, name, None) for space in (torch.ops.aten, torch.ops.prims) for name in names]
        targets = [getattr(packet, overload) for packet in packets if packet for overload in packet.overloads()]
        table = {}
        for target in [*targets, operator.floordiv]:
            usual = next((each.onnx_function for each in registry.get_decomps(target) if not each.is_complex), None)
            # The exporter itself brings in floor_divide.Scalar, after the spelling out.
            if usual or target not in spelled_out or target is torch.ops.aten.floor_divide.Scalar:
                table[target] = self._translation(target.__name__.partition(".")[0], usual)
        return table

    def _translation(self, name: str, usual: Callable[..., Any] | None) -> Callable[..., Any]:
        def translate(*arguments: Any, **keywords: Any) -> Any:
            tensors: list[Any] = []

            def described(x: Any) -> Any:
                if not isinstance(x, ir.Value):
                    return list(map(described, x)) if isinstance(x, list | tuple) else x
                tensors.append(x)
                return Slot(len(tensors) - 1, TORCH_TYPES.get(x.dtype), None if x.shape is None else len(x.shape))

            call = Call(name, described(arguments), {key: described(x) for key, x in keywords.items()})
            recorder: Any = evaluator.default()
            try:
                result = usual(*arguments, **keywords) if usual else None
            except AssertionError:  # Its way to say that it does not cover a case.
                result = None
            if result is not None and any(result is x for x in tensors):
                return result
            number = len(self._calls)
            self._calls.append(call)
            if result is not None:
                result.name = f"result of call {number}"  # Unnamed, it would shift the numbers in later names.
            marked = _tensors.SymbolicTensor(recorder.opset)
            attributes = [ir.AttrInt64("call", number)]
            recorder.nodes.append(ir.Node(STAND_IN_DOMAIN, _MARK, [result, *tensors], attributes, outputs=[marked]))
            return marked

        return translate

    def unmark(self, graph: onnx.GraphProto) -> list[Site]:
        """A mark without a result of the exporter's stays, as a stand-in."""
        sites, kept = [], []
        makers = {name: node for node in graph.node for name in node.output}
        for node in graph.node:
            sites += [site for inner in subgraphs(node) for site in self.unmark(inner)]
            if node.domain == STAND_IN_DOMAIN:
                call = self._calls[node.attribute.pop().i]
                sites.append(Site(call, dict(enumerate(map(Source, node.input[1:]))), node.output[0]))
                node.op_type = call.operator
                if maker := makers.get(node.input[0]):
                    maker.output[list(maker.output).index(node.input[0])] = node.output[0]
                    maker.name = node.name
                    continue
            kept.append(node)
        set_nodes(graph, kept)
        return sites
