"""Times or profiles a model in a C++ loop, which Python starts and stops. See stopwatch.hxx."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_size_t, c_uint64, c_void_p
from dataclasses import replace
from pathlib import Path

import numpy as np

from sofiegen.backends.session.header import write_header
from sofiegen.backends.session.source import write_source
from sofiegen.checking.reference.case import Arrays
from sofiegen.checking.reference.sizes import Sizes
from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.program import Step
from sofiegen.jit.build import MAIN
from sofiegen.jit.code import HEADER, Code
from sofiegen.jit.plugin import GrowingArray, address, packed
from sofiegen.options import Options
from sofiegen.pipeline import Translation

_OUTSIDE_THE_STEPS = 1


class Stopwatch:
    """`build` takes long and may run on any thread. `open` follows it, and sets `model`."""

    def __init__(self, translation: Translation, options: Options, marked: Sequence[Step] = ()) -> None:
        """`marked` is every step, for a profile, or none, for the code that `generate` writes."""
        self._mark_count = _OUTSIDE_THE_STEPS + len(marked)
        code = Code.of(_with_marks(translation, marked) if marked else translation, options)
        main = Path(__file__).with_suffix(".hxx").read_bytes() + code.files[MAIN]
        self._code = replace(code, files=code.files | {MAIN: main})

    def build(self) -> Path:
        return self._code.build()

    def open(self, library: Path) -> None:
        with _reported():
            self.model = self._code.load(library)
        self._plugin = self.model._plugin
        self._plugin.library.sofie_repeat.restype = c_void_p

    def prepare(self, sizes: Sizes, calls: Sequence[Arrays]) -> None:
        """Takes the sizes of a call, and the inputs that the calls take turns with."""
        plugin, extents = self._plugin, list(sizes.values())
        inputs = [values.astype(carrier(values.dtype), "C") for call in calls for values in call.values()]
        with _reported():
            forms = enumerate(zip(plugin.output_shapes(extents), plugin.outputs.values(), strict=True))
        outputs = [GrowingArray() if k in plugin.growing else np.empty(shape, carrier(t)) for k, (shape, t) in forms]
        self._tensors, self._made = (inputs, outputs), 0
        tables = packed([*map(address, inputs)]), c_size_t(len(calls)), packed([*map(address, outputs)])
        self._arguments = plugin.session, packed(extents), *tables

    def seconds_for(self, calls: int) -> float:
        first, self._made = self._made, self._made + calls
        start = time.perf_counter()
        error = self._plugin.library.sofie_repeat(*self._arguments, c_size_t(first), c_size_t(self._made))
        seconds = time.perf_counter() - start
        with _reported():
            self._plugin.check(error)
        return seconds

    def samples_in(self, calls: int) -> list[int]:
        """Those outside the steps, then those of each marked step."""
        counts = (c_uint64 * self._mark_count)()
        self._plugin.library.sofie_sample(counts)
        try:
            self.seconds_for(calls)
        finally:
            self._plugin.library.sofie_sample(None)
        return list(counts)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ModelError(f"the compiled model throws: {error}") from None


def _with_marks(translation: Translation, steps: Sequence[Step]) -> Translation:
    numbers = {step: number for number, step in enumerate(steps, _OUTSIDE_THE_STEPS)}
    marked = replace(translation.implementation, mark=lambda step: [f"::sofie_harness::mark({numbers[step]});"])
    header, source = write_header(marked.interface, "tag"), write_source(marked, f'#include "{HEADER}"', "tag")
    return replace(translation, implementation=marked, header_code=header, source_code=source)
