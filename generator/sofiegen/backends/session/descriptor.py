"""Writes the tables behind a model's C descriptor. <sofie/model.h> says what they mean."""

from sofiegen.backends.cpp.text import block, string, type_name
from sofiegen.backends.session.header import output_shapes
from sofiegen.backends.session.interface import Interface, forward
from sofiegen.ir.size import Size
from sofiegen.ir.tensor import Tensor

C_HEADER = "model.h"
"""It belongs in the global namespace, even under --header-only."""
RUNTIME_HEADER = "core/descriptor.hxx"


def write_descriptor(interface: Interface) -> list[str]:
    """Defines `c_interface::descriptor`. It follows `check_sizes`."""
    graph = interface.graph
    tables = {
        ("const char*", "size_names"): list(map(string, graph.sizes.values())),
        ("sofie_tensor", "inputs"): [_row(name, x, interface, is_input=True) for name, x in graph.inputs.items()],
        ("sofie_tensor", "outputs"): [_row(name, y, interface, is_input=False) for name, y in graph.outputs.items()],
        ("const char*", "feature_names"): list(map(string, interface.feature_names)),
    }
    fields = [
        f"/*version=*/1, /*is_random=*/{len(interface.seed)}, sizeof(sofie_descriptor), {string(interface.namespace)}",
        ", ".join(f"{len(rows)}, {name if rows else 'nullptr'}" for (_, name), rows in tables.items()),
        "c::open<Session>, c::close<Session>, c::isa<Session>, c::output_shapes<find_shapes>",
        f"c::run<Session, infer>, {'c::run<Session, infer_doubles>' if interface.for_doubles else 'nullptr'}",
        "c::free_error, c::open_bytes<Session>, c::metadata<Session, SessionAccess, metadata_of>",
        "c::open_beside<SessionAccess, open_own>, c::run_each<Session, infer, Items>",
    ]
    return [
        "// The model as <sofie/model.h> describes it, for callers that are not compiled against Session.",
        "namespace c_interface {",
        "namespace c = sofie_runtime::c_interface;",
        *(line for (kind, name), rows in tables.items() if rows for line in _constant(f"{kind} {name}[]", rows)),
        *_find_shapes(interface),
        "inline std::shared_ptr<const void> open_own(const sofie_runtime::Origin& origin) { return open(origin); }",
        *(line for variant in interface.variants for line in _infer(variant)),
        *_constant("sofie_descriptor descriptor", fields),
        "}  // namespace c_interface",
    ]


def plugin_entry(namespace: str) -> str:
    return f"const sofie_descriptor* sofie_plugin() {{ return {namespace}::Session::descriptor(); }}"


def _constant(declaration: str, rows: list[str]) -> list[str]:
    return block(f"inline constexpr {declaration} =", (f"{row}," for row in rows), "};")


def _row(name: str, tensor: Tensor, interface: Interface, *, is_input: bool) -> str:
    def extent(size: Size) -> str:
        if isinstance(size, int):
            return str(size)
        if is_input:
            return f"SOFIE_SIZE({list(interface.graph.sizes).index(size)})"
        return "SOFIE_FROM_DATA" if interface.depends_on_data(size) else "SOFIE_FROM_SIZES"

    extents = ", ".join(map(extent, tensor.shape))
    return f'c::tensor<{type_name(tensor.dtype)}>({string(name)}, "{tensor.dtype}", {{{extents}}})'


def _find_shapes(interface: Interface) -> list[str]:
    """Not through Session::output_shapes, whose vectors would add to every model's compile time."""
    shapes = output_shapes(interface, lambda extents: f"c::set_shape({', '.join(['*shapes++', *extents])})")
    body = [
        *(f"const std::size_t {size.name} = sizes[{number}];" for number, size in enumerate(interface.sizes)),
        f"check_sizes({forward(interface.sizes)});",
        *(f"{shape};" for shape in shapes),
    ]
    return block("inline void find_shapes(const std::size_t* sizes, sofie_shape* shapes)", body)


def _infer(interface: Interface) -> list[str]:
    values = {size: f"call.sizes[{number}]" for number, size in enumerate(interface.sizes)}
    values |= {x: f"call.input<{x.element}>({number})" for number, x in enumerate(interface.inputs)}
    values |= dict.fromkeys(interface.seed, "call.seed")
    published = []
    for number, y in enumerate(interface.graph.outputs.values()):
        element, grows = type_name(y.dtype), interface.grows[number]
        values[interface.outputs[number]] = f"call.{'vector' if grows else 'output'}<{element}>({number})"
        published += [f"call.publish<{element}>({number}, shapes);"] * grows
    call = f"session.infer_into({', '.join(values[each] for each in interface.into_parameters)});"
    body = [f"const auto shapes = {call}", *published] if published else [call]
    return block(f"inline void infer{interface.suffix}(const Session& session, const c::Call& call)", body)
