"""Keeps the conditions on sizes under which a program was exported, which the exporter to ONNX leaves out.

After `if x.shape[1] > 4:` the program holds one branch, and would be wrong for the other. A guard is Python text such
as `L['x'].size()[1] > 4`. It is parsed and never run, and becomes a Reshape that fails unless the guard holds.
"""

import ast
import re
from collections.abc import Mapping
from functools import partial, reduce

import numpy as np
import onnx
from onnx import helper

from sofiegen.errors import ModelError
from sofiegen.readers.pytorch.replacing import as_exported

_ARITHMETIC = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul"}
_REAL_ARITHMETIC = _ARITHMETIC | {ast.Div: "Div", ast.Pow: "Pow"}
_COMPARISONS = {ast.Eq: "Equal", ast.Lt: "Less", ast.LtE: "LessOrEqual", ast.Gt: "Greater", ast.GtE: "GreaterOrEqual"}


def enforce(model: onnx.ModelProto, guards: list[str], renamed: Mapping[str, str]) -> dict[str, list[onnx.NodeProto]]:
    """Each output must have a node of its own. `renamed` has the inputs that the guards know by other names.

    Guards in whole numbers join the model. The others come as replacements, which format 1's signature leaves out.
    """
    others = []
    graph = model.graph
    for number, guard in enumerate(dict.fromkeys(_readable(guard, renamed) for guard in guards)):
        check = _Check(f"guard {number}", [value.name for value in graph.input])
        try:
            check.require(guard)
        except (NotImplementedError, SyntaxError):
            others.append(guard)
            continue
        # Only nodes that an output depends on are compiled, so each output passes through this one.
        for output in graph.output:
            unchecked = f"{output.name} before guard {number}"
            (last,) = (node for node in graph.node if output.name in node.output)
            last.output[0] = unchecked
            check.pass_through(unchecked, output.name)
        graph.node.extend(check.nodes)
    # The rest are about constant arguments, or the layout of PyTorch's memory.
    on_sizes = [guard for guard in others if ".shape[" in guard and not re.search("stride|storage_offset", guard)]
    return {output.name: _checked_in_doubles(graph, output.name, on_sizes) for output in graph.output if on_sizes}


def _checked_in_doubles(graph: onnx.GraphProto, output: str, guards: list[str]) -> list[onnx.NodeProto]:
    check = _RealCheck(f"guard of {output}", [value.name for value in graph.input])
    condition = " and ".join(f"({guard})" for guard in guards)
    try:
        check.require(condition)
    except (NotImplementedError, SyntaxError):
        raise ModelError(
            f"it was exported for inputs with {condition!r}, which cannot be checked. Export it with those sizes fixed."
        ) from None
    check.pass_through(as_exported(output), output)
    return check.nodes


def _readable(guard: object, renamed: Mapping[str, str]) -> str:
    """PyTorch calls the input at L['jets']['pt'] jets_pt."""

    def name(path: re.Match[str]) -> str:
        own = "_".join(re.findall(r"\w+", path[1])).lower()
        return renamed.get(own, own)

    return re.sub(r"L((?:\['?\w+'?\])+)", name, str(guard)).replace(".size()[", ".shape[")


