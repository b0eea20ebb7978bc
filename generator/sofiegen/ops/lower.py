"""Runs a network's nodes through their operator functions, to give a graph of primitives."""

import graphlib
import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx

from sofiegen.errors import ModelError, located
from sofiegen.ir.build import known
from sofiegen.ir.evaluate import evaluate
from sofiegen.ir.graph import Graph, in_order
from sofiegen.ir.primitives import Call, Known, StoredForest, Weight
from sofiegen.ir.tensor import FLOAT32, SameSize, Tensor
from sofiegen.ops.inputs import make_inputs
from sofiegen.ops.registry import OPSETS, Operator, find_operator, find_own_operator
from sofiegen.readers.network import OWN_DOMAIN, OWN_OPSET, Network, describe_node, is_standard


def lower(
    network: Network, outputs: Sequence[str], shapes: Mapping[str, Sequence[int | str]], dims: Mapping[str, int]
) -> Graph:
    nodes = _nodes_behind(outputs, network)
    operators = _find_operators(nodes, network.opset)
    inputs, sizes = make_inputs(network.inputs, shapes, dims)
    values = dict(inputs)
    weights = network.weights
    for name, array in network.stored.items():
        stored = Tensor(array.shape, array.dtype, Weight(name)) if name in weights else known(array)
        values[name] = replace(stored, name=name)
    for name, forest in network.forests.items():
        trees = StoredForest(name, forest.features_needed, forest.base.size, forest.widest_place)
        values[name] = Tensor((), forest.base.dtype, trees, name=name)

    needed = {*outputs, *(name for node in nodes for name in node.input)}
    lowered = set(values.values())
    checks: dict[SameSize, str] = {}
    for node, function in zip(nodes, operators, strict=True):
        place = describe_node(node)
        with located(place):
            if node.domain != OWN_DOMAIN:
                _check_node(node, network.opset, needed)
                _check_types(node, values)
            result = values[node.output[0]] = _call(function, node, values)
        for tensor in in_order([result], lowered):
            tensor.name, tensor.nodes = node.output[0], (place,)
            checks |= {need: place for need in tensor.needs if need not in checks}
            lowered.add(tensor)

    for name in outputs:
        if values[name].dtype != FLOAT32 and not isinstance(values[name].primitive, Call):
            raise ModelError(
                f"output {name!r} holds {values[name].dtype}, and only float32 is supported. "
                "Leave it out with --outputs."
            )
    return Graph(inputs, {name: values[name] for name in outputs}, sizes, checks)


def _nodes_behind(outputs: Sequence[str], network: Network) -> list[onnx.NodeProto]:
    """The nodes that the outputs depend on, each after those that it reads."""
    producer = {name: number for number, node in enumerate(network.nodes) for name in node.output if name}
    defined = {*producer, *network.stored, *network.forests, *(value.name for value in network.inputs)}
    for name in outputs:
        if name not in defined:
            raise ModelError(
                f"there is no tensor {name!r} to give as an output. "
                f"Choose with --outputs; the model's own are {', '.join(map(repr, network.outputs))}."
            )
    sources: dict[int, list[int]] = {}
    pending = [producer[name] for name in outputs if name in producer]
    while pending:
        number = pending.pop()
        if number not in sources:
            node = network.nodes[number]
            for name in node.input:
                if name and name not in defined:
                    raise ModelError(
                        f"{describe_node(node)}: its input {name!r} does not exist. Export the model again."
                    )
            sources[number] = [producer[name] for name in node.input if name in producer]
            pending += sources[number]
    try:
        order = graphlib.TopologicalSorter(dict(sorted(sources.items()))).static_order()
        return [network.nodes[number] for number in order]
    except graphlib.CycleError as error:
        node = network.nodes[error.args[1][0]]
        raise ModelError(f"{describe_node(node)}: it depends on its own result. Export the model again.") from None


def _find_operators(nodes: list[onnx.NodeProto], opset: int) -> list[Operator]:
    if opset not in OPSETS and any(is_standard(node.domain) for node in nodes):
        raise ModelError(
            f"it uses ONNX opset {opset}, and {OPSETS[0]} to {OPSETS[-1]} are supported. "
            "Export it for one of those, or use onnx.version_converter."
        )
    found: list[Operator] = []
    unsupported: dict[str, list[onnx.NodeProto]] = defaultdict(list)
    for node in nodes:
        if node.domain == OWN_DOMAIN and (
            own := find_own_operator(node.op_type) or find_operator(node.op_type, OWN_OPSET)
        ):
            found.append(own)
        elif not is_standard(node.domain):
            unsupported[f"{node.domain}.{node.op_type}"].append(node)
        elif function := find_operator(node.op_type, opset):
            found.append(function)
        else:
            unsupported[node.op_type].append(node)
    if unsupported:
        listed = (
            f"{name} ({len(users)} nodes, the first {first})" if len(users) > 1 else f"{name} (node {first})"
            for name, users in sorted(unsupported.items())
            for first in [repr(users[0].name or users[0].output[0])]
        )
        raise ModelError(
            f"unsupported operators: {', '.join(listed)}. "
            "Export the model without them, or stop before them with --outputs."
        )
    return found


def _check_node(node: onnx.NodeProto, opset: int, needed: set[str]) -> None:
    """Against ONNX's schema: the number of inputs, and the names and types of attributes."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    standard = onnx.NodeProto(op_type=node.op_type, input=node.input, output=node.output, attribute=node.attribute)
    try:
        onnx.checker.check_node(standard, context)
    except (onnx.checker.ValidationError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(". ")
        raise ModelError(f"it is not valid in opset {opset}: {cause}. Export the model again.") from None
    # Before opset 14, asking for the statistics is what puts batch normalisation in training mode.
    extra = [name for name in node.output[1:] if name and (name in needed or node.op_type == "BatchNormalization")]
    if extra:
        raise ModelError(f"its output {extra[0]!r} exists only in training. Export the model for inference.")


def _check_types(node: onnx.NodeProto, values: dict[str, Tensor]) -> None:
    for operand in (values[name] for name in node.input if name):
        is_architecture = isinstance(operand.primitive, Known) and operand.dtype.kind in "iub"
        passes_through = isinstance(operand.primitive, Call) and node.op_type in ("Identity", "Cast")
        if operand.dtype != FLOAT32 and not (is_architecture or passes_through):
            raise ModelError(
                f"its input {operand.name!r} holds {operand.dtype}, and only float32 is supported. "
                "Export the model in float32."
            )


def _call(function: Operator, node: onnx.NodeProto, values: dict[str, Tensor]) -> Tensor:
    operands = [values[name] if name else None for name in node.input]
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    try:
        call = inspect.signature(function).bind(*operands, **attributes)
    except TypeError as error:
        raise ModelError(f"this form of the operator is not supported ({error}). Export it without that.") from None
    if any(None in given for given in call.arguments.values() if isinstance(given, tuple)) or None in operands[:1]:
        raise ModelError("one of its inputs has no name. Export the model again.")
    result = function(*operands, **attributes)
    return result if result.dtype == FLOAT32 or isinstance(result.primitive, Call) else known(evaluate(result))
