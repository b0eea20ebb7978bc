"""Writes the source file: the model, and the Session around it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sofiegen.backends.cpp.scope import Mark, unmarked
from sofiegen.backends.cpp.text import block, indent, paragraphs, section, string
from sofiegen.backends.cpp.wrapping import wrapped
from sofiegen.backends.session.by_name import by_name_definition
from sofiegen.backends.session.descriptor import RUNTIME_HEADER, plugin_entry, write_descriptor
from sofiegen.backends.session.embedding import Embedding
from sofiegen.backends.session.header import BANNER
from sofiegen.backends.session.interface import Interface, declare, forward
from sofiegen.backends.session.model import ModelText, write_model
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.backends.session.ragged import ragged_definition
from sofiegen.backends.session.workspace import workspace_definitions
from sofiegen.ir.program import Program

RUNTIME_INTERFACE = 6

_ACCESS = """\
struct SessionAccess {
  [[gnu::always_inline]] static Session around(std::shared_ptr<const void> weights) {
    return {std::move(weights), Session::Opened()};
  }
  [[gnu::always_inline]] static const std::shared_ptr<const void>& weights(const Session& session) {
    return session.weights_;
  }
};"""


@dataclass(frozen=True)
class Implementation:
    """All that the code behind a Session depends on."""

    program: Program
    interface: Interface
    printer: TargetPrinter
    reproducible: bool
    identity: tuple[str, ...]
    """The fields of the runtime's Identity."""
    signature_in_format_1: str
    weights: Embedding | str
    """The weights file to embed, or the name of the one to open."""
    mark: Mark = unmarked

    @cached_property
    def _model(self) -> ModelText:
        return write_model(self.program, self.interface, self.printer, self.mark)

    def runtime_headers(self) -> list[str]:
        search = ["weights/search.hxx"] * isinstance(self.weights, str)
        return [self.printer.runtime_header, *self._model.headers, *search, RUNTIME_HEADER, "core/model_source.hxx"]

    def user_includes(self) -> list[str]:
        return self._model.includes

    def settings(self) -> list[str]:
        """What must come before the runtime's headers."""
        own = self.printer.settings([self.interface.namespace, *self._model.lines])
        return ["#define SOFIE_REPRODUCIBLE"] * self.reproducible + own

    def filled(self, code: str) -> Iterator[str]:
        """Piece by piece, with the embedded weights in the gap that `definitions` leaves for them."""
        return self.weights.filled(code) if isinstance(self.weights, Embedding) else iter([code])

    def definitions(self, detail: str) -> list[str]:
        """The model in namespace `detail`, then the members of Session. No `detail` makes them for a source file."""
        model = [
            f"namespace {detail} {{" if detail else "namespace {",
            f"namespace rt = {'::' * (not detail)}{self.printer.runtime_namespace()};",
            f"static_assert(rt::interface_version == {RUNTIME_INTERFACE}, "
            '"Use the headers of the sofiegen that generated this file.");',
            "",
            *self._model.lines,
            *wrapped(paragraphs([self._open(), write_descriptor(self.interface)])),
            f"}}  // namespace {detail}".rstrip(),
        ]
        classes = section(
            "The classes of the header", [self._members(detail), self.printer.other_classes(self.interface)]
        )
        return [
            "SOFIE_BEGIN_MODEL",
            *_ACCESS.split("\n"),
            *(self.weights.outside() if isinstance(self.weights, Embedding) else []),
            *(hidden(model) if detail else model),
            "",
            *wrapped(classes),
            "SOFIE_END_MODEL",
        ]

    def clash_check(self, code: list[str], linkage: str) -> str:
        digest = hashlib.sha256("\n".join(code).encode()).hexdigest()[:16]
        return f'SOFIE_ONLY_MODEL_IN("{self.interface.namespace}", "{digest}", {linkage});'

    def _open(self) -> list[str]:
        if isinstance(self.weights, str):
            lines, origin, embedded = [], f"sofie_runtime::Located(origin, {string(self.weights)})", "nullptr"
        else:
            lines, origin, embedded = self.weights.definitions(), "origin", "&embedded"
        identity = ["{", *indent(f"{string(field)}," for field in self.identity), "},"]
        fields = [*identity, f"{string(self.signature_in_format_1)},", f"{embedded},"]
        lines += [*block("inline constexpr rt::Expected expected =", fields, "};"), ""]
        metadata = block(
            "inline const sofie_runtime::Metadata& metadata_of(const std::shared_ptr<const void>& weights)",
            [f"return {self.printer.loaded('weights')}.metadata;"],
        )
        return [*lines, *self.printer.open(self.interface, f"load, {origin}, expected"), "", *metadata]

    def _members(self, detail: str) -> list[str]:
        inline, scope = ("inline ", f"{detail}::") if detail else ("", "")
        return [
            f"{inline}Session::Session(const std::string& weights_path)",
            f"    : weights_({scope}open(sofie_runtime::origin_of(weights_path))) {{}}",
            "",
            *block(
                f"{inline}Session Session::from_bytes(const void* data, std::size_t size)",
                [f"return {{{scope}open(sofie_runtime::origin_of(data, size)), Opened()}};"],
            ),
            "",
            *metadata_definitions(inline, "Session", f"{scope}metadata_of(weights_)"),
            "",
            *block(f"{inline}const char* Session::isa() const", self.printer.isa(scope)),
            "",
            f"{inline}const sofie_descriptor* Session::descriptor() {{ return &{scope}c_interface::descriptor; }}",
            *(line for interface in self.interface.variants for line in self._calls(interface, inline, scope)),
            "",
            *by_name_definition(self.interface, inline, scope),
            "",
            *ragged_definition(self.interface, inline, scope),
            "",
            *workspace_definitions(inline),
        ]

    def _calls(self, interface: Interface, inline: str, scope: str) -> list[str]:
        infer = f"infer{interface.suffix}"
        check = f"{scope}check_sizes({forward(interface.sizes)});"
        sizes = f"const auto sizes = output_sizes({forward(interface.sizes)});"
        results = [f"result{number}" for number in range(len(interface.outputs))]
        allocate = [
            f"{vector} result{number}(sizes[{number}]);" for number, vector in enumerate(interface.output_vectors)
        ]
        outputs = [result + ".data()" * (not grown) for result, grown in zip(results, interface.grows, strict=True)]
        if len(results) == 1:
            give = ["return result0;"]
        elif interface.result_type.startswith("std::tuple"):
            give = [f"return {{{', '.join(f'std::move({result})' for result in results)}}};"]
        else:  # A braced list would copy.
            moves = [f"results.push_back(std::move({result}));" for result in results]
            give = [f"{interface.result_type} results;", *moves, "return results;"]
        arguments = ", ".join([*(each.name for each in interface.arguments), *outputs, *["seed"] * len(interface.seed)])
        return [
            "",
            *block(
                f"{inline}{interface.into_result} Session::{infer}_into({declare(interface.into_parameters)}) const",
                [check, *interface.giving_shapes(self.printer.infer_into(interface, scope))],
            ),
            "",
            *block(
                f"{inline}{interface.result_type} Session::{infer}({declare(interface.infer_parameters)}) const",
                [check, sizes, *allocate, f"{infer}_into({arguments});", *give],
            ),
        ]


