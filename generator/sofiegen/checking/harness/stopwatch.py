"""Times or profiles a model in a C++ loop, which Python starts and stops. See stopwatch.hxx."""

import ctypes
import os
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sofiegen.backends.session.header import write_header
from sofiegen.backends.session.source import write_source
from sofiegen.checking.harness.program import Data, harness_file, model_text
from sofiegen.checking.reference.case import Arrays
from sofiegen.checking.reference.sizes import Sizes
from sofiegen.errors import BuildError, ModelError
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.program import Step
from sofiegen.jit.build import Files, build_library, remedy
from sofiegen.pipeline import Translation

_OUTSIDE_THE_STEPS = 1


class Stopwatch:
    """`build` takes long and may run on any thread. `open` follows it."""

    def __init__(self, translation: Translation, backend: str, marked: Sequence[Step] = ()) -> None:
        """`marked` is every step, for a profile, or none, for the code that `generate` writes."""
        self._translation, self._backend = translation, backend
        self._mark_count = _OUTSIDE_THE_STEPS + len(marked)
        header, source = translation.header, translation.source or '#include "model.hxx"\n'
        if marked:
            numbers = {step: number for number, step in enumerate(marked, _OUTSIDE_THE_STEPS)}
            code = replace(translation.implementation, mark=lambda step: [f"::sofie_harness::mark({numbers[step]});"])
            header = write_header(code.interface, "tag")
            source = "".join(code.filled(write_source(code, '#include "model.hxx"', "tag")))
        library = f"{harness_file('common.hxx')}\nconstexpr std::size_t mark_count = {self._mark_count};\n"
        self._files: Files = {
            **translation.files_beside("model.cxx"),
            "model.hxx": header,
            "model.cxx": source,
            "timed_model.hxx": model_text(translation.interface, "model.cxx", library),
            "stopwatch.cxx": harness_file("stopwatch.hxx"),
        }

    def build(self) -> Path:
        return build_library(self._files, "stopwatch.cxx", self._backend, self._translation.include_dirs)

    def open(self, library: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(library))
        except OSError as error:
            raise BuildError(f"{error}. {remedy(self._backend)}") from None
        self._watch = ctypes.c_void_p()
        with tempfile.NamedTemporaryFile(suffix=".safetensors") as weights:
            weights.write(self._translation.weights)
            weights.flush()
            _check(self._call("sofie_open", ctypes.byref(self._watch), os.fsencode(weights.name)))
        weakref.finalize(self, self._library.sofie_close, self._watch).atexit = False

    @property
    def isa(self) -> str:
        return str(self._call("sofie_isa", self._watch))

    def prepare(self, sizes: Sizes, calls: Sequence[Arrays]) -> None:
        data = Data()
        data.counts(*sizes.values(), len(calls))
        for inputs in calls:
            for values in inputs.values():
                data.array(values.astype(carrier(values.dtype)))
        _check(self._call("sofie_prepare", self._watch, bytes(data.content), ctypes.c_size_t(len(data.content))))

    def seconds_for(self, calls: int) -> float:
        seconds = ctypes.c_double()
        _check(self._call("sofie_time", self._watch, ctypes.c_size_t(calls), ctypes.byref(seconds)))
        return seconds.value

    def samples_in(self, calls: int) -> list[int]:
        """Those outside the steps, then those of each marked step."""
        counts = (ctypes.c_uint64 * self._mark_count)()
        _check(self._call("sofie_profile", self._watch, ctypes.c_size_t(calls), counts))
        return list(counts)

    def _call(self, name: str, *arguments: object) -> str | None:
        function = getattr(self._library, name)
        function.restype = ctypes.c_char_p
        text: bytes | None = function(*arguments)
        return None if text is None else text.decode(errors="replace")


def _check(message: str | None) -> None:
    if message is not None:
        raise ModelError(f"the compiled model throws: {message}")
