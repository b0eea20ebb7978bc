"""The calls of a Session that take their tensors in structs, so that their order in the model does not matter."""

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.text import block, string
from sofiegen.backends.session.interface import Interface, Parameter, declare, forward


def by_name_members(interface: Interface, api: str) -> list[str]:
    fields = fields_of(interface)
    vectors = dict(zip(interface.outputs, interface.output_vectors, strict=True))
    given = [
        *(f"std::size_t {field} = ~std::size_t();" for each, field in fields.items() if each in interface.sizes),
        *(f"{each.type} {field} = nullptr;" for each, field in fields.items() if each in interface.inputs),
    ]
    found = [f"{vectors[each]} {field};" for each, field in fields.items() if each in vectors]
    arguments = ", ".join(["given", "found", *(each.name for each in interface.seed)])
    into = _into_parameters(interface)
    return [
        "",
        "// The same by name, so that a new export may have another order. A field that is not set is an error.",
        *block("struct Inputs", given, "};"),
        *block("struct Outputs", found, "};"),
        f"{api}{interface.into_result.removeprefix('Session::')} infer_into({declare(into)}) const;",
        *block(
            f"Outputs infer({declare([into[0], *interface.seed])}) const",
            ["Outputs found;", f"infer_into({arguments});", "return found;"],
        ),
    ]


def by_name_definition(interface: Interface, inline: str, scope: str) -> list[str]:
    fields = fields_of(interface)

    def require(condition: str, parameter: Parameter) -> str:
        return f"sofie_runtime::require_field({condition}, {string(fields[parameter])});"

    body = [f"const {each.type} {each.name} = given.{fields[each]};" for each in interface.sizes]
    body += [require(f"{each.name} != ~std::size_t()", each) for each in interface.sizes]
    body.append(f"{scope}check_sizes({forward(interface.sizes)});")
    values = {each: each.name for each in interface.sizes + interface.seed}
    for each, x in zip(interface.inputs, interface.graph.inputs.values(), strict=True):
        values[each] = f"given.{fields[each]}"
        body.append(require(f"{values[each]} || {interface.size(x.count)} == 0", each))
    for each, y, grows in zip(interface.outputs, interface.graph.outputs.values(), interface.grows, strict=True):
        values[each] = f"found.{fields[each]}{'.data()' * (not grows)}"
        if not grows:
            body.append(f"found.{fields[each]}.resize({interface.size(y.count)});")
    body.append(f"return infer_into({', '.join(values[each] for each in interface.into_parameters)});")
    head = f"{inline}{interface.into_result} Session::infer_into({declare(_into_parameters(interface))}) const"
    return block(head, body)


def _into_parameters(interface: Interface) -> list[Parameter]:
    return [Parameter("const Inputs&", "given"), Parameter("Outputs&", "found"), *interface.seed]


def fields_of(interface: Interface) -> dict[Parameter, str]:
    """In the order of the model's own names, so that even a braced list means the same after a swap."""
    graph, names = interface.graph, Names()
    groups = [
        ("n", list(graph.sizes.values()), interface.sizes),
        ("in", list(graph.inputs), interface.inputs),
        ("out", list(graph.outputs), interface.outputs),
    ]
    return {
        parameter: names.new(prefix, name)
        for prefix, own_names, parameters in groups
        for name, parameter in sorted(zip(own_names, parameters, strict=True), key=lambda pair: pair[0])
    }
