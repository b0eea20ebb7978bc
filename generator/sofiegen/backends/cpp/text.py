"""The one way to put a name, a number or a model's text into C++."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import BOOL, FLOAT64, DType, Number, carrier, is_float
from sofiegen.naming import DistinctNames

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

MODEL_NAME = r"\b(?:n|in|out|w|t|e)_\w+"
"""Matches what `Names` calls a model's sizes and tensors."""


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


def include_line(path: str) -> str:
    if re.search(r'["\\\x00-\x1f\ud800-\udfff]|\?\?', path):
        raise ModelError(f"C++ cannot include a header called {path!r}. Choose another with --name.")
    return f'#include "{path}"'


class Names:
    """Hands out distinct identifiers. The prefix keeps them clear of keywords, macros and our own names.

    So no fixed name in generated code may start with n_, in_, out_, w_, t_, e_, then_, like_ or custom_.
    """

    def __init__(self) -> None:
        self._names = DistinctNames()

    def new(self, prefix: str, text: str) -> str:
        return self._names.new(_words(f"{prefix} {_words(text)[-48:] or 0}"))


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


def literal(value: Number, dtype: DType) -> str:
    """A value of exactly this type."""
    if dtype == BOOL:
        return "true" if value else "false"
    if not is_float(dtype):
        # The lowest int64 has no literal of its own.
        digits = f"{value + 1} - 1" if value == -(2**63) else f"{value}{'u' * (dtype.kind == 'u')}"
        return f"{type_name(dtype)}{{{digits}}}"
    with np.errstate(over="ignore"):
        rounded = carrier(dtype).type(value)
    if math.isfinite(rounded):
        digits = np.format_float_scientific(rounded, trim="0").removesuffix("e+00")
        return digits if dtype == FLOAT64 else f"{digits}f"
    name = "rt::not_a_number" if math.isnan(rounded) else "rt::infinity" if rounded > 0 else "-rt::infinity"
    return f"double{{{name}}}" if dtype == FLOAT64 else name


def type_name(dtype: DType) -> str:
    """Of an element in memory."""
    names = {"float32": "float", "float64": "double", "bool": "std::uint8_t"}
    return names.get(carrier(dtype).name, f"std::{dtype.name}_t")


def value_type(dtype: DType) -> str:
    return "bool" if dtype == BOOL else type_name(dtype)


def around(before: str, lines: Sequence[str], after: str) -> list[str]:
    joined = [before + lines[0], *lines[1:]]
    return [*joined[:-1], joined[-1] + after]


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else line for line in lines]


def block(opening: str, lines: Iterable[str], closing: str = "}") -> list[str]:
    return [f"{opening} {{", *indent(lines), closing]
