"""Prints a program: its `Weights` and their loading, the checks of a call, and the function that runs it."""

import itertools
from dataclasses import dataclass, replace

from sofiegen.backends.cpp.grid import counting
from sofiegen.backends.cpp.scope import Activations, Mark, Scope
from sofiegen.backends.cpp.sharing import SharedSteps
from sofiegen.backends.cpp.text import Names, block, comment, string, type_name
from sofiegen.backends.cpp.user_code import UserCode
from sofiegen.backends.session.checks import Checks
from sofiegen.backends.session.interface import Interface
from sofiegen.backends.session.loading import is_array, write_load, write_weights
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.backends.session.versions import write_versions
from sofiegen.ir.primitives import Measure
from sofiegen.ir.program import Chain, Program, Repeat
from sofiegen.ir.size import Symbolic, symbols_in
from sofiegen.ir.tensor import Tensor


@dataclass(frozen=True)
class ModelText:
    lines: list[str]
    headers: list[str]
    """Of the runtime, beyond the back end's own."""
    includes: list[str]
    """The lines that custom operators need."""


def write_model(program: Program, interface: Interface, printer: TargetPrinter, mark: Mark) -> ModelText:
    writer = _Writer(program, interface, printer, mark)
    parts = [
        write_weights(program, writer.scope, printer),
        write_load(program, writer.scope, printer),
        *write_versions(program, interface, printer, writer.run),
    ]
    shared, lines = writer.scope.shared.resolve(_paragraphs(parts), printer.function, printer.call)
    user_code = writer.scope.user_code
    first = _paragraphs([user_code.definitions(), writer.scope.activations.definitions(), shared])
    return ModelText([*first, *lines], sorted(writer.scope.headers), list(user_code.includes))


def _paragraphs(parts: list[list[str]]) -> list[str]:
    return [line for part in parts if part for line in (*part, "")]


@dataclass
class _Waiting:
    """What cannot be printed until some sizes are known."""

    unknown: set[Symbolic]
    checks: Checks
    program: Program
    slots: list[int]


