"""Prints for the cpu and blas targets, which differ only in their matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass

from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import block
from sofiegen.backends.cpu.calls import holder
from sofiegen.backends.cpu.chains import most_room_for, room_for, write_chain
from sofiegen.backends.cpu.dispatch import write_step
from sofiegen.backends.cpu.products import write_waiting
from sofiegen.backends.cpu.shared_layers import shared_layers
from sofiegen.backends.session.doubles import last_parameters, rounding_call
from sofiegen.backends.session.interface import Interface, declare, forward
from sofiegen.backends.session.printer import Fill, SharedLayers, TargetPrinter
from sofiegen.ir.program import Chain, Program
from sofiegen.ir.tensor import Tensor

_LAYOUT = "using Layout = rt::Plain<Isa>;"
# A function with other passes than its caller is not inlined, which only a small model would feel.
_MOST_LINES_TO_INLINE = 200


@dataclass(frozen=True)
class CpuPrinter(TargetPrinter):
    matmul_kernel: str

    def step(self, tensor: Tensor, scope: Scope) -> list[str]:
        return write_step(tensor, scope, self.matmul_kernel)

    def chain(self, chain: Chain, scope: Scope) -> list[str]:
        return write_chain(chain, scope)

    def chain_room(self, chain: Chain) -> str:
        return room_for(chain)

    def most_chain_room(self, chain: Chain) -> int:
        return most_room_for(chain)

    def shared_layers(self, program: Program) -> SharedLayers:
        return shared_layers(program)

    def waiting(self, layer: Tensor, scope: Scope) -> tuple[str, Scope]:
        return write_waiting(layer, scope)

    def value_at(self, address: str) -> str:
        return f"*({address})"

    def arguments(self, *given: str) -> str:
        return ", ".join(given)

    def function(self, name: str, parameters: Sequence[str], body: list[str]) -> list[str]:
        attribute = "SOFIE_FEWER_PASSES " * (len(body) > _MOST_LINES_TO_INLINE)
        if name != "run":
            attribute = f"[[gnu::noinline]] {attribute}"  # A copy at each of its uses would lengthen the build.
        return [
            "template <class Isa>",
            *block(f"{attribute}void {name}({', '.join(parameters)})", [_LAYOUT, *body]),
        ]

    def call(self, name: str, arguments: Sequence[str]) -> str:
        return f"{name}<Isa>({', '.join(arguments)})"

    def run(self, interface: Interface, body: list[str], scope: Scope) -> list[str]:
        seed = ["const std::uint64_t* const seed_address = &seed;"] * len(interface.seed)
        parameters = _parameters(interface) + last_parameters(interface)
        lines = self.function("run", parameters, [*seed, *body])
        if doubles := interface.for_doubles:
            scope.headers.add("forest/rounding.hxx")
            lines += ["", *self.function("run", _parameters(doubles), rounding_call(doubles, self))]
        return lines

    def weights(self, members: list[str]) -> list[str]:
        return block("struct Weights", ["rt::Level level;", *members], "};")

    def holder(self, tensor: Tensor) -> str:
        return holder(tensor)

    def load(self, body: list[str]) -> list[str]:
        head = "SOFIE_UNOPTIMISED inline void load(const rt::WeightsFile& file, rt::Level level, Weights& weights)"
        return block(head, ["using Isa = rt::Baseline;", _LAYOUT, *body])

    def load_forest(self, name: str, arguments: str) -> str:
        return f"{name}.load(file, level, {arguments});"

    def read_weight(self, arguments: str) -> str:
        return f"file.read({arguments});"

    def filled(self, tensor: Tensor, pointer: str, fill: Fill) -> list[str]:
        return fill(pointer)

    def open(self, interface: Interface, arguments: str) -> list[str]:
        calls = [line for each in interface.variants for line in (*_call(each), "")]
        members = [
            f"decltype(&call{each.suffix}) infer{each.suffix} = call{each.suffix};" for each in interface.variants
        ]
        load = [f"return rt::load_weights<Loaded>({arguments});"]
        return [
            *calls,
            "// Wherever a Session is passed, it calls the library that made it, whose scratch memory it keeps alive.",
            *block("struct Loaded : Weights", ["rt::MemoryUser memory;", "rt::Metadata metadata;", *members], "};"),
            "",
            *block("inline std::shared_ptr<const void> open(const rt::Origin& origin)", load),
        ]

    def loaded(self, pointer: str) -> str:
        return f"(*static_cast<const Loaded*>({pointer}.get()))"

    def runtime_namespace(self) -> str:
        return "sofie_runtime"

    def isa(self, scope: str) -> list[str]:
        return [_weights(scope), f"return {scope}rt::name_of(weights.level);"]

    def infer_into(self, interface: Interface, scope: str) -> list[str]:
        return [_weights(scope), f"weights.infer{interface.suffix}({_arguments(interface)});"]


def _parameters(interface: Interface) -> list[str]:
    shapes = ["Session::Shapes& shapes"] * any(interface.grows)
    return ["const Weights& weights", declare(interface.into_parameters), *shapes]


def _arguments(interface: Interface) -> str:
    return f"weights, {forward(interface.into_parameters)}{', shapes' * any(interface.grows)}"


def _call(interface: Interface) -> list[str]:
    run = f"run<decltype(isa)>({_arguments(interface)});"
    dispatch = block("rt::dispatch(weights.level, [&](auto isa)", [run], "});")
    return block(f"inline void call{interface.suffix}({', '.join(_parameters(interface))})", dispatch)


def _weights(scope: str) -> str:
    return f"const auto& weights = *static_cast<const {scope}Loaded*>(weights_.get());"