def metadata_definitions(inline: str, owner: str, metadata: str) -> list[str]:
    return [
        *block(
            f"{inline}std::string {owner}::metadata(const std::string& key) const", [f"return {metadata}.value(key);"]
        ),
        "",
        *block(f"{inline}std::vector<std::string> {owner}::metadata_keys() const", [f"return {metadata}.keys();"]),
    ]


def hidden(lines: list[str]) -> list[str]:
    """GCC makes a visible inline variable unique in the process, and then its library can never be closed."""
    push, pop = (["#ifndef __CLING__", f"#pragma GCC visibility {what}", "#endif"] for what in ("push(hidden)", "pop"))
    return [*push, *lines, *pop]


def write_source(implementation: Implementation, include: str, tag: str) -> str:
    namespace = implementation.interface.namespace
    definitions = implementation.definitions("")
    # Libraries with the same code may each find another weights file beside them.
    told_apart_by = [*definitions, *[tag] * isinstance(implementation.weights, str)]
    lines = [
        f"{BANNER} The network is the function `run`.",
        "#include <sofie/core/exports.hxx>",
        *wrapped([f"namespace {namespace} {{ class SOFIE_HIDDEN_IN_PLUGIN Session; }}"]),
        include,
        "",
        *implementation.settings(),
        *(f"#include <sofie/{header}>" for header in implementation.runtime_headers()),
        *implementation.user_includes(),
        "",
        f"namespace {namespace} {{",
        "",
        *definitions,
        "",
        *wrapped([implementation.clash_check(told_apart_by, "SOFIE_HIDDEN_IN_PLUGIN")]),
        f"bool {tag}(const char* digest) {{ return require_this_model(digest); }}",
        "",
        f"}}  // namespace {namespace}",
        "",
        "#ifdef SOFIE_PLUGIN",
        *wrapped([plugin_entry(namespace)]),
        "#endif",
        "#undef SOFIE_API",
    ]
    return "\n".join(lines) + "\n"
