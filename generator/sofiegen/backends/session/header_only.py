"""Writes a model as one header, with its own copy of the runtime."""

import re

from sofiegen.backends.cpp.wrapping import wrapped
from sofiegen.backends.session.descriptor import C_HEADER
from sofiegen.backends.session.header import in_header, session_class
from sofiegen.backends.session.interface import Interface, declare
from sofiegen.backends.session.source import Implementation, hidden
from sofiegen.runtime import include_dir

_PLATFORM = "core/platform.hxx"

_FOR_CLING = """\
// ROOT's interpreter compiles a function with the first input that uses it, and by default hardly optimises it.
#ifdef __CLING__
#pragma cling optimize(2)
[[gnu::used]] static const auto open_compiled_here = &detail::open;
{calls}
#endif
"""


def write_header_only(implementation: Implementation) -> str:
    interface = implementation.interface
    included = {_PLATFORM, C_HEADER}
    runtime = "".join(_expand(header, included) for header in implementation.runtime_headers())
    # The inline members of Session must mean the same in every file that includes them.
    runtime = runtime.replace("\nnamespace {\n", "\ninline namespace shared {\n")
    definitions = implementation.definitions("detail")
    body = [*implementation.settings(), *hidden([runtime]), "#undef SOFIE_REPRODUCIBLE", "", *definitions, ""]
    # Weak, since an inline variable would keep a plug-in loaded.
    ending = [implementation.clash_check(body, "[[gnu::weak]]"), "", *_for_cling(interface).split("\n")]
    prelude = "\n".join(["", _expand(_PLATFORM, set()), _expand(C_HEADER, set()), *implementation.user_includes(), ""])
    return in_header(interface, "\n".join([session_class(interface, api=""), *body, *wrapped(ending)]), prelude)


def _for_cling(interface: Interface) -> str:
    calls = (
        f"[[gnu::used]] static {each.into_result} (Session::*const infer{each.suffix}_compiled_here)"
        f"({declare(each.into_parameters)}) const = &Session::infer_into;"
        for each in interface.variants
    )
    return _FOR_CLING.format(calls="\n".join(calls))


def _expand(name: str, included: set[str]) -> str:
    """A runtime header's text, with the runtime headers that it includes written out once each."""
    if name in included:
        return ""
    included.add(name)
    text = (include_dir() / "sofie" / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
    return re.sub(r'#include "sofie/(.+)"\n', lambda match: _expand(match[1], included), text)
