"""The cpu and blas back ends, which differ only in their matrix product."""

from dataclasses import dataclass

from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import block, indent
from sofiegen.backends.cpu.steps import write_step
from sofiegen.backends.session.backend import Backend, Fill
from sofiegen.backends.session.doubles import last_parameters, rounding_call
from sofiegen.backends.session.interface import Interface, declare, forward
from sofiegen.ir.tensor import Tensor


@dataclass(frozen=True)
class Cpu(Backend):
    matmul_kernel: str

    on_device = False
    context = ""
    load_parameter = ("rt::Level", "level")
    load_preamble = ("using Layout = rt::Plain<rt::Baseline>;",)
    weights_members = ("rt::Level level;",)
    shared_definition = ("template <class Layout>", "void {name}({parameters})")
    shared_call = "{name}<Layout>({arguments});"
    rounding_header = "forest/rounding.hxx"

    def step(self, tensor: Tensor, scope: Scope) -> list[str]:
        return write_step(tensor, scope, self.matmul_kernel)

    def value_at(self, address: str) -> str:
        return f"*({address})"

    def filled(self, tensor: Tensor, pointer: str, fill: Fill) -> list[str]:
        return fill(pointer)

    def run(self, interface: Interface, body: list[str]) -> list[str]:
        seed = ["const std::uint64_t* const seed_address = &seed;"] * len(interface.seed)
        lines = _run(interface, ["using Layout = rt::Plain<Isa>;", *seed, *body])
        if doubles := interface.for_doubles:
            lines += ["", *_run(doubles, rounding_call(doubles, self.context, "run<Isa>(weights, "))]
        return lines

    def open(self, interface: Interface, arguments: str) -> list[str]:
        calls = [line for each in interface.variants for line in (*_call(each), "")]
        members = [
            f"decltype(&call{each.suffix}) infer{each.suffix} = call{each.suffix};" for each in interface.variants
        ]
        load = ["return rt::load_weights<Loaded>(", *indent([f"{arguments});"])]
        return [
            *calls,
            "// Wherever a Session is passed, it calls the library that made it, whose scratch memory it keeps alive.",
            *block("struct Loaded : Weights", ["rt::MemoryUser memory;", *members], "};"),
            "",
            *block("inline std::shared_ptr<const void> open(const std::string& path)", load),
        ]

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
    dispatch = f"rt::dispatch(weights.level, [&](auto isa) {{ run<decltype(isa)>({_arguments(interface)}); }});"
    return block(f"inline void call{interface.suffix}({', '.join(_parameters(interface))})", [dispatch])


def _run(interface: Interface, body: list[str]) -> list[str]:
    parameters = _parameters(interface) + last_parameters(interface)
    return ["template <class Isa>", *block(f"void run({', '.join(parameters)})", body)]


def _weights(scope: str) -> str:
    return f"const auto& weights = *static_cast<const {scope}Loaded*>(weights_.get());"