class _Check:
    def __init__(self, prefix: str, inputs: list[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._prefix, self._inputs = prefix, inputs
        self._zero = ""

    def require(self, guard: str) -> None:
        length = self._node("Add", self._number(1), self._violation(ast.parse(guard, mode="eval").body))
        single = self._node("Reshape", self._node("ConstantOfShape", length), self._number(1))
        self.nodes[-1].name = f"exported only for {guard}"
        self._zero = self._node("Sub", self._node("Shape", single), self._number(1))

    def pass_through(self, tensor: str, result: str) -> None:
        self._node("Expand", tensor, self._node("Add", self._node("Shape", tensor), self._zero))
        self.nodes[-1].output[0] = result

    def _node(self, operator: str, *inputs: str, **attributes: object) -> str:
        output = f"{self._prefix}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def _number(self, value: int) -> str:
        if abs(value) >= 2**62:
            raise NotImplementedError
        return self._node("Constant", value=onnx.numpy_helper.from_array(np.array([value], np.int64)))

    def _violation(self, condition: ast.expr) -> str:
        """0 if it holds, and otherwise positive."""
        match condition:
            case ast.BoolOp(operator, conditions):
                return self._node("Max" if isinstance(operator, ast.And) else "Min", *map(self._violation, conditions))
            case ast.Compare(ast.Subscript(), [ast.NotEq() | ast.Lt() | ast.LtE()], [ast.Constant(int(limit))]) if (
                limit >= 2**62
            ):  # From a slice without an end.
                return self._number(0)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
                distance = self._node("Abs", self._node("Sub", self._size(left), self._size(right)))
                return distance if isinstance(operator, ast.Eq) else self._excess(self._number(1), distance)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as operator], [right]):
                low, high = (left, right) if isinstance(operator, ast.Lt | ast.LtE) else (right, left)
                gap = self._number(int(isinstance(operator, ast.Lt | ast.Gt)))
                return self._excess(self._node("Add", self._size(low), gap), self._size(high))
        raise NotImplementedError

    def _excess(self, first: str, second: str) -> str:
        return self._node("Max", self._number(0), self._node("Sub", first, second))

    def _floor_quotient(self, dividend: str, divisor: str) -> str:
        """Div rounds towards zero, so it takes the positive and the negative part separately."""
        zero, almost = self._number(0), self._node("Sub", divisor, self._number(1))
        parts = self._excess(dividend, zero), self._node("Add", self._excess(zero, dividend), almost)
        return self._node("Sub", *(self._node("Div", part, divisor) for part in parts))

    def _size(self, formula: ast.expr) -> str:
        match formula:
            case ast.Constant(int(value)):
                return self._number(value)
            case ast.UnaryOp(ast.USub(), operand):
                return self._node("Neg", self._size(operand))
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))) if name in self._inputs:
                return self._node("Shape", name, start=axis, end=axis + 1)
            case ast.BinOp(left, ast.FloorDiv(), right):
                return self._floor_quotient(self._size(left), self._size(right))
            case ast.BinOp(left, ast.Mod(), right):
                dividend, divisor = self._size(left), self._size(right)
                return self._node("Sub", dividend, self._node("Mul", self._floor_quotient(dividend, divisor), divisor))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return self._node(_ARITHMETIC[type(operator)], self._size(left), self._size(right))
            case ast.Call(ast.Name("max" | "min" as function), arguments, []):
                return self._node(function.title(), *map(self._size, arguments))
        raise NotImplementedError


class _RealCheck(_Check):
    """For a guard with fractions, such as `math.trunc(x.shape[1] / 3) > 0`. Like Python, it computes in doubles."""

    def _violation(self, condition: ast.expr) -> str:
        return self._node("Cast", self._node("Not", self._holds(condition)), to=onnx.TensorProto.INT64)

    def _holds(self, condition: ast.expr) -> str:
        match condition:
            case ast.BoolOp(operator, conditions):
                return reduce(partial(self._node, type(operator).__name__), map(self._holds, conditions))
            case ast.UnaryOp(ast.Not(), operand):
                return self._node("Not", self._holds(operand))
            case ast.Compare(left, [ast.NotEq()], [right]):
                return self._node("Not", self._node("Equal", self._real(left), self._real(right)))
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                return self._node(_COMPARISONS[type(operator)], self._real(left), self._real(right))
        raise NotImplementedError

    def _real(self, formula: ast.expr) -> str:
        match formula:
            case ast.Constant(int(value) | float(value)):
                return self._node("Constant", value=onnx.numpy_helper.from_array(np.array([value], np.float64)))
            case ast.UnaryOp(ast.USub(), operand):
                return self._node("Neg", self._real(operand))
            case ast.BinOp(left, ast.FloorDiv(), right):
                return self._node("Floor", self._node("Div", self._real(left), self._real(right)))
            case ast.BinOp(left, ast.Mod(), right):
                multiple = ast.BinOp(ast.BinOp(left, ast.FloorDiv(), right), ast.Mult(), right)
                return self._node("Sub", self._real(left), self._real(multiple))
            case ast.BinOp(left, operator, right) if type(operator) in _REAL_ARITHMETIC:
                return self._node(_REAL_ARITHMETIC[type(operator)], self._real(left), self._real(right))
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, []):
                return self._call(name.removeprefix("_").removeprefix("sym_"), list(map(self._real, arguments)))
        return self._node("Cast", self._size(formula), to=onnx.TensorProto.DOUBLE)

    def _call(self, function: str, arguments: list[str]) -> str:
        if function in ("trunc", "int"):
            whole = self._node("Cast", *arguments, to=onnx.TensorProto.INT64)
            return self._node("Cast", whole, to=onnx.TensorProto.DOUBLE)
        if function not in ("abs", "ceil", "float", "floor", "max", "min", "round", "sqrt"):
            raise NotImplementedError
        return self._node("Identity" if function == "float" else function.title(), *arguments)
