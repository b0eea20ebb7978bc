"""Writes the C++ that joins cling to a model's library: the library's entry points, and a header that loads it."""

from pathlib import Path

from sofiegen.backends.cpp.text import string
from sofiegen.backends.session.interface import Interface, declare, forward
from sofiegen.jit.cache import digest

_ENTRY_POINT = """
static const auto& sofie_session() {{
  static const auto& session = *new {namespace}::Session;  // Never destroyed, as a thread may outlive the globals.
  return session;
}}

#pragma GCC visibility push(default)
extern "C" void sofie_open() {{ sofie_session(); }}
{calls}
#pragma GCC visibility pop
"""

_EXPORTED_CALL = 'extern "C" void sofie_infer{suffix}({parameters}) {{ sofie_session().infer_into({arguments}); }}'

_IMPORTED_CALL = """\
inline void infer({parameters}) {{
  static const auto found = reinterpret_cast<void (*)({parameters})>(dlsym(load(), "sofie_infer{suffix}"));
  found({arguments});
}}"""

_HEADER = """\
#ifndef {name}_included
#define {name}_included
#include <dlfcn.h>
#include <unistd.h>
{includes}
namespace {name}_detail {{
{body}
}}
template <class... Columns>
__attribute__((always_inline)) inline auto {name}(const Columns&... columns) {{
  return {name}_detail::evaluate(columns...);
}}
#endif
"""
_INCLUDES = ("ROOT/RVec.hxx", "cstdint", "fstream", "iterator", "stdexcept", "string", "type_traits", "vector")


def write_entry_point(interface: Interface) -> str:
    return _ENTRY_POINT.format(namespace=interface.namespace, calls=_calls(_EXPORTED_CALL, interface))


def _calls(template: str, interface: Interface) -> str:
    return "\n".join(
        template.format(
            suffix=each.suffix, parameters=declare(each.into_parameters), arguments=forward(each.into_parameters)
        )
        for each in interface.variants
    )


def write_header(interface: Interface, function: list[str], library: Path, model: str) -> tuple[str, str]:
    """A function's name, and a header that defines it. The header expects the library in its own folder."""
    lines = [
        f"constexpr const char* model = {string(model)};",
        f"constexpr const char* library_name = {string(library.name)};",
        f"constexpr std::size_t library_size = {library.stat().st_size};",
        Path(__file__).with_name("glue.hxx").read_text(encoding="utf-8"),
        _calls(_IMPORTED_CALL, interface),
        *function,
    ]
    body = "\n".join(lines)
    name = f"sofie_model_{digest(body.encode())[:16]}"
    return name, _HEADER.format(name=name, includes="\n".join(f"#include <{each}>" for each in _INCLUDES), body=body)
