"""Builds one case's race as a user would build a model: from the command line, with plain -O2."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import onnxruntime

from benchmarks.cases import Case
from sofiegen.runtime import include_dir

_MAIN = """\
#include "blas.hxx"
#include "cpu.hxx"
#include "race.hxx"

int main(int, char** argv) {
  race::run<sofie::cpu::Session, sofie::blas::Session>(argv[1], argv[2], std::stoul(argv[3]), argv[4][0] == 'f',
                                                      std::stoul(argv[5]));
}
"""


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def build_race(case: Case, folder: Path) -> tuple[Path, float]:
    """The program, and the seconds that generating and compiling the cpu back end took."""
    folder.mkdir(parents=True, exist_ok=True)
    compiler = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++17", "-O2"]
    seconds = {}
    for backend in ("cpu", "blas"):
        start = time.perf_counter()
        flags = ("--name", backend, "--backend", backend)
        _run(sys.executable, "-m", "sofiegen", "generate", case.path, "-o", folder, *flags)
        _run(*compiler, f"-I{include_dir()}", "-c", folder / f"{backend}.cxx", "-o", folder / f"{backend}.o")
        seconds[backend] = time.perf_counter() - start

    # The wheel's library lacks the link under the name that the loader looks for.
    library = folder / "libonnxruntime.so.1"
    library.unlink(missing_ok=True)
    library.symlink_to(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")))
    headers = Path(os.environ["SOFIE_TOOLS"], "onnxruntime/include/onnxruntime/core/session")
    (folder / "main.cxx").write_text(_MAIN)
    sources = [folder / name for name in ("main.cxx", "cpu.o", "blas.o")]
    libraries = [
        str(library),
        f"-Wl,-rpath,{folder.resolve()}",
        *shlex.split(os.environ.get("SOFIE_BLAS_LIBS") or "-lblas"),
    ]
    _run(*compiler, f"-I{Path(__file__).parent}", f"-I{headers}", *sources, *libraries, "-o", folder / "race")
    return folder / "race", seconds["cpu"]
