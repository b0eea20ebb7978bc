"""The C functions through which Python reaches a Session. Each gives null, or the message of an exception."""

from sofiegen.backends.cpp.text import indent
from sofiegen.backends.session.interface import Interface

_TEMPLATE = """\
#include "{included}"

using Model = ::{namespace}::Session;

template <class Action>
static const char* guarded(const Action& action) {{
  static thread_local std::string message;
  try {{
    action();
    return nullptr;
  }} catch (const std::exception& error) {{
    message = error.what();
    return message.c_str();
  }} catch (...) {{
    return "A custom operator threw something that is not a std::exception.";
  }}
}}

// Where an output has fewer axes than it may, the spare extents have all bits set.
template <class Shapes>
static void write_extents(const Shapes& shapes, std::size_t* extents) {{
  constexpr std::size_t ranks[] = {{{ranks}}};
  for (std::size_t output = 0; output != shapes.size(); ++output) {{
    const auto& shape = shapes[output];
    for (std::size_t axis = 0; axis != ranks[output]; ++axis) *extents++ = axis < shape.size() ? shape[axis] : SIZE_MAX;
  }}
}}

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED const char* sofie_open(const char* path, Model** model) {{
  return guarded([&] {{ *model = new Model(path); }});
}}

EXPORTED void sofie_close(Model* model) {{ delete model; }}

EXPORTED const char* sofie_isa(const Model* model) {{ return model->isa(); }}

EXPORTED const char* sofie_shapes([[maybe_unused]] const std::size_t* sizes, std::size_t* extents) {{
  return guarded([&] {{
    {check}({sizes});
    write_extents(Model::output_shapes({sizes}), extents);
  }});
}}

// An output whose size depends on data is left here until it has been copied. Its pointer and extents are updated.
static thread_local std::tuple<{grown}> grown;
EXPORTED void sofie_copied() {{ grown = {{}}; }}

{runs}"""

_RUN = """\
EXPORTED const char* {name}(const Model* model, [[maybe_unused]] const std::size_t* sizes, void** tensors,
                               [[maybe_unused]] std::size_t* extents, [[maybe_unused]] std::uint64_t seed) {{
  return guarded([&] {{
{run}
  }});
}}
"""


def write_binding(interface: Interface, included: str, *, header_only: bool = False) -> str:
    return _TEMPLATE.format(
        included=included,
        namespace=interface.namespace,
        check=f"::{interface.namespace}::{'detail::' * header_only}check_sizes",
        sizes=", ".join(f"sizes[{number}]" for number in range(len(interface.sizes))),
        ranks=", ".join(str(y.rank) for y in interface.graph.outputs.values()),
        grown=", ".join(each.type[:-1] for each in interface.outputs if each.type.endswith("&")),
        runs="\n".join(map(_run, interface.variants)),
    )


def _run(interface: Interface) -> str:
    """`tensors` holds the inputs, then the outputs."""
    values = {size: f"sizes[{number}]" for number, size in enumerate(interface.sizes)}
    before: list[str] = []
    after: list[str] = []
    for number, tensor in enumerate(interface.inputs + interface.outputs):
        values[tensor] = f"static_cast<{tensor.type}>(tensors[{number}])"
        if tensor.type.endswith("&"):
            values[tensor] = f"grown{number}"
            before.append(f"auto& grown{number} = std::get<{len(before)}>(grown);")
            after.append(f"tensors[{number}] = grown{number}.data();")
    call = f"model->infer_into({', '.join(values.get(each, each.name) for each in interface.into_parameters)})"
    run = [*before, f"write_extents({call}, extents);" if after else f"{call};", *after]
    return _RUN.format(
        name="sofie_doubles" if interface.of_doubles else "sofie_run", run="\n".join(indent(indent(run)))
    )
