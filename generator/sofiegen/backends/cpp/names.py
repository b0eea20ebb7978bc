"""The one way to put a name into C++."""

import re

from sofiegen.errors import ModelError
from sofiegen.naming import DistinctNames
from sofiegen.runtime import include_dir

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype
default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"""
_MACROS = "BUFSIZ EOF HUGE_VAL INFINITY NAN NULL errno i386 linux stderr stdin stdout unix"
_RESERVED = frozenset([*_KEYWORDS.split(), *_MACROS.split(), "std", "sofie_runtime"])
_LONGEST_STEM = 40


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
        if _is_runtimes_macro(part):
            raise ModelError(f"{part} is a name of the runtime. Give --namespace another, like {part}_model.")
    return namespace


def _is_runtimes_macro(name: str) -> bool:
    """SOFIE's own namespaces start as our macros do. Those have no small letter."""
    if not re.fullmatch("SOFIE_[A-Z0-9_]+", name):
        return False
    use = re.compile(rf"^(#(define|ifn?def) {name}\b|  {name} = )", re.MULTILINE)
    return any(use.search(path.read_text(encoding="utf-8")) for path in include_dir().glob("sofie/**/*.h*"))


def include_line(path: str) -> str:
    if re.search(r'["\\\x00-\x1f\ud800-\udfff]|\?\?', path):
        raise ModelError(f"C++ cannot include a header called {path!r}. Choose another with --name.")
    return f'#include "{path}"'


class Names:
    """Hands out distinct identifiers. The prefix keeps them clear of keywords, macros and our own names.

    So no fixed name in generated code may start with n_, in_, out_, w_, t_, e_, v_, then_, like_ or custom_.
    """

    def __init__(self) -> None:
        self._names = DistinctNames()

    def new(self, prefix: str, text: str) -> str:
        return self._names.new(f"{prefix}_{_shortened(text) or 0}")


def _shortened(text: str) -> str:
    """Its last words, which say most. PyTorch ends a node's result in a way that says nothing."""
    words = _words(text.removesuffix("_output_0"))
    if len(words) <= _LONGEST_STEM:
        return words
    return words[-_LONGEST_STEM - 1 :].partition("_")[2] or words[-_LONGEST_STEM:]
