"""Writes `evaluate`, the C++ function from one entry's columns to the model's outputs. glue.hxx has its helpers."""

from collections import defaultdict

from sofiegen.backends.cpp.text import block, string, type_name
from sofiegen.backends.session.interface import Interface, Parameter, forward
from sofiegen.errors import ModelError
from sofiegen.ir.size import Size, alternatives, product, show
from sofiegen.ir.tensor import Tensor
from sofiegen.root.columns import Input


def write_function(interface: Interface, inputs: list[Input]) -> list[str]:
    return _Function(interface, inputs).lines()


class _Function:
    """Column k is the parameter ck, of type Ck."""

    def __init__(self, interface: Interface, inputs: list[Input]) -> None:
        self.interface, self.inputs = interface, inputs
        self.numbers = column_numbers(inputs)
        self.all = range(sum(len(each.columns) for each in inputs))
        self.keeps_digits = interface.training and interface.training.compares_doubles
        # A model for a single object is called once for each.
        self.repeats = all(each.objects == 1 for each in inputs) and not any(interface.grows)
        self.counted: dict[Size, list[int]] = defaultdict(list)
        """For each dynamic size that is a number of objects, the columns that have that length."""
        for each in inputs:
            if each.objects is not None and not isinstance(each.objects, int):
                self.counted[each.objects] += self.numbers[each.name]
        batches = {each.shape[0] for each in inputs if len(each.shape) > 1}
        first = {size: interface.graph.namesakes.get(size, size) for size in interface.graph.sizes}
        counting = {first.get(size) for size in self.counted}
        self.ones = [size for size in first if size in batches and first[size] not in counting]

    def lines(self) -> list[str]:
        body = [*self._sizes(), *self._gathering(), *self._call()]
        return evaluate(self.interface, len(self.all), body, self._results())

    def _sizes(self) -> list[str]:
        size = self.interface.size
        values = {"calls": f"length({listed('c', self.all)})" if self.repeats else "1"}
        values |= {size(each): "1" for each in self.ones}
        values |= {size(each): f"length({listed('c', numbers)})" for each, numbers in self.counted.items()}
        for each in self.inputs:
            unknown = [axis for axis in each.shape if not isinstance(axis, int) and size(axis) not in values]
            if len(unknown) > 1:
                raise ModelError(
                    f"input {each.name!r} of shape {show(each.shape)}: one collection cannot give several sizes. "
                    "Fix all but one with --dim."
                )
            if unknown:
                others = size(product(axis for axis in each.shape if axis != unknown[0]))
                values[size(unknown[0])] = f"quotient(length({listed('c', self.numbers[each.name])}), {others})"
        return [f"const std::size_t {name} = {value};" for name, value in values.items()]

    def _buffer(self, element: str, tensor: Tensor, name: str) -> str:
        return f"Buffer<{element}> {name}(calls * ({self.interface.size(tensor.count)}));"

    def _gathering(self) -> list[str]:
        lines = []
        tensors = self.interface.graph.inputs.values()
        for each, tensor, parameter in zip(self.inputs, tensors, self.interface.inputs, strict=True):
            columns = listed("c", self.numbers[each.name])
            what = string(f"input {each.name!r} of shape {show(each.shape)}")
            if self.repeats:
                rows = "calls"
            elif each.objects is None:
                rows = f"length({columns})"
            elif isinstance(each.objects, int):
                rows = f"fixed_length({what}, length({columns}), {each.objects})"
            else:
                rows = self.interface.size(each.objects)
            element = f"FloatOrDouble<{listed('C', self.all)}>" if self.keeps_digits else parameter.element
            lines += [
                self._buffer(element, tensor, parameter.name),
                f"gather<{str(each.features_last).lower()}>({what}, {parameter.name}, {rows}, {columns});",
            ]
        return lines

    def _call(self) -> list[str]:
        interface, graph = self.interface, self.interface.graph
        lines, addresses = [], {}
        tensors = [*graph.inputs.values(), *graph.outputs.values()]
        for tensor, parameter in zip(tensors, interface.inputs + interface.outputs, strict=True):
            if any(map(interface.depends_on_data, tensor.shape)):
                lines.append(f"Growing<{type_name(tensor.dtype)}> {parameter.name};")
                addresses[parameter] = f"&{parameter.name}.array"
                continue
            addresses[parameter] = f"{parameter.name}.data() + call * ({interface.size(tensor.count)})"
            if parameter in interface.outputs:
                lines.append(self._buffer(parameter.element, tensor, parameter.name))
        doubles = f"std::is_same_v<FloatOrDouble<{listed('C', self.all)}>, double>" if self.keeps_digits else "false"
        return [
            *lines,
            calls_of(interface),
            f"for (std::size_t call = 0; call < calls; ++call) {adding_call(interface, addresses)}",
            f"all.run({doubles});",
        ]

    def _results(self) -> list[str]:
        results = []
        for tensor, parameter in zip(self.interface.graph.outputs.values(), self.interface.outputs, strict=True):
            sizes = (size for extent in tensor.shape for size in sorted(alternatives(extent), key=str))
            axes = [size for size in sizes if size != 1 and size not in self.ones]
            numbers = self.all if self.repeats else [k for size in axes for k in self.counted.get(size, ())]
            is_number = f"are_numbers<{listed('C', numbers)}>()" if set(axes) <= set(self.counted) else "false"
            results.append(f"result<{is_number}>({parameter.name})")
        return results


def column_numbers(inputs: list[Input]) -> dict[str, range]:
    count = 0
    return {each.name: range(count, count := count + len(each.columns)) for each in inputs}


def evaluate(interface: Interface, columns: int, body: list[str], results: list[str]) -> list[str]:
    """`results` has an expression for each output."""
    members = [f"T{number} {each.name};" for number, each in enumerate(interface.outputs)]
    structure = [_template("T", range(len(members))), *block("struct Outputs", members, "};")]
    parameters = ", ".join(f"const C{number}& c{number}" for number in range(columns))
    several = f"Outputs<{', '.join(f'decltype({each})' for each in results)}>{{{', '.join(results)}}}"
    body = [*body, f"return {results[0] if len(results) == 1 else several};"]
    return [*structure, _template("C", range(columns)), *block(f"auto evaluate({parameters})", body)]


def calls_of(interface: Interface) -> str:
    return f"Calls<{len(interface.sizes)}, {len(interface.inputs)}, {len(interface.outputs)}> all(calls);"


def adding_call(interface: Interface, addresses: dict[Parameter, str]) -> str:
    inputs, outputs = (", ".join(addresses[each] for each in side) for side in (interface.inputs, interface.outputs))
    return f"all.add({{{forward(interface.sizes)}}}, {{{inputs}}}, {{{outputs}}});"


def listed(prefix: str, numbers: range | list[int]) -> str:
    return ", ".join(f"{prefix}{number}" for number in numbers)


def _template(prefix: str, numbers: range) -> str:
    return f"template <{listed(f'class {prefix}', numbers)}>"
