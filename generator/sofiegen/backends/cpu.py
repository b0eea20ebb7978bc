"""The cpu and blas back ends, which differ only in their matrix product."""

from dataclasses import dataclass

from sofiegen.backends.backend import Backend, Fill
from sofiegen.backends.cpp import block, indent
from sofiegen.backends.doubles import last_parameters, rounding_call
from sofiegen.backends.interface import Interface, declare, forward
from sofiegen.backends.kernels import write_step
from sofiegen.backends.scope import Scope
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
    rounding_header = "forest_rounding.hxx"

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

    def open(self, arguments: str) -> list[str]:
        call = ["return rt::load_weights<Weights>(", *indent([f"{arguments});"])]
        return block("inline std::shared_ptr<const void> open(const std::string& path)", call)

    def isa(self, scope: str) -> list[str]:
        return [_weights(scope), f"return {scope}rt::name_of(weights.level);"]

    def infer_into(self, interface: Interface, scope: str) -> list[str]:
        shapes = ", shapes" * any(interface.grows)
        run = f"{scope}run<decltype(isa)>(weights, {forward(interface.into_parameters)}{shapes});"
        return [_weights(scope), f"{scope}rt::dispatch(weights.level, [&](auto isa) {{ {run} }});"]


def _run(interface: Interface, body: list[str]) -> list[str]:
    parameters = ["const Weights& weights", declare(interface.into_parameters)]
    parameters += ["Session::Shapes& shapes"] * any(interface.grows) + last_parameters(interface)
    return ["template <class Isa>", *block(f"void run({', '.join(parameters)})", body)]


def _weights(scope: str) -> str:
    return f"const auto& weights = *static_cast<const {scope}Weights*>(weights_.get());"
