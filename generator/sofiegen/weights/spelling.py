"""One way to write a node that opsets and exporters write in several. It is part of the weights file's format."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from numpy.typing import NDArray

from sofiegen.readers.network import OWN_DOMAIN
from sofiegen.weights.format_1 import attribute_text

NEW_MEANINGS = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), (13,)),
    "DFT": (20,),
    "GroupNormalization": (21,),
    "OneHot": (11,),
    "PRelu": (7,),
    "Resize": (11,),
    "RoiAlign": (16,),
    "Scan": (9,),
}
"""The opsets from which an operator gives other results for a node that is written the same."""

_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
_ATTRIBUTES_THAT_BECAME_INPUTS = {
    **dict.fromkeys(("Squeeze", "Unsqueeze", *(f"Reduce{kind}" for kind in _REDUCTIONS)), ("axes",)),
    "Pad": ("pads",),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "TopK": ("k",),
}
# The default of each of these has one value for each axis, so ONNX's schema does not hold it.
_DEFAULT_FOR_EVERY_AXIS = {"dilations": 1, "strides": 1, "steps": 1, "pads": 0, "output_padding": 0}
_OVER_ONE_AXIS = ("Softmax", "LogSoftmax", "Hardmax")
_KEEP_THE_HIGHEST_RANK = frozenset(
    """Add Sub Mul Div Neg Relu LeakyRelu PRelu Elu Selu Sigmoid Tanh Softplus Exp Log Clip Cast Where Dropout Concat
    Transpose BatchNormalization Conv MaxPool AveragePool""".split()  # noqa: SIM905
)


def under_first_name(node: onnx.NodeProto) -> onnx.NodeProto:
    """An operator of our own that has been renamed is hashed as it was."""
    if (node.domain, node.op_type) != (OWN_DOMAIN, "AsFeatures"):
        return node
    cast = onnx.helper.make_node("Cast", node.input, node.output, domain=OWN_DOMAIN, to=onnx.TensorProto.FLOAT)
    cast.attribute.extend(node.attribute)
    return cast


def respelled(
    node: onnx.NodeProto, opset: int, integers: Sequence[NDArray[Any] | None], ranks: Sequence[int | None]
) -> tuple[list[str], dict[str, str]]:
    """The inputs and the attributes, without graphs. `integers` and `ranks` are those of each input, where known."""
    inputs = list(node.input)
    attributes = {attribute.name: attribute for attribute in node.attribute if not attribute.HasField("g")}
    for position, name in enumerate(_ATTRIBUTES_THAT_BECAME_INPUTS.get(node.op_type, ()), 1):
        if position < len(inputs) and (values := integers[position]) is not None:
            inputs[position] = ""
            attributes[name] = onnx.AttributeProto(ints=values.ravel().tolist())
        elif name == "k" and name in attributes:
            attributes[name] = onnx.AttributeProto(ints=[attributes[name].i])
    if node.op_type == "Resize":  # Opset 11 cannot leave an input out, and has an empty tensor there.
        inputs = [name * (values is None or values.size > 0) for name, values in zip(inputs, integers, strict=True)]
    if node.op_type in ("Conv", "ConvTranspose"):  # It repeats the weights' shape.
        attributes.pop("kernel_shape", None)
    while inputs and not inputs[-1]:
        inputs.pop()

    defaults = _defaults(node.op_type, opset)
    texts = {
        name: text
        for name, attribute in attributes.items()
        if (text := attribute_text(attribute)) != defaults.get(name) and not _is_default_for_every_axis(name, attribute)
    }
    meaning = sum(opset >= since for since in NEW_MEANINGS.get(node.op_type, ()))
    if node.op_type in _OVER_ONE_AXIS and not any(each.ref_attr_name for each in attributes.values()):
        axis = attributes["axis"].i if "axis" in attributes else -1 if meaning else 1
        if axis + 1 in (0, *ranks):  # Over the last axis, both meanings are one.
            axis, meaning = -1, 1
        texts["axis"] = str(axis)
    if node.op_type == "Split":
        texts["num_outputs"] = str(len(node.output))
    return inputs, texts | {"": str(meaning)}


def _is_default_for_every_axis(name: str, attribute: onnx.AttributeProto) -> bool:
    return set(attribute.ints) == {_DEFAULT_FOR_EVERY_AXIS.get(name)}


@cache
def _defaults(op_type: str, opset: int) -> Mapping[str, str]:
    if not (0 < opset < 2**31 and onnx.defs.has(op_type, opset)):
        return {}
    attributes = onnx.defs.get_schema(op_type, opset).attributes
    return {name: attribute_text(each.default_value) for name, each in attributes.items() if each.default_value.name}


def rank_of_result(op_type: str, integers: Sequence[NDArray[Any] | None], ranks: Sequence[int | None]) -> int | None:
    """Only for what leads up to a usual Softmax. ONNX's own inference learns more with each release."""
    if op_type in ("Gemm", "Flatten"):
        return 2
    if op_type == "Reshape" and len(integers) == 2 and integers[1] is not None:
        return integers[1].size
    known = [rank for rank in ranks if rank is not None]
    if len(known) == len(ranks) and (op_type in _KEEP_THE_HIGHEST_RANK or (op_type == "MatMul" and 1 not in known)):
        return max(known, default=None)
    return None
