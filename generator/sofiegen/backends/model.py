"""Prints a program as three things: its `Weights`, the function that loads them, and the function that runs it."""

from dataclasses import replace

from sofiegen.backends.cpp import Names, block, string, type_name
from sofiegen.backends.interface import Interface, declare
from sofiegen.backends.kernels import Activations, Scope, write_step
from sofiegen.ir.events import event_width
from sofiegen.ir.primitives import Pack, StoredForest, Weight
from sofiegen.ir.program import Chain, Program
from sofiegen.ir.size import Size, product
from sofiegen.ir.tensor import Tensor

_FLOATS_PER_CACHE_LINE = 16


def write_model(program: Program, interface: Interface, matmul_kernel: str) -> list[str]:
    writer = _Writer(program, interface, matmul_kernel)
    functions = [*writer.load(), "", *writer.run()]
    activations = writer.scope.activations.definitions()
    return [*activations, *[""][: len(activations)], *writer.weights(), "", *functions]


def _slot_offsets(chain: Chain) -> list[int]:
    """Where each slot of one event starts, and then where the last one ends."""
    offsets = [0]
    for (width,) in chain.memory.slots:
        assert isinstance(width, int)
        offsets.append(offsets[-1] + width + -width % _FLOATS_PER_CACHE_LINE)
    return offsets


def _is_array(tensor: Tensor) -> bool:
    """Whether a tensor that is made on load is plain elements, and not an object of the runtime."""
    return not isinstance(tensor.primitive, Pack | StoredForest)


def _member_type(tensor: Tensor) -> str:
    if isinstance(tensor.primitive, Pack):
        return "rt::DenseLayer"
    return f"rt::{'Array' if _is_array(tensor) else 'Forest'}<{type_name(tensor.dtype)}>"


def _strategy(chain: Chain) -> str:
    return f"rt::Strategy::{chain.strategy.name.lower()}"


class _Writer:
    def __init__(self, program: Program, interface: Interface, matmul_kernel: str) -> None:
        self.program = program
        self.interface = interface
        self.names = Names()
        self.pointers = interface.pointers()
        for tensor in program.on_load:
            name = self.names.new("w", tensor.name)
            self.pointers[tensor] = name if _is_array(tensor) else f"weights.{name}"
        self.pointers |= {tensor: self.names.new("t", tensor.name) for tensor in program.memory.slot_of}
        self.scope = Scope(interface.size, Activations(self.names), matmul_kernel, self.pointers)

    def weights(self) -> list[str]:
        members = (
            f"{_member_type(tensor)} {self.pointers[tensor].removeprefix('weights.')};" for tensor in self.program.kept
        )
        return block("struct Weights", ["rt::Level level;", *members], "};")

    def load(self) -> list[str]:
        kept = set(self.program.kept)
        lines = ["using Layout = rt::Plain<rt::Baseline>;", "std::vector<rt::Buffer> temporary;"]
        for tensor in self.program.on_load:
            name, element = self.pointers[tensor], type_name(tensor.dtype)
            match tensor.primitive:
                case StoredForest(key, features, outputs):
                    lines.append(f"{name}.load(file, level, {string(key)}, {features}, {outputs});")
                    continue
                case Weight(key):
                    buffer = f"file.tensor<{element}>({string(key)}, {{{', '.join(map(str, tensor.shape))}}})"
                case _:
                    buffer = f"rt::Buffer({tensor.count})"
            if _is_array(tensor):
                owner = f"weights.{name} = {buffer}" if tensor in kept else f"temporary.emplace_back({buffer})"
                lines.append(f"{element}* const {name} = {owner};")
            if not isinstance(tensor.primitive, Weight):
                lines += write_step(tensor, self.scope)
        parameters = "const rt::WeightsFile& file, rt::Level level, Weights& weights"
        return block(f"[[gnu::cold]] inline void load({parameters})", lines)

    def run(self) -> list[str]:
        lines = ["using Layout = rt::Plain<Isa>;"]
        for tensor in filter(_is_array, self.program.kept):
            lines.append(
                f"const {type_name(tensor.dtype)}* const {self.pointers[tensor]} = weights.{self.pointers[tensor]};"
            )
        lines += self._scratch()
        for step in self.program.steps:
            lines += ["", *(self._chain(step) if isinstance(step, Chain) else write_step(step, self.scope))]
        parameters = declare(self.interface.arguments + self.interface.outputs)
        return ["template <class Isa>", *block(f"void run(const Weights& weights, {parameters})", lines)]

    def _scratch(self) -> list[str]:
        """One slot for each group of tensors, and a last one that the chains use in turn."""
        memory = self.program.memory
        slots = [list(map(self.interface.size, counts)) for counts in memory.slots]
        chains = [step for step in self.program.steps if isinstance(step, Chain)]
        if chains:
            needs = (f"{_slot_offsets(chain)[-1]} * rt::events_in_flight<Isa>({_strategy(chain)})" for chain in chains)
            slots.append(list(dict.fromkeys(needs)))
        if not slots:
            return []
        sizes = ", ".join(slot[0] if len(slot) == 1 else f"rt::largest({{{', '.join(slot)}}})" for slot in slots)
        return [
            f"const rt::Scratch<{len(slots)}> scratch({{{sizes}}});",
            *(f"float* const {self.pointers[tensor]} = scratch[{slot}];" for tensor, slot in memory.slot_of.items()),
        ]

    def _chain(self, chain: Chain) -> list[str]:
        offsets = _slot_offsets(chain)
        own = {tensor: self.names.new("e", tensor.name) for tensor in chain.memory.slot_of}
        scope = replace(self.scope, events=chain.events, event_pointers=own)

        def slot(tensor: Tensor) -> str:
            offset = offsets[chain.memory.slot_of[tensor]]
            return f"slots + {offset} * Layout::events" if offset else "slots"

        def transfer(method: str, tensor: Tensor, first: str, second: str) -> str:
            return f"events.template {method}<{event_width(tensor, chain.events)}>({first}, {second})"

        lines = [
            "using Layout = typename decltype(events)::Layout;",
            f"float* const slots = scratch[{len(self.program.memory.slots)}];",
        ]
        for tensor in chain.fetched:
            lines.append(
                f"const float* const {own[tensor]} = {transfer('fetch', tensor, self.pointers[tensor], slot(tensor))};"
            )
        for step in chain.steps:
            place = (
                transfer("destination", step, self.pointers[step], slot(step))
                if step in chain.delivered
                else slot(step)
            )
            lines += ["", f"float* const {own[step]} = {place};", *write_step(step, scope)]
        lines += [f"{transfer('deliver', tensor, own[tensor], self.pointers[tensor])};" for tensor in chain.delivered]
        count: Size = product(chain.events)
        opening = f"rt::for_each_event<Isa, {_strategy(chain)}>({self.interface.size(count)}, [&](auto events)"
        return block(opening, lines, "});")
