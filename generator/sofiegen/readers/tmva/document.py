"""Parses the XML, and reads values from it with a refusal for whatever is absent or malformed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.limits import DEEPEST_NESTING
from sofiegen.readers.signs import tmva_text
from sofiegen.readers.tmva.nodes import Nodes

_CHUNK = 2**20


def damaged(cause: str) -> ModelError:
    return ModelError(f"{cause}. Copy the weight file again, or train again.")


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    nodes: Nodes | None = None
    """Of a BinaryTree. There may be millions, so they are not elements."""

    def __str__(self) -> str:
        return f"<{self.tag}> on line {self.line}"

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *path: str) -> list["Element"]:
        found = [self]
        for tag in path:
            found = [child for element in found for child in element.children if child.tag == tag]
        return found

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise damaged(f"{self} has {len(found)} <{tag}> elements, and needs one")
        return found[0]

    def last(self, tag: str) -> "Element":
        for found in reversed(self.all(tag)):
            return found
        raise damaged(f"{self} has no <{tag}>")

    def counted(self, tag: str, count: str) -> list["Element"]:
        """The children with this tag, of which the attribute `count` gives the number."""
        found = self.all(tag)
        if len(found) != self.integer(count):
            raise damaged(f"{self} has {count}={self.integer(count)}, but holds {len(found)} <{tag}>")
        return found

    def string(self, name: str) -> str:
        if name not in self.attributes:
            raise damaged(f"{self} has no attribute {name}")
        return self.attributes[name]

    def integer(self, name: str) -> int:
        try:
            return int(self.string(name))
        except ValueError:
            raise damaged(f"{self} has {name}={self.string(name)[:40]!r}, which is not an integer") from None

    def number(self, name: str) -> float:
        try:
            return float(self.string(name))
        except ValueError:
            raise damaged(f"{self} has {name}={self.string(name)[:40]!r}, which is not a number") from None

    def numbers(self, count: int) -> NDArray[np.float64]:
        try:
            values = np.array([float(word) for word in self.text.split()], np.float64)
        except ValueError:
            raise damaged(f"{self} holds something that is not a number") from None
        if values.size != count:
            raise damaged(f"{self} holds {values.size} numbers, and needs {count}")
        return values


def parse(content: bytes) -> Element:
    root = _Parser().parse(content)
    if root.tag != "MethodSetup":
        raise ModelError(f"this XML holds <{root.tag}>, not TMVA's <MethodSetup>. Give the .weights.xml file.")
    return root


class _Parser:
    def __init__(self) -> None:
        self._open = [Element("", {}, 0)]
        self._skipped_lines = 0
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._characters
        self._expat.StartDoctypeDeclHandler = self._refuse_doctype

    def parse(self, content: bytes) -> Element:
        try:
            for chunk in self._chunks(tmva_text(content)):
                self._expat.Parse(chunk, False)
            self._expat.Parse("", True)
        except expat.ExpatError as error:
            line = error.lineno + self._skipped_lines
            raise damaged(f"its XML is cut short or damaged on line {line}: {expat.ErrorString(error.code)}") from None
        return self._open[0].children[0]

    def _chunks(self, text: TextIO) -> Iterator[str]:
        # XML forbids space before its declaration, but real files have it.
        first = text.read(_CHUNK)
        trimmed = first.lstrip()
        self._skipped_lines = first.count("\n", 0, len(first) - len(trimmed))
        yield trimmed
        while chunk := text.read(_CHUNK):
            yield chunk

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent, line = self._open[-1], self._expat.CurrentLineNumber + self._skipped_lines
        if parent.nodes is not None:
            if tag != "Node":
                raise damaged(f"{parent} holds a <{tag}> on line {line}, where only <Node> belongs")
            parent.nodes.open(attributes, line)
            return
        if len(self._open) > DEEPEST_NESTING:
            raise damaged(f"its elements are nested more than {DEEPEST_NESTING} deep on line {line}")
        element = Element(tag, attributes, line, nodes=Nodes() if tag == "BinaryTree" else None)
        parent.children.append(element)
        self._open.append(element)

    def _end(self, tag: str) -> None:
        nodes = self._open[-1].nodes
        if nodes is not None and tag == "Node":
            nodes.close()
        else:
            self._open.pop()

    def _characters(self, text: str) -> None:
        if self._open[-1].nodes is None:
            self._open[-1].pieces.append(text)

    def _refuse_doctype(self, *_: object) -> None:
        raise ModelError(
            "this XML has a DOCTYPE, which TMVA never writes. Give the .weights.xml file as TMVA wrote it."
        )
