"""Puts a weights file into a program, without the generator or the compiler holding many copies of it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sofiegen.backends.cpp.text import byte_string, string

LARGEST_AS_TEXT = 32 * 2**20
"""A compiler holds text three or four times over. Larger weights go to the assembler, which copies them from a file."""

LARGEST_IN_PLACE = 2**18
"""Up to this, the text is a plain literal. That is over twice as long as base 85, but a Session need not decode it."""

BESIDE_SUFFIX = ".weights"
"""That file has the source's name and then this."""

# A model's text never starts a line of generated code, and never holds a line break.
_GAP = "\n@weights\n"
_BYTES_PER_LINE = 52_000
"""As rt::Embedded::bytes_per_line. It makes a literal of nearly the greatest length that compilers must accept."""
_DIGITS = np.frombuffer(bytes(range(35, 35 + 85)).translate(bytes.maketrans(b"?\\", b"}~")), np.uint8)


@dataclass(frozen=True)
class Embedding:
    content: bytes
    is_beside: bool = False

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:16]

    def outside(self) -> list[str]:
        """The lines that must be in no unnamed namespace."""
        return [
            "// The weights are in a file beside this one, which is needed only to compile it.",
            f"SOFIE_WEIGHTS_BESIDE({self._symbol}, {string(BESIDE_SUFFIX)});",
        ] * self.is_beside

    def definitions(self) -> list[str]:
        """They define `embedded`, with a gap for `filled` to fill."""
        if self.is_beside:
            header = json.loads(self.content[8 : 8 + int.from_bytes(self.content[:8], "little")])
            checksums = ", ".join(string(header["__metadata__"][f"sofie.{key}"]) for key in ("crc32", "metadata_crc32"))
            return [f"inline constexpr rt::Embedded embedded({self._symbol}, {self._symbol}_end, {checksums});"]
        if self._is_in_place:
            return [
                f"// The weights file {self.digest}.",
                f"inline constexpr char embedded_bytes[] = {{{_GAP}}};",
                f"inline constexpr rt::Embedded embedded(embedded_bytes, embedded_bytes + {len(self.content)});",
            ]
        return [
            f"// The weights file {self.digest}, in base 85.",
            f"inline constexpr const char* embedded_lines[] = {{{_GAP}}};",
            f"inline constexpr rt::Embedded embedded(embedded_lines, {len(self.content)});",
        ]

    def filled(self, code: str) -> Iterator[str]:
        before, gap, after = code.partition(_GAP)
        yield before
        if gap:
            yield from (f"\n{line}" for line in self._lines())
            yield f"\n{after}"

    def _lines(self) -> Iterator[str]:
        if self._is_in_place:
            yield from byte_string(self.content)
            return
        for start in range(0, len(self.content), _BYTES_PER_LINE):
            yield f'"{_base_85(self.content[start : start + _BYTES_PER_LINE])}",'

    @property
    def _is_in_place(self) -> bool:
        return len(self.content) <= LARGEST_IN_PLACE

    @property
    def _symbol(self) -> str:
        return f"sofie_weights_{self.digest}"


def _base_85(content: bytes) -> str:
    """Five digits for each little-endian word, the highest first."""
    words = np.frombuffer(content + bytes(-len(content) % 4), "<u4")
    digits = words[:, None] // 85 ** np.arange(4, -1, -1, dtype=np.uint32) % 85
    return bytes(_DIGITS[digits]).decode()
