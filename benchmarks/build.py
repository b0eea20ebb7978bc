"""Builds the races as a user would build a model: with plain -O2."""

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


def _compiler() -> list[str]:
    return [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++17", "-O2"]


def compile_command(source: Path, folder: Path, *flags: str) -> list[str]:
    return [*_compiler(), *flags, f"-I{include_dir()}", "-c", str(source), "-o", str(folder / f"{source.stem}.o")]


def compile_object(source: Path, folder: Path, *flags: str) -> Path:
    subprocess.check_call(compile_command(source, folder, *flags))
    return folder / f"{source.stem}.o"


def link_race(main: Path, objects: list[Path], folder: Path, *libraries: str) -> Path:
    """A program that may include race.hxx and the headers in the folder."""
    # The wheel's library lacks the link under the name that the loader looks for.
    library = folder / "libonnxruntime.so.1"
    library.unlink(missing_ok=True)
    library.symlink_to(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")))
    peer_headers = Path(os.environ["SOFIE_TOOLS"], "onnxruntime/include/onnxruntime/core/session")
    includes = [f"-I{path}" for path in (folder, Path(__file__).parent, peer_headers)]
    linked = [*map(str, [main, *objects, library]), f"-Wl,-rpath,{folder.resolve()}", *libraries]
    subprocess.check_call([*_compiler(), *includes, *linked, "-o", str(folder / "race")])
    return folder / "race"


def build_race(case: Case, folder: Path) -> tuple[Path, float]:
    """A network's race, and the seconds that generating and compiling its cpu back end took."""
    objects, seconds = [], {}
    for backend in ("cpu", "blas"):
        start = time.perf_counter()
        flags = ["-o", str(folder), "--name", backend, "--backend", backend]
        subprocess.check_call([sys.executable, "-m", "sofiegen", "generate", str(case.path), *flags])
        objects.append(compile_object(folder / f"{backend}.cxx", folder))
        seconds[backend] = time.perf_counter() - start
    (folder / "main.cxx").write_text(_MAIN)
    blas = shlex.split(os.environ.get("SOFIE_BLAS_LIBS") or "-lblas")
    return link_race(folder / "main.cxx", objects, folder, *blas), seconds["cpu"]
