"""Overloads for a caller whose unnamed sizes are equal, as when all inputs have one batch. They take each once."""

from sofiegen.backends.cpp.text import block
from sofiegen.backends.session.interface import Interface, Parameter, declare


def session_shorthands(interface: Interface) -> list[str]:
    outputs = len(interface.outputs)
    calls = [
        (f"{interface.result_type} ", "infer", interface.infer_parameters, " const"),
        (f"{interface.into_result.removeprefix('Session::')} ", "infer_into", interface.into_parameters, " const"),
        (f"static std::array<Shape, {outputs}> ", "output_shapes", interface.sizes, ""),
        (f"static constexpr std::array<std::size_t, {outputs}> ", "output_sizes", interface.sizes, ""),
    ]
    lines = [line for call in calls for line in shorthand(interface, *call)]
    return lines and ["", "// The same, where sizes that the model does not name are equal.", *lines]


def shorthand(interface: Interface, before: str, name: str, parameters: list[Parameter], after: str) -> list[str]:
    first = {interface.size(size): interface.size(other) for size, other in interface.graph.namesakes.items()}
    if not first:
        return []
    fewer = declare([each for each in parameters if each.name not in first])
    arguments = ", ".join(first.get(each.name, each.name) for each in parameters)
    return block(f"{before}{name}({fewer}){after}", [f"return {name}({arguments});"])
