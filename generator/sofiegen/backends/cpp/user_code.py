"""Prints a user's own C++: their formulas as functions, and the calls of their functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sofiegen.backends.cpp.names import Names, include_line
from sofiegen.backends.cpp.text import block, comment, literal, string, type_name, value_type
from sofiegen.ir.dtypes import FLOAT32, INT64, DType
from sofiegen.ir.user_code import Argument, Formula, UserFunction

# Without <math.h>, a bare abs(x) is that of int on some targets.
_FOR_FORMULAS = ("#include <algorithm>", "#include <cmath>", "#include <math.h>")
_ELEMENTS: dict[str, DType] = {"float": FLOAT32, "int": INT64}


@dataclass
class UserCode:
    names: Names
    includes: dict[str, None] = field(default_factory=dict)
    """Whole lines, in the order of their first use."""
    _name_of: dict[Formula, str] = field(default_factory=dict)

    def formula(self, formula: Formula) -> str:
        """The name of its function."""
        if formula not in self._name_of:
            self._name_of[formula] = self.names.new("custom", formula.operator)
            own = [include_line(formula.header)] if formula.header else []
            self.includes |= dict.fromkeys([*_FOR_FORMULAS, *own])
        return self._name_of[formula]

    def definitions(self) -> list[str]:
        lines = []
        for formula, name in self._name_of.items():
            element = value_type(formula.dtype)
            parameters = ", ".join(f"{element} {parameter}" for parameter in formula.parameters)
            constants = (f"const {_type(each)} {each.name} = {_value(each)};" for each in formula.arguments)
            body = [*constants, *f"return {formula.text.strip()};".splitlines()]
            lines += [comment(formula.operator), *block(f"SOFIE_ANYWHERE inline {element} {name}({parameters})", body)]
        return lines

    def call(
        self, function: UserFunction, sizes: Sequence[str], inputs: Sequence[tuple[str, str]], result: str
    ) -> list[str]:
        """Each input is the type of its elements and a pointer to them."""
        self.includes[include_line(function.header)] = None
        named = len(sizes) - len(function.outputs)
        arguments = [("std::size_t", size) for size in sizes[:named]]
        arguments += [(f"const {element}*", pointer) for element, pointer in inputs]
        arguments += [(_type(each), _value(each)) for each in function.arguments]
        for dtype, start in zip(function.outputs, sizes[named:], strict=True):
            kind = f"{type_name(dtype)}*"
            part = f"reinterpret_cast<{kind}>({result} + ({start}))"
            arguments.append((kind, part if len(function.outputs) > 1 else result))
        types, values = (", ".join(column) for column in zip(*arguments, strict=True))
        # Through a pointer of the exact type, so that no argument is converted unnoticed.
        return [f"void (*const function)({types}) = ::{function.name.removeprefix('::')};", f"function({values});"]


def _type(argument: Argument) -> str:
    if argument.kind == "string":
        return "std::string_view"
    element = type_name(_ELEMENTS[argument.kind.removesuffix("s")])
    return element if argument.kind in _ELEMENTS else f"std::initializer_list<{element}>"


def _value(argument: Argument) -> str:
    if argument.kind == "string":
        return f"{{{string(argument.value)}, {len(argument.value.encode(errors='surrogateescape'))}}}"
    dtype = _ELEMENTS[argument.kind.removesuffix("s")]
    if argument.kind in _ELEMENTS:
        return literal(argument.value, dtype)
    return f"{{{', '.join(literal(element, dtype) for element in argument.value)}}}"
