"""Breaks long lines of C++, where their brackets are least deep."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sofiegen.backends.cpp.text import comment

_WIDTH = 120
_CONTINUED = "    "
_STRING = r'"(?:\\.|[^"\\])*+"'
_TOKEN = re.compile(rf'{_STRING}|//.*|[^ "(){{}}[\]]+|.')
_CHARACTER = r"(?>\\[0-7]{3}|\\.|[^\\])"
# Up to a space or a comma, if there is one late enough.
_PIECE_OF_A_STRING = re.compile(rf"{_CHARACTER}{{1,72}}$|{_CHARACTER}{{36,72}}[ ,]|{_CHARACTER}{{1,72}}")
_ESCAPES_IN_A_PIECE = re.compile(rf"{_CHARACTER}{{1,24}}")
_LONGEST_STRING = 100
_LOOSEST_FIRST = (";", ",", "=", "?", ":", "||", "&&", "!=", "==", ">", "<", "+", "-")


class _Break(NamedTuple):
    depth: int
    tightness: int


def wrapped(lines: Iterable[str]) -> list[str]:
    """Only for our own text, which has no raw strings and no character literals."""
    return [piece for line in lines for piece in ([line] if len(line) <= _WIDTH else _pieces(line))]


def _pieces(line: str) -> Iterator[str]:
    text = line.lstrip(" ")
    margin = line.removesuffix(text)
    if text.startswith("#"):
        yield line
    elif text.startswith("// "):
        yield from (margin + comment(each) for each in textwrap.wrap(text[3:], max(_WIDTH - len(margin) - 4, 40)))
    else:
        words, breaks = _words(text)
        start, lead = 0, margin
        while start < len(words):
            end = _end_of_line(words, breaks, start, _WIDTH - len(lead))
            yield lead + "".join(words[start:end]).rstrip(" ")
            start, lead = end, margin + _CONTINUED


def _words(text: str) -> tuple[list[str], list[_Break]]:
    """Runs that stay on one line, and what a break after each would be like."""
    words, breaks, depth = [""], [], 0

    def end_word(tightness: int) -> None:
        breaks.append(_Break(depth, tightness))
        words.append("")

    for token in _TOKEN.findall(text):
        *earlier, last = _split_string(token) if token[0] == '"' and len(token) > _LONGEST_STRING else [token]
        for piece in earlier:
            words[-1] += f"{piece} "
            end_word(len(_LOOSEST_FIRST))
        ending = words[-1]
        words[-1] += last
        depth += (last in ("(", "[", "{")) - (last in (")", "]", "}"))
        if last == " ":
            mark = ending[-1] if ending.endswith((";", ",")) else ending
            end_word(_LOOSEST_FIRST.index(mark) if mark in _LOOSEST_FIRST else len(_LOOSEST_FIRST) + 1)
        elif last == "(":
            end_word(len(_LOOSEST_FIRST))
    return words, breaks


def _split_string(literal: str) -> list[str]:
    pieces = _PIECE_OF_A_STRING.findall(literal[1:-1])
    return [
        f'"{part}"'
        for piece in pieces
        for part in (_ESCAPES_IN_A_PIECE.findall(piece) if len(piece) > _LONGEST_STRING else [piece])
    ]


def _end_of_line(words: list[str], breaks: list[_Break], start: int, room: int) -> int:
    """The best break that leaves the line at least a third full, or else the last that fits."""
    length, best, end = len(words[start]), None, start + 1
    for following in range(start + 1, len(words)):
        here = breaks[following - 1]
        if best is None or here <= best:
            best, end = here if 3 * length >= room else None, following
        length += len(words[following])
        if length > room:
            return end
    return len(words)
