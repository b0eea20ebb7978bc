"""Prints a step that a model repeats, on other tensors, as one function. Then it is compiled once."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.sizes import Sizes
from sofiegen.backends.cpp.text import comment, type_name
from sofiegen.backends.session.interface import Interface
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.ir.expression import Apply
from sofiegen.ir.forms import Forms
from sofiegen.ir.primitives import Concat, MatMul, Prepared, Reduce, Scatter, TargetStep, WithEpilogue
from sofiegen.ir.program import Blocks, Program, Repeat
from sofiegen.ir.size import Symbolic, is_batch, render, symbols_in
from sofiegen.ir.tensor import Load, Map, Tensor, loads


class _Form(Forms):
    """Two steps have equal keys if one becomes the other when its tensors and symbols are exchanged, in order."""

    def __init__(self, step: Tensor) -> None:
        super().__init__()
        self.operands: dict[Tensor, int] = {}
        """Those that own the memory."""
        self.symbols: dict[Symbolic, int] = {}
        self._reads_by_index = isinstance(step.primitive, Map | Concat | Reduce | Scatter | MatMul)
        self.number((step.dtype, step.shape, step.primitive))
        self.key = tuple(self._numbers)

    def form(self, value: object) -> Hashable:
        match value:
            case Load(tensor):
                operand = self.operands.setdefault(tensor.storage, len(self.operands))
                packing = _Form(tensor).key if isinstance(tensor.primitive, Prepared) else None
                where = self.number(value.offset), None if self._reads_by_index else self.number(tensor.shape)
                return operand, tensor.dtype, tensor.is_constant, packing, where
            case Symbolic():
                by_name = {str(symbol): symbol for symbol in symbols_in(value)}
                return render(value, lambda name: self._renamed(by_name[name]))
        return super().form(value)

    def _renamed(self, symbol: Symbolic) -> str:
        return f"{'batch' if is_batch(symbol) else 'size'}{self.symbols.setdefault(symbol, len(self.symbols))}"


class SharedSteps:
    def __init__(self, program: Program, interface: Interface, printer: TargetPrinter) -> None:
        self._interface, self._printer = interface, printer
        steps = [*program.on_load, *_steps_of_calls(program)]
        self._forms = {step: _Form(step) for step in steps if _is_compiled_for_itself(step)}
        self._counts = Counter(form.key for form in self._forms.values())
        self._functions: dict[Hashable, str] = {}
        self.definitions: list[list[str]] = []

    def write(self, step: Tensor, scope: Scope) -> list[str]:
        """The step itself or, if it has a twin, a call of their function."""
        form = self._forms.get(step)
        if form is None or self._counts[form.key] == 1:
            return self._printer.step(step, scope)
        # A kernel may want the counter of the loop that it stands in.
        counter = [scope.step] if scope.step and isinstance(step.primitive, TargetStep) else []
        key = form.key, len(counter)
        if key not in self._functions:
            self._functions[key] = scope.names.new("like", step.name)
            self.definitions.append(self._function(self._functions[key], step, scope, "turn" * len(counter)))
        arguments = [*map(scope.size, form.symbols), *(scope.pointers[x] for x in (*form.operands, step)), *counter]
        return [f"{self._printer.call(self._functions[key], arguments)};"]

    def _function(self, name: str, step: Tensor, outer: Scope, counter: str) -> list[str]:
        form, names, sizes = self._forms[step], Names(), Sizes(self._interface.name_of_symbol)
        pointers = {x: names.new("w" if x.is_constant else "t", x.name) for x in (*form.operands, step)}
        parameters = [
            *(f"std::size_t {sizes(symbol)}" for symbol in form.symbols),
            *(f"{self._type(operand)} {pointers[operand]}" for operand in form.operands),
            f"{type_name(step.dtype)}* {pointers[step]}",
            *[f"std::size_t {counter}"] * bool(counter),
        ]
        extents = (size for x in (step, *step.operands) for size in x.shape if symbols_in(size) <= form.symbols.keys())
        lengths = sizes.declare(extents)
        code = self._printer.step(step, replace(outer, size=sizes, pointers=pointers, step=counter))
        return [
            comment(f"For {self._counts[form.key]} steps, such as the one that gives {step.name!r}."),
            *self._printer.function(name, parameters, [*lengths, *code]),
        ]

    def _type(self, operand: Tensor) -> str:
        if isinstance(operand.primitive, Prepared):
            return f"const {self._printer.holder(operand)}&"
        return f"const {type_name(operand.dtype)}*"


def _steps_of_calls(program: Program) -> Iterator[Tensor]:
    for step in program.steps:
        if isinstance(step, Tensor):
            yield step
        elif isinstance(step, Blocks):
            yield from step.narrowed.values()
        elif isinstance(step, Repeat):
            yield from _steps_of_calls(step.body)
    for fallback in program.fallbacks:
        yield from _steps_of_calls(fallback)


def _is_compiled_for_itself(step: Tensor) -> bool:
    """Other steps are one call of a kernel that their twins share anyway."""
    if isinstance(step.primitive, TargetStep):
        return any(isinstance(each, Apply) and loads(each) for each in step.primitive.expressions)
    return isinstance(step.primitive, Map | Concat | Scatter | WithEpilogue)
