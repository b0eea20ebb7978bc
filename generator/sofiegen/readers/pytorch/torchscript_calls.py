"""Finds where the calls that have a formula of ours end up, when TorchScript becomes ONNX.

The exporter translates each as it always does. A node more would change how it names and merges the others, so the
nodes that read a call's arguments or give its result only get an attribute, which is taken off again afterwards.
"""

import importlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch.onnx._internal.torchscript_exporter import registration, symbolic_helper

from sofiegen.readers.network import all_nodes
from sofiegen.readers.pytorch.corrections import Call, Site, Slot, Source
from sofiegen.readers.pytorch.formulas import operators_for
from sofiegen.readers.pytorch.formulas.values import Writer
from sofiegen.readers.pytorch.replacing import OPSET, STAND_IN_DOMAIN

_TAG = "sofie"
_RESULT = "result"


class TorchScriptCalls:
    def __init__(self) -> None:
        self._calls: list[Call] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        for opset in range(9, OPSET + 1):  # The exporter would register its translations only once it runs.
            importlib.import_module(f"{registration.__package__}.symbolic_opset{opset}")
        for name in operators_for(".pt"):
            group = registration.registry.get_function_group(f"aten::{name}")
            torch.onnx.register_custom_op_symbolic(
                f"aten::{name}", self._translation(name, group and group.get(OPSET)), OPSET
            )
        try:
            yield
        finally:
            for name in operators_for(".pt"):
                torch.onnx.unregister_custom_op_symbolic(f"aten::{name}", OPSET)

    def _translation(self, name: str, usual: Callable[..., Any] | None) -> Callable[..., Any]:
        def translate(graph: Any, *inputs: Any) -> Any:
            originals = graph.original_node.inputs()
            call = Call(name, [_argument(*pair) for pair in enumerate(zip(originals, inputs, strict=True))], {})
            tensors = {x.number: inputs[x.number] for x in call.arguments if isinstance(x, Slot)}
            try:
                result = usual(graph, *inputs) if usual else _stand_in(graph, call, tensors)
            except (torch.onnx.OnnxExporterError, AssertionError, ValueError):  # It does not cover this case.
                if (result := _stand_in(graph, call, tensors)) is None:
                    raise
            if result is None:
                raise torch.onnx.OnnxExporterError(f"this form of aten::{name} is not supported")
            if not tensors or any(result is x for x in inputs):
                return result
            prefix = f"{_TAG} {len(self._calls)}"
            self._calls.append(call)
            result.node().i_(f"{prefix} {_RESULT}", result.offset())
            for number, tensor in tensors.items():
                _tag_readers(tensor, graph.new_nodes, f"{prefix} {number}")
            return result

        return translate

    def untag(self, graph: onnx.GraphProto) -> list[Site]:
        """A call that has left no result was not needed, or has been worked out."""
        results: dict[int, str] = {}
        sources: dict[int, dict[int, Source]] = defaultdict(dict)
        for node in all_nodes(graph.node):
            for tag in [each for each in node.attribute if each.name.startswith(f"{_TAG} ")]:
                _, number, role, *order = tag.name.split()
                if role == _RESULT:
                    results[int(number)] = node.output[tag.i]
                else:
                    sources[int(number)].setdefault(int(role), Source(node.input[tag.i], list(map(int, order))))
                node.attribute.remove(tag)
        return [Site(self._calls[number], sources[number], result) for number, result in results.items()]


def _tag_readers(tensor: Any, nodes: list[Any], tag: str) -> None:
    """A Transpose may yet be merged with one before it, so its readers get the tag, with the order that undoes it."""
    for use in tensor.uses():
        if use.user in nodes and use.user.kind() != "onnx::Transpose":
            use.user.i_(tag, use.offset)
        elif use.user in nodes:
            order = np.argsort(symbolic_helper._node_get(use.user, "perm"))
            for later in use.user.output().uses():
                later.user.i_(" ".join([tag, *map(str, order)]), later.offset)


def _argument(number: int, pair: tuple[Any, Any]) -> Any:
    """From what it was in TorchScript, and what it is in ONNX."""
    original, value = pair
    if value.node().mustBeNone():
        return None
    if original.node().kind() == "prim::Constant":
        constant = original.toIValue()
        if not torch.is_tensor(constant) or constant.dim() == 0:
            return constant.item() if torch.is_tensor(constant) else constant
    kind = value.type()
    return Slot(number, kind.dtype(), kind.dim()) if isinstance(kind, torch.TensorType) else Slot(number, None, None)


def _stand_in(graph: Any, call: Call, tensors: dict[int, Any]) -> Any:
    """None if we have no formula either. Later nodes need its type, and its rank: the highest of its arguments'."""
    if not (trial := call.written(Writer("", {}), {})):
        return None
    result = graph.op(f"{STAND_IN_DOMAIN}::{call.operator}", *tensors.values())
    types = [tensor.type() for tensor in tensors.values()]
    widest = max(types, key=lambda each: each.dim() or 0).with_dtype(trial.dtype)
    is_alike = len({str(each.varyingSizes()) for each in types}) == 1
    return result.setType(widest if is_alike or widest.dim() is None else widest.with_sizes([None] * widest.dim()))
