"""Builds models for a device: by SYCL or, under `--device cuda`, for an NVIDIA GPU."""

import ctypes
import os
import re
from dataclasses import dataclass
from unittest import mock

import sofiegen
from benchmarks.devices.toolchains import COMPILERS, LIBRARY_FLAGS
from sofiegen.jit.binding import write_binding
from sofiegen.jit.build import build_library
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.tools import tool

_FLAGS = {
    "sycl": "-fsycl -fp-model=precise -foffload-fp32-prec-div -foffload-fp32-prec-sqrt -fPIC -Wall -Wextra -Werror",
    "cuda": "-x cu --extended-lambda --expt-relaxed-constexpr -Xcompiler -fPIC -Werror=all-warnings",
}


@dataclass(frozen=True)
class Build:
    backend: str
    with_library: bool = False
    compiler_flags: str = ""

    def compiler(self):
        return tool(COMPILERS[self.backend])

    def own_libraries(self):
        return self.compiler().parents[1] / "lib"

    def libraries(self):
        return LIBRARY_FLAGS[self.backend].split() if self.with_library else []

    def command(self):
        """As docs/guide/devices.md gives it."""
        folder = self.own_libraries()
        rpath = ["-Xlinker", "--disable-new-dtags", "-Xlinker", "-rpath", "-Xlinker", folder]
        return [self.compiler(), "-std=c++17", "-O2", *_FLAGS[self.backend].split(), f"-L{folder}", *rpath]

    def environment(self):
        """Sets the variables that sofiegen.compile reads."""
        prefix = f"SOFIE_{self.backend.upper()}"
        compiler, libraries = f"{self.compiler()} {self.compiler_flags}", " ".join(self.libraries())
        if self.backend == "sycl":  # This halves the time, and leaves the kernels as they are. `command` keeps -O2.
            libraries += " -Xarch_host -O0"
        return mock.patch.dict(os.environ, {f"{prefix}_CXX": compiler, f"{prefix}_LIBS": libraries})

    def compile(self, source, **flags):
        with self.environment():
            compiled = sofiegen.compile(source, backend=self.backend, **flags)
        assert compiled.isa.startswith(f"{self.backend}: ")
        return compiled

    def library_of(self, sources):
        """One translation unit for many models, since most of a small one's time goes on the compiler's headers."""
        files, interfaces = {"all.cxx": ""}, []
        for number, source in enumerate(sources):
            options = Options(backend=self.backend, namespace=f"model{number}")
            translation = translate(source, options, f"{number}.hxx", "")
            binding = re.sub(
                r"\b(sofie_[a-z]+)\(", rf"\1_{number}(", write_binding(translation.interface, f"{number}.hxx")
            )
            files[f"{number}.hxx"] = translation.header
            files["all.cxx"] += f"#undef SOFIE_KERNEL_SET\n{translation.source}"
            files["all.cxx"] += f"namespace binding{number} {{\n{binding}}}\n"
            interfaces.append(translation.interface)
        with self.environment():
            return build_library(files, "all.cxx", self.backend), interfaces

    def compile_together(self, sources):
        library, interfaces = self.library_of(sources)
        loaded, models = ctypes.CDLL(library), []
        for number, interface in enumerate(interfaces):
            with mock.patch("ctypes.CDLL", return_value=_Numbered(loaded, number)):
                models.append(sofiegen.CompiledModel(library, interface, ""))
        return models


@dataclass
class _Numbered:
    library: ctypes.CDLL
    number: int

    def __getattr__(self, name):
        return getattr(self.library, f"{name}_{self.number}")
