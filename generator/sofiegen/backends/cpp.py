"""The one way to put a name, a number or a model's text into C++."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from sofiegen.errors import ModelError

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype
default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"""
_MACROS = "BUFSIZ EOF HUGE_VAL INFINITY NAN NULL errno i386 linux stderr stdin stdout unix"
_RESERVED = frozenset([*_KEYWORDS.split(), *_MACROS.split(), "std", "sofie_runtime"])

# A question mark is escaped because two of them start a trigraph.
_ESCAPES = [chr(code) if 32 <= code < 127 and chr(code) not in '"\\?' else f"\\{code:03o}" for code in range(256)]
_BYTES_PER_LINE = 1024


def _words(text: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", text))


def default_namespace(name: str) -> str:
    identifier = name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else _words(name) or "model"
    if identifier[0].isdigit():
        identifier = f"model_{identifier}"
    return f"sofie::{identifier}{'_' * (identifier in _RESERVED)}"


def checked_namespace(namespace: str) -> str:
    for part in namespace.split("::"):
        if not re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) or part in _RESERVED:
            raise ModelError(f"{namespace!r} cannot be a C++ namespace. Give --namespace a name like reco::tagger.")
    return namespace


class Names:
    """Hands out distinct identifiers. The prefix keeps them clear of keywords, macros and our own names.

    So no fixed name in generated code may start with n_, in_, out_, w_, t_, e_ or then_.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, prefix: str, text: str) -> str:
        stem = name = _words(f"{prefix} {_words(text)[-48:] or 0}")
        copies = 1
        while name in self._taken:
            copies += 1
            name = f"{stem}_{copies}"
        self._taken.add(name)
        return name


def _quote(content: bytes) -> str:
    return f'"{content.decode("latin-1").translate(_ESCAPES)}"'


def string(text: str) -> str:
    return _quote(text.encode(errors="surrogateescape"))


def byte_string(content: bytes) -> list[str]:
    """Adjacent string literals, which compile far faster than a list of numbers."""
    return [_quote(content[start : start + _BYTES_PER_LINE]) for start in range(0, len(content), _BYTES_PER_LINE)]


def comment(text: str) -> str:
    """One line of ASCII, which cannot end the comment or continue it onto the next line."""
    printable = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], text).replace("??", "? ?").rstrip()
    return f"// {printable}{'.' * printable.endswith(chr(92))}"


def number(value: float) -> str:
    if math.isnan(value):
        return "rt::not_a_number"
    if math.isinf(value):
        return "rt::infinity" if value > 0 else "-rt::infinity"
    return f"{np.format_float_scientific(np.float32(value), trim='0').removesuffix('e+00')}f"


def type_name(dtype: np.dtype[Any]) -> str:
    return {"float32": "float", "float64": "double", "int64": "std::int64_t"}[dtype.name]


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else line for line in lines]


def block(opening: str, lines: Iterable[str], closing: str = "}") -> list[str]:
    return [f"{opening} {{", *indent(lines), closing]
