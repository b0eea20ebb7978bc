"""Builds generated code into a shared library, cached by all that goes into it."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from sofiegen.errors import BuildError
from sofiegen.runtime import include_dir

# After the user's own flags in $CXX, so that these win.
_FLAGS = ["-std=c++17", "-O2", "-fno-fast-math", "-fPIC", "-fvisibility=hidden", "-shared"]


def cache_dir() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SOFIE_CACHE_DIR") or caches / "sofiegen").absolute()


def build_library(files: dict[str, str], main: str, backend: str) -> Path:
    """Compile `main`, which may include the other files."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    libraries = shlex.split(os.environ.get("SOFIE_BLAS_LIBS") or "-lblas") if backend == "blas" else []
    runtime = [path.read_bytes() for path in sorted(include_dir().glob("sofie/*.hxx"))]
    version = _run([*compiler, "--version"])
    key = repr([files, runtime, compiler, version, _FLAGS, libraries, platform.machine(), platform.libc_ver()])
    library = cache_dir() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and renamed, so that another process never loads half a library.
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            built = Path(folder, "model.so")
            _run([*compiler, *_FLAGS, f"-I{include_dir()}", str(Path(folder, main)), "-o", str(built), *libraries])
            built.replace(library)
    return library


def _run(command: list[str]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}. Set CXX to a C++17 compiler.") from None
    if result.returncode != 0:
        raise BuildError(
            f"{shlex.join(command)} failed. Check CXX and, for the blas back end, SOFIE_BLAS_LIBS.\n{result.stderr}"
        )
    return result.stdout
