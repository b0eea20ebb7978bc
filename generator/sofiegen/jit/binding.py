"""The C functions through which Python reaches a Session. Each gives null, or the message of an exception."""

from sofiegen.backends.interface import Interface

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
    for (const auto& shape : Model::output_shapes({sizes})) {{
      for (std::size_t extent : shape) *extents++ = extent;
    }}
  }});
}}

EXPORTED const char* sofie_run(const Model* model, [[maybe_unused]] const std::size_t* sizes, void* const* tensors) {{
  return guarded([&] {{ model->infer_into({arguments}); }});
}}
"""


def write_binding(interface: Interface, included: str) -> str:
    """`tensors` holds the inputs, then the outputs."""
    sizes = {size: f"sizes[{number}]" for number, size in enumerate(interface.sizes)}
    tensors = {
        tensor: f"static_cast<{tensor.type}>(tensors[{number}])"
        for number, tensor in enumerate(interface.inputs + interface.outputs)
    }
    values = sizes | tensors
    return _TEMPLATE.format(
        included=included,
        namespace=interface.namespace,
        sizes=", ".join(sizes.values()),
        arguments=", ".join(values[parameter] for parameter in interface.arguments + interface.outputs),
    )
