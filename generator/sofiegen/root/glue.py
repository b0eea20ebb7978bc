"""Writes the header through which cling calls a model's plug-in."""

from pathlib import Path

from sofiegen.backends.cpp.text import string
from sofiegen.backends.session.descriptor import C_HEADER
from sofiegen.jit.cache import digest
from sofiegen.runtime import include_dir

_HEADER = """\
#ifndef {name}_included
#define {name}_included
#include <dlfcn.h>
#include <unistd.h>
{includes}
{c_interface}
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


def write_header(function: list[str], library: Path, model: str, *, ragged: bool) -> tuple[str, str]:
    """A function's name, and a header that defines it. The header expects the library in its own folder."""
    lines = [
        f"constexpr const char* model = {string(model)};",
        f"constexpr const char* library_name = {string(library.name)};",
        f"constexpr std::size_t library_size = {library.stat().st_size};",
        *(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ["glue.hxx", *["each.hxx"] * ragged]),
        "#undef SOFIE_GLUE",
        *function,
    ]
    body = "\n".join(lines)
    name = f"sofie_model_{digest(body.encode())[:16]}"
    includes = "\n".join(f"#include <{each}>" for each in _INCLUDES)
    c_interface = (include_dir() / "sofie" / C_HEADER).read_text(encoding="utf-8")
    return name, _HEADER.format(name=name, includes=includes, c_interface=c_interface, body=body)
