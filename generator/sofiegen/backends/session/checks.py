"""Prints the checks of a call's sizes, each as soon as the sizes in it are known."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from sofiegen.backends.cpp.grid import SizePrinter
from sofiegen.backends.cpp.sizes import Sizes
from sofiegen.backends.cpp.text import block, indent, string
from sofiegen.backends.session.interface import Interface
from sofiegen.ir.graph import Graph, in_order
from sofiegen.ir.primitives import Input, Measure
from sofiegen.ir.recording import Need, is_given
from sofiegen.ir.size import Size, Symbolic, symbols_in
from sofiegen.passes.plan_memory import widened


class Checks:
    """`fallback` is the statement that passes a call on to the model's next version."""

    def __init__(self, graph: Graph, interface: Interface, fallback: str = "") -> None:
        self._interface, self._fallback, self._guards = interface, fallback, graph.guards
        self._checked: set[Size] = set()
        tensors = [*graph.inputs.values(), *graph.tensors()]
        self._sizes = dict.fromkeys(size for x in tensors for size in (*x.shape, x.count) if not isinstance(size, int))
        self._extents = {size for tensor in tensors for size in tensor.shape}
        self._needs, self._measures = dict(graph.checks), graph.measures

    def inside(self, body: Graph) -> "Checks":
        """Those of a loop."""
        inner = Checks(replace(body, guards=self._guards), self._interface, self._fallback)
        inner._checked = set(self._checked)
        return inner

    def take_guards(self, unknown: Collection[Symbolic]) -> list[str]:
        """The conditions under which the call is another version's."""
        guards = [need for need in self._needs if need in self._guards and need.symbols.isdisjoint(unknown)]
        self._needs = {need: place for need, place in self._needs.items() if need not in guards}
        return [violation(need, self._interface.size) for need in guards]

    def take(self, unknown: Collection[Symbolic]) -> list[str]:
        """Those that have not been printed yet, and use none of these symbols."""
        lines = self._possible(unknown)
        lines += [f"if ({guard}) {self._fallback}" for guard in self.take_guards(unknown)]
        needs = {need: self._needs.pop(need) for need in list(self._needs) if need.symbols.isdisjoint(unknown)}
        on_inputs = {need: place for need, place in needs.items() if all(map(is_given, need.symbols))}
        lines += self._on_inputs(on_inputs) if on_inputs else []
        return lines + [self._on_data(need, place) for need, place in needs.items() if need not in on_inputs]

    def _possible(self, unknown: Collection[Symbolic]) -> list[str]:
        """That no axis or tensor is too large. These sums are in doubles, which do not wrap round."""
        sizes = [size for size in self._sizes if size not in self._checked and symbols_in(size).isdisjoint(unknown)]
        self._checked.update(sizes)
        largest: dict[frozenset[Symbolic], list[Size]] = defaultdict(list)
        for size in sizes:
            largest[symbols_in(size)] = widened(largest[symbols_in(size)], size)
        rough = Sizes(lambda symbol: f"double({self._interface.name_of_symbol(symbol)})")
        named = rough.declare(self._extents.intersection(sizes), "double", "count")
        tests = [
            f"rt::require_possible({rough(size)}, {string(self._sources(size))});"
            for each in largest.values()
            for size in each
        ]
        return ["{", *indent([*named, *tests]), "}"] if named else tests

    def _on_inputs(self, needs: dict[Need, str]) -> list[str]:
        """They become a function of the sizes, in which the runtime looks for the nearest that would do."""
        interface = self._interface
        sizes = self._in_order(size for need in needs for size in need.symbols)
        tests = [f"const std::size_t {interface.size(size)} = sizes[{number}];" for number, size in enumerate(sizes)]
        text = Sizes(interface.name_of_symbol)
        known = {extent for extent in self._extents if symbols_in(extent) <= set(sizes)}
        sides = {side for need in needs for side in (need.first, need.second)}
        tests += text.declare(known) + text.declare(sides)
        for number, (need, place) in enumerate(needs.items(), 1):
            involved = sum(1 << sizes.index(size) for size in need.symbols if sizes.index(size) < 64)
            both = ", ".join(f"std::size_t({text(side)})" for side in (need.first, need.second))
            unmet = f"{number}, {string(place)}, {involved}u, {{{both}}}"
            tests.append(f"if (from <= {number} && ({violation(need, text)})) return {{{unmet}}};")
        axes = ", ".join(f"{{{', '.join(map(string, self._axis(size)))}}}" for size in sizes)
        parameters, values = "const std::size_t* sizes, std::size_t from", ", ".join(map(interface.size, sizes))
        lines = [
            f"static constexpr rt::InputAxis axes[] = {{{axes}}};",
            *block(f"const auto first_unmet = []({parameters}) -> rt::Unmet", [*tests, "return {};"], "};"),
            f"rt::require_sizes({string(interface.namespace)}, axes, {{{values}}}, first_unmet);",
        ]
        return ["{", *indent(lines), "}"]

    def _on_data(self, need: Need, place: str) -> str:
        """The side that the data gives is said to be at fault."""
        is_second = is_given(need.first) or (need.relation == "at_most" and not is_given(need.second))
        found, wanted = (need.second, need.first) if is_second else (need.first, need.second)
        words = {
            "equal": "of",
            "unequal": "other than",
            "at_most": "of at least" if is_second else "of at most",
            "one_or_equal": "that broadcasts with",
        }
        text = string(f"{self._interface.namespace}: {place} needs a size {words[need.relation]} ")
        arguments = ", ".join(
            [text, self._interface.size(wanted), string(self._data(found)), self._interface.size(found)]
        )
        return f"if ({violation(need, self._interface.size)}) rt::refuse_data({arguments});"

    def _data(self, size: Size) -> str:
        """The inputs whose values a size comes from."""
        measures = [
            x for x in self._measures if isinstance(x.primitive, Measure) and x.primitive.size in symbols_in(size)
        ]
        sources = {x.name for x in in_order(measures) if isinstance(x.primitive, Input)}
        names = [f"input {name!r}" for name in self._interface.graph.inputs if name in sources]
        return f"the data in {' and '.join(names)}" if names else "the data"

    def _in_order(self, sizes: Iterable[Size]) -> list[Size]:
        wanted = set(sizes)
        return [size for size in self._interface.graph.sizes if size in wanted]

    def _axis(self, size: Size) -> tuple[str, str]:
        """The first input that has this size, and where."""
        graph = self._interface.graph
        name, shape = next((name, x.shape) for name, x in graph.inputs.items() if size in x.shape)
        return f"input {name!r}", f"axis {shape.index(size)} ({graph.sizes[size]})"

    def _sources(self, size: Size) -> str:
        axes = [f"{axis} of {name}" for name, axis in map(self._axis, self._in_order(symbols_in(size)))]
        return " and ".join(axes + ["the data"] * (not is_given(size)))


def violation(need: Need, size: SizePrinter) -> str:
    """The C++ condition under which a need does not hold."""
    first, second = size(need.first), size(need.second)
    return {
        "equal": f"{first} != {second}",
        "unequal": f"{first} == {second}",
        "at_most": f"rt::exceeds({first}, {second})",
        "one_or_equal": f"{first} != 1 && {first} != {second}",
    }[need.relation]