class _Writer:
    def __init__(self, program: Program, interface: Interface, printer: TargetPrinter, mark: Mark) -> None:
        self.interface = interface
        self.printer = printer
        self.mark = mark
        self.names = Names()
        self.scratch_numbers = itertools.count()
        self.pointers: dict[Tensor, str] = {}
        for tensor in program.on_load:
            name = self.names.new("w", tensor.name)
            self.pointers[tensor] = name if is_array(tensor) else f"weights.{name}"
        self.scope = Scope(
            interface.size,
            self.names,
            mark,
            Activations(self.names),
            SharedSteps(self.names),
            UserCode(self.names),
            self.pointers,
        )
        if interface.for_doubles:
            self.scope = replace(self.scope, rounded_input=interface.rounded_input)
        self.pointers.update({tensor: self.pointers[other] for tensor, other in program.stand_ins.items()})
        self.vectors: dict[Tensor, str] = {}

    def run(self, program: Program, checks: Checks, first: list[str]) -> list[str]:
        self.interface = self.interface.of_version(program.graph)
        self.pointers.update(self.interface.pointers())
        self.vectors = self.interface.growing_outputs()
        lines = list(first)
        for tensor in {self.pointers[tensor]: tensor for tensor in filter(is_array, program.kept)}.values():
            name = self.pointers[tensor]
            lines.append(f"const {type_name(tensor.dtype)}* const {name} = weights.{name};")
        waiting = _Waiting(set(program.graph.measured), checks, program, list(range(len(program.memory.slots))))
        lines += self._ready(waiting, list(dict.fromkeys(map(self.printer.chain_room, program.chains))))
        lines += self._steps(waiting)
        if self.vectors:
            lines += ["", f"shapes = {self.interface.measured_shapes()};"]
        return self.printer.run(self.interface, lines, self.scope)

    def _ready(self, waiting: _Waiting, chain_room: list[str] | None = None) -> list[str]:
        """The checks and the scratch memory that have become possible. Chains take turns with one last slot."""
        memory, lines = waiting.program.memory, waiting.checks.take(waiting.unknown)
        slots = [
            slot
            for slot in waiting.slots
            if all(symbols_in(count).isdisjoint(waiting.unknown) for count in memory.slots[slot])
        ]
        waiting.slots = [slot for slot in waiting.slots if slot not in slots]
        counts = [list(map(self.interface.size, memory.slots[slot])) for slot in slots] + [*filter(None, [chain_room])]
        if not counts:
            return lines
        sizes = ", ".join(slot[0] if len(slot) == 1 else f"rt::largest({{{', '.join(slot)}}})" for slot in counts)
        scratch = f"scratch{next(self.scratch_numbers)}"
        arguments = self.printer.arguments(f"{{{sizes}}}")
        lines.append(f"const rt::Scratch<{len(counts)}, struct {scratch.title()}> {scratch}({arguments});")
        for tensor, slot in memory.slot_of.items():
            if slot in slots:
                element, self.pointers[tensor] = type_name(tensor.dtype), self.names.new("t", tensor.name)
                place = (
                    f"[{slots.index(slot)}]" if element == "float" else f".template as<{element}>({slots.index(slot)})"
                )
                lines.append(f"{element}* const {self.pointers[tensor]} = {scratch}{place};")
        return [*lines, f"float* const slots = {scratch}[{len(slots)}];"] if chain_room else lines

    def _steps(self, waiting: _Waiting) -> list[str]:
        lines: list[str] = []
        for step in waiting.program.steps:
            lines += ["", *self.mark(step)]
            if isinstance(step, Chain):
                lines += [*self._resized(step.delivered), *self.printer.chain(step, self.scope)]
            elif isinstance(step, Repeat):
                lines += [*self._resized(list(step.results.values())), *self._repeat(step, waiting.checks)]
            elif isinstance(measure := step.primitive, Measure):
                waiting.unknown.remove(measure.size)
                element = self.printer.value_at(self.scope.start(measure.source))
                value = f"rt::measured({element}, {string(step.nodes[-1])})"
                lines += [f"const std::size_t {self.interface.size(measure.size)} = {value};", *self._ready(waiting)]
            else:
                lines += [*self._resized([step]), *self.printer.step(step, self.scope)]
        return lines

    def _resized(self, tensors: list[Tensor]) -> list[str]:
        """Makes room in those outputs whose size depends on data."""
        lines = []
        for tensor in filter(self.vectors.__contains__, tensors):
            vector, self.pointers[tensor] = self.vectors[tensor], self.names.new("t", tensor.name)
            lines.append(f"{vector}.resize({self.interface.size(tensor.count)});")
            lines.append(f"{type_name(tensor.dtype)}* const {self.pointers[tensor]} = {vector}.data();")
        return lines

    def _repeat(self, repeat: Repeat, outer: Checks) -> list[str]:
        loop, body, size = repeat.loop, repeat.body, self.interface.size
        placeholders, results = list(body.graph.inputs.values()), list(repeat.results.items())
        for placeholder, operand in zip(placeholders, loop.operands, strict=True):
            self.pointers[placeholder] = self.scope.pointer(operand)
        before, first, last, after = [], [], [], []
        for number, (name, result) in enumerate(results):
            output, element = body.graph.outputs[name].storage, type_name(result.dtype)
            following = self.pointers[output] = self.names.new("t", output.name)
            if number < loop.states:
                state = self.names.new("t", result.name)
                places = ", ".join(self.pointers[x] for x in (placeholders[number], result, repeat.spares[number]))
                before.append(f"rt::State<{element}> {state}({places});")
                current = self.pointers[placeholders[number]] = self.names.new("t", f"{result.name}_before")
                first.append(f"const {element}* const {current} = {state}.current;")
                first.append(f"{element}* const {following} = {state}.next;")
                last.append(f"{state}.advance();")
                after.append(f"{state}.finish({self.printer.arguments(size(result.count))});")
            else:
                offset = size(loop.step * body.graph.outputs[name].count)
                first.append(f"{element}* const {following} = {self.pointers[result]} + {offset};")
        if loop.conditional:
            first.append(f"if (!{self.printer.value_at(self.pointers[placeholders[0]])}) break;")

        checks = outer.inside(body.graph)
        waiting = _Waiting({loop.step, *body.graph.measured}, checks, body, list(range(len(body.memory.slots))))
        once = self._ready(waiting)
        waiting.unknown.remove(loop.step)
        outside, self.scope = self.scope, replace(self.scope, step=size(loop.step))
        turn = [*first, *self._ready(waiting), *self._steps(waiting), *self.mark(repeat), *last]
        steps = counting(size(loop.step), size(loop.trips), turn)
        self.scope = outside
        self.scope.headers.add("core/loops.hxx")
        return [*map(comment, repeat.nodes), *before, *block(f"if ({size(loop.trips)} != 0)", [*once, *steps]), *after]
