"""Collects the <Node> elements of one tree as rows of numbers, while the XML is parsed."""

from array import array

import numpy as np
from numpy.typing import NDArray

COLUMNS = ("IVar", "Cut", "cType", "nType", "res", "purity", "nS", "nB")
NO_CHILD = -1


class Nodes:
    """Numbered in the file's order. Faults are kept, not raised, as only the tree's reader can name the tree."""

    def __init__(self) -> None:
        self.lines = array("q")
        self.children = {"l": array("q"), "r": array("q")}
        self.fisher: dict[int, list[float]] = {}
        """A weight for each variable, then a constant."""
        self.fault: tuple[int, str] | None = None
        self._values = array("d")
        self._path: list[int] = []

    def open(self, attributes: dict[str, str], line: int) -> None:
        node = len(self.lines)
        self.lines.append(line)
        for side in self.children.values():
            side.append(NO_CHILD)
        if self.fault is None:
            self._link(node, attributes.get("pos", ""))
            self._read_values(node, attributes)
        self._path.append(node)

    def close(self) -> None:
        self._path.pop()

    def columns(self) -> dict[str, NDArray[np.float64]]:
        """NaN where a node lacks the attribute."""
        return dict(zip(COLUMNS, np.array(self._values).reshape(-1, len(COLUMNS)).T, strict=True))

    def name(self, node: int) -> str:
        return f"node {node} (line {self.lines[node]})"

    def _link(self, node: int, position: str) -> None:
        if not self._path:
            if node > 0:
                self.fault = node, "it is a second root"
        elif position not in self.children:
            self.fault = node, f"its pos is {position[:40]!r}, not 'l' or 'r'"
        elif self.children[position][self._path[-1]] != NO_CHILD:
            self.fault = self._path[-1], f"it has two children with pos={position!r}"
        else:
            self.children[position][self._path[-1]] = node

    def _read_values(self, node: int, attributes: dict[str, str]) -> None:
        try:
            self._values.extend([float(attributes.get(name, "nan")) for name in COLUMNS])
            if count := int(attributes.get("NCoef", 0)):
                self.fisher[node] = [float(attributes[f"fC{index}"]) for index in range(count)]
        except ValueError:
            self.fault = node, "one of its attributes is not a number"
        except KeyError as error:
            self.fault = node, f"it has no attribute {error.args[0]}"
