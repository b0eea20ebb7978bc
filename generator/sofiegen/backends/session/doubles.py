"""Overloads for a forest's input as doubles. They round it, and give `run` both, as the trees may need every digit."""

from sofiegen.backends.cpp.scope import DOUBLES
from sofiegen.backends.cpp.text import block
from sofiegen.backends.session.interface import Interface, Parameter, declare, forward
from sofiegen.backends.session.printer import TargetPrinter


def overload(result: str, name: str, parameters: list[Parameter], call: str) -> list[str]:
    """A template, so that a null pointer chooses the overload for floats and is not ambiguous."""
    return ["template <class = void>", *block(f"{result} {name}({declare(parameters)}) const", [f"return {call};"])]


def session_overloads(interface: Interface) -> list[str]:
    if not (doubles := interface.for_doubles):
        return []
    many, into = doubles.infer_parameters, doubles.into_parameters
    one = ", ".join("1" if each in doubles.sizes else each.name for each in many)
    return [
        "",
        "// The same for doubles, which reach the leaves that they do in the trainer.",
        *overload(doubles.result_type, "infer", many, f"infer_doubles({forward(many)})"),
        *overload(doubles.result_type, "infer", doubles.inputs, f"infer_doubles({one})") * doubles.has_one_event_call,
        *overload(doubles.into_result, "infer_into", into, f"infer_doubles_into({forward(into)})"),
    ]


def session_members(interface: Interface, api: str) -> list[str]:
    """The private ones that those overloads call."""
    if not (doubles := interface.for_doubles):
        return []
    return [
        f"{api}{doubles.result_type} infer_doubles({declare(doubles.infer_parameters)}) const;",
        f"{api}{doubles.into_result} infer_doubles_into({declare(doubles.into_parameters)}) const;",
    ]


def last_parameters(interface: Interface) -> list[str]:
    """Of the `run` for floats."""
    return [f"const double* {DOUBLES} = nullptr"] if interface.for_doubles else []


def rounding_call(doubles: Interface, printer: TargetPrinter) -> list[str]:
    """The body of the `run` for doubles."""
    (x,), (tensor,) = doubles.inputs, doubles.graph.inputs.values()
    arguments = ("rounded.data()" if each == x else each.name for each in doubles.into_parameters)
    return [
        f"const rt::Rounded rounded({printer.arguments(doubles.size(tensor.count), x.name)});",
        f"{printer.call('run', ['weights', *arguments, x.name])};",
    ]
