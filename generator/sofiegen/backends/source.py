"""Writes the source file of the cpu and blas back ends: the model, and the Session around it."""

from dataclasses import dataclass
from functools import cached_property

from sofiegen.backends.cpp import block, byte_string, indent, string
from sofiegen.backends.header import BANNER
from sofiegen.backends.interface import Interface, declare, forward
from sofiegen.backends.model import ModelText, write_model
from sofiegen.ir.program import Program

RUNTIME_INTERFACE = 2

# One text serves models that need a parameter or a type and models that do not.
_QUIET = ("unused-parameter", "unused-variable", "unused-local-typedefs", "shadow", "overlength-strings", "type-limits")


@dataclass(frozen=True)
class Backend:
    runtime_header: str
    matmul_kernel: str
    packs_weights: bool


BACKENDS = {
    "cpu": Backend("cpu.hxx", "matmul", packs_weights=True),
    "blas": Backend("blas.hxx", "blas_matmul", packs_weights=False),
}


@dataclass(frozen=True)
class Implementation:
    """All that the code behind a Session depends on."""

    program: Program
    interface: Interface
    backend: Backend
    reproducible: bool
    signature: str
    weights: bytes | str
    """The weights file to embed, or the name of the one to open."""

    @cached_property
    def _model(self) -> ModelText:
        return write_model(self.program, self.interface, self.backend.matmul_kernel)

    def runtime_headers(self) -> list[str]:
        return [self.backend.runtime_header, *self._model.headers]

    def settings(self) -> list[str]:
        """What must come before the runtime's headers."""
        return ["#define SOFIE_REPRODUCIBLE"] if self.reproducible else []

    def definitions(self, detail: str, runtime: str) -> list[str]:
        """The model in namespace `detail`, then the members of Session. No `detail` makes them for a source file."""
        model = [
            f"namespace rt = {runtime};",
            f"static_assert(rt::interface_version == {RUNTIME_INTERFACE}, "
            '"Use the headers of the sofiegen that generated this file.");',
            "",
            *self._model.lines,
            *self._open(),
        ]
        return [
            "#pragma GCC diagnostic push",
            *(f'#pragma GCC diagnostic ignored "-W{warning}"' for warning in _QUIET),
            "",
            f"namespace {detail} {{" if detail else "namespace {",
            "",
            *model,
            "",
            f"}}  // namespace {detail}".rstrip(),
            "",
            *self._members(detail),
            "",
            "#pragma GCC diagnostic pop",
        ]

    def _open(self) -> list[str]:
        signature = string(self.signature)
        if isinstance(self.weights, str):
            lines = []
            arguments = f"path.empty() ? {string(self.weights)} : path, {{}}"
        else:
            literals = byte_string(self.weights)
            lines = ["inline constexpr char embedded[] =", *indent([*literals[:-1], f"{literals[-1]};"]), ""]
            arguments = "path, {embedded, sizeof embedded - 1}"
        call = ["return rt::load_weights<Weights>(", *indent([f"load, {arguments}, {signature});"])]
        return lines + block("inline std::shared_ptr<const void> open(const std::string& path)", call)

    def _members(self, detail: str) -> list[str]:
        interface = self.interface
        inline, scope = ("inline ", f"{detail}::") if detail else ("", "")
        weights = f"const auto& weights = *static_cast<const {scope}Weights*>(weights_.get());"
        check = f"{scope}check_sizes({forward(interface.sizes)});"
        grows = any(interface.grows)
        run = f"{scope}run<decltype(isa)>(weights, {forward(interface.into_parameters)}{', shapes' * grows});"
        dispatch = [f"{scope}rt::dispatch(weights.level, [&](auto isa) {{ {run} }});"]
        if grows:
            dispatch = ["Shapes shapes{};", *dispatch, "return shapes;"]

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
            f"{inline}Session::Session(const std::string& weights_path) : weights_({scope}open(weights_path)) {{}}",
            "",
            *block(
                f"{inline}const char* Session::isa() const", [weights, f"return {scope}rt::name_of(weights.level);"]
            ),
            "",
            *block(
                f"{inline}{'Session::Shapes' if grows else 'void'} "
                f"Session::infer_into({declare(interface.into_parameters)}) const",
                [check, weights, *dispatch],
            ),
            "",
            *block(
                f"{inline}{interface.result_type} Session::infer({declare(interface.infer_parameters)}) const",
                [check, sizes, *allocate, f"infer_into({arguments});", *give],
            ),
        ]


def write_source(implementation: Implementation, header_path: str, tag: str) -> str:
    namespace = implementation.interface.namespace
    lines = [
        BANNER,
        f'#include "{header_path}"',
        "",
        *implementation.settings(),
        *(f"#include <sofie/{header}>" for header in implementation.runtime_headers()),
        "",
        f"namespace {namespace} {{",
        "",
        f"const char {tag} = 0;",
        f'const char* linked_model = "{tag}";  // For a header-only model in this namespace to find.',
        "",
        *implementation.definitions("", "::sofie_runtime"),
        "",
        f"}}  // namespace {namespace}",
    ]
    return "\n".join(lines) + "\n"
