"""Writes a model as one header, with its own copy of the runtime."""

import hashlib
import re

from sofiegen.backends.header import in_header, session_class
from sofiegen.backends.source import Implementation
from sofiegen.runtime import include_dir

_PLATFORM = "platform.hxx"

_CLASH_CHECK = """\
// Inline code cannot make a link error. If another model has this namespace, the program stops as it starts.
inline const char* linked_model = "{tag}";
[[maybe_unused]] static const bool link_check =
    std::strcmp(linked_model, "{tag}") == 0
        ? true
        : throw std::logic_error("Two models have the namespace {namespace}. Give one another --namespace.");
"""


def write_header_only(implementation: Implementation) -> str:
    interface = implementation.interface
    included = {_PLATFORM}
    runtime = "".join(_expand(header, included) for header in implementation.runtime_headers())
    # The inline members of Session must mean the same in every file that includes them.
    runtime = runtime.replace("\nnamespace {\n", "\ninline namespace shared {\n")
    definitions = implementation.definitions("detail", "sofie_runtime")
    body = "\n".join([*implementation.settings(), runtime, "#undef SOFIE_REPRODUCIBLE", "", *definitions, ""])
    check = _CLASH_CHECK.format(tag=hashlib.sha256(body.encode()).hexdigest()[:16], namespace=interface.namespace)
    return in_header(interface, f"{session_class(interface)}\n{check}\n{body}", f"\n{_expand(_PLATFORM, set())}")


def _expand(name: str, included: set[str]) -> str:
    """A runtime header's text, with the runtime headers that it includes written out once each."""
    if name in included:
        return ""
    included.add(name)
    text = (include_dir() / "sofie" / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
    return re.sub(r'#include "(.+)"\n', lambda match: _expand(match[1], included), text)
