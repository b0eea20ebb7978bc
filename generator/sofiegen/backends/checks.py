"""Prints the checks of a call's sizes, each as soon as the sizes in it are known."""

from collections.abc import Collection

from sofiegen.backends.cpp import string
from sofiegen.backends.interface import Interface
from sofiegen.ir.graph import Graph
from sofiegen.ir.size import Size, Symbolic, symbols_in


class Checks:
    def __init__(self, graph: Graph, interface: Interface, outer: "Checks | None" = None) -> None:
        self._interface = interface
        self._checked: set[Size] = set(outer._checked) if outer else set()
        tensors = [*graph.inputs.values(), *graph.tensors()]
        self._sizes = dict.fromkeys(size for tensor in tensors for size in (*tensor.shape, tensor.count))
        self._needs = dict(graph.checks)

    def take(self, unknown: Collection[Symbolic]) -> list[str]:
        """Those that have not been printed yet, and use none of these symbols."""
        interface, lines = self._interface, []
        for size in self._sizes:
            if isinstance(size, Symbolic) and size not in self._checked and symbols_in(size).isdisjoint(unknown):
                self._checked.add(size)
                count = interface.size(size, "static_cast<double>({})")
                lines.append(f"rt::require_possible({count}, {string(str(size))});")
        for need, place in list(self._needs.items()):
            if (symbols_in(need.first) | symbols_in(need.second)).isdisjoint(unknown):
                del self._needs[need]
                first, second = need.first, need.second
                claim = f"{first} and {second} to be equal" if need.relation == "equal" else f"{first} <= {second}"
                text = string(f"{interface.namespace}: {place} needs {claim}")
                lines.append(f"rt::require_{need.relation}({interface.size(first)}, {interface.size(second)}, {text});")
        return lines
