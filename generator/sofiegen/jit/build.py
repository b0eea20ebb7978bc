"""Builds generated code into a shared library, cached by all that goes into it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from sofiegen.backends import TARGETS
from sofiegen.errors import BuildError
from sofiegen.jit import cache
from sofiegen.runtime import include_dir

Files: TypeAlias = Mapping[str, str | bytes]

_OPTIMISED = ("-std=c++17", "-O2", "-shared")
_READ_BY_COMPILERS = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
)


def remedy(backend: str) -> str:
    return TARGETS[backend].toolchain.remedy


@dataclass(frozen=True)
class Compiler:
    """All that decides a library, besides its own code."""

    backend: str
    command: list[str]
    libraries: list[str]
    surroundings: list[object]

    def build(self, files: Files, main: str, include_dirs: Sequence[Path] = ()) -> tuple[Path, list[Path]]:
        """Compile `main`, which may include the other files. With `include_dirs`, also gives the headers read."""

        def work() -> cache.Work:
            with cache.scratch_folder() as folder:
                for name, content in files.items():
                    (folder / name).write_bytes(_as_bytes(content))
                built, depfile = folder / "model.so", folder / "model.d"
                flags = [f"-I{path}" for path in (include_dir(), *include_dirs)]
                flags += ["-MD", "-MF", str(depfile)] if include_dirs else []
                _run([*self.command, *flags, str(folder / main), "-o", str(built), *self.libraries], self.backend)
                library = cache.stored(built.read_bytes(), ".so")
                listed = _prerequisites(depfile) if include_dirs else []
            # The compiler's own temporary files are gone by now, and so are ours.
            headers = [path for path in listed if path.exists()]
            return cache.Work(
                [library.name, list(map(str, headers))], headers, [library], would_shadow(headers, include_dirs)
            )

        digests = {name: cache.digest(_as_bytes(content)) for name, content in files.items()}
        name, headers = cache.remembered([self, digests, main, list(include_dirs)], work)
        return cache.cache_dir() / name, list(map(Path, headers))


def find_compiler(backend: str) -> Compiler:
    toolchain = TARGETS[backend].toolchain
    compiler = shlex.split(os.environ.get(toolchain.compiler_variable) or toolchain.default_compiler)
    libraries = shlex.split(os.environ.get(toolchain.libraries_variable) or toolchain.default_libraries)
    program = shutil.which(compiler[0])
    if not program:
        raise BuildError(
            f"cannot run {compiler[0]}. Set {toolchain.compiler_variable} to a C++17 compiler for {backend}."
        )
    own_libraries = Path(program).resolve().parent.parent / "lib"
    flags = [*_OPTIMISED, *toolchain.flags, *(flag.format(own_libraries) for flag in toolchain.rpath)]
    surroundings: list[object] = [
        [cache.file_digest(path) for path in sorted(include_dir().glob("sofie/**/*.h*"))],
        _run([*compiler, "--version"], backend),
        [os.environ.get(name) for name in _READ_BY_COMPILERS],
        platform.machine(),
        platform.libc_ver(),
    ]
    return Compiler(backend, [*compiler, *flags], libraries, surroundings)


def build_library(files: Files, main: str, backend: str, include_dirs: Sequence[Path] = ()) -> Path:
    return find_compiler(backend).build(files, main, include_dirs)[0]


def would_shadow(headers: list[Path], include_dirs: Sequence[Path]) -> list[Path]:
    """The places where a new file could be found before one of these. A quoted name is first sought beside its user."""
    own = {header.parent for header in headers if any(header.is_relative_to(each.absolute()) for each in include_dirs)}
    endings = {Path(*header.parts[start:]) for header in headers for start in range(1, len(header.parts))}
    places = {folder / ending for folder in {*include_dirs, *own} for ending in endings}
    return sorted(path for path in places if not path.is_file())


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _prerequisites(depfile: Path) -> list[Path]:
    words = re.findall(r"(?:\\ |\S)+", os.fsdecode(depfile.read_bytes()).replace("\\\n", " "))
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)).absolute() for word in words[1:]]


def _run(command: list[str], backend: str) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}. {remedy(backend)}") from None
    if result.returncode != 0:
        raise BuildError(f"{shlex.join(command)} failed. {remedy(backend)}\n{result.stderr}")
    return result.stdout
