"""Builds models into C++ programs, for what cannot run inside Python: sanitizers, emulators, the C++ interface."""

import io
import math
import os
import shlex
from pathlib import Path

import numpy as np

from sofiegen.ir.dtypes import carrier
from sofiegen.jit.binding import write_binding
from sofiegen.options import Options
from sofiegen.pipeline import translate
from sofiegen.runtime import include_dir
from support.emulator import run_with_avx512
from support.models import LEVELS, NATIVE_LEVELS
from support.tools import run

CXX = os.environ.get("CXX") or "c++"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
ONE_ISA = f"-DSOFIE_INSTRUCTION_SETS={NATIVE_LEVELS[-1]}"
"""Compiles a third of the code: that for this CPU."""
SANITIZE = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def cxx(*arguments, compiler=CXX, **options):
    return run(*shlex.split(compiler), "-std=c++17", f"-I{include_dir()}", *arguments, **options)


class Program:
    """`folder/program calls RESULTS` runs a model on each of `feeds`, with floating-point traps on or off."""

    def __init__(self, source, feeds, folder, compiler=CXX, flags=("-O2",), traps=True, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        translation = translate(source, Options(**options), "model.hxx", "")
        self.graph = translation.interface.graph
        driver = Path(__file__).with_name("driver.cxx").read_text()
        (folder / "model.hxx").write_text(translation.header)
        (folder / "main.cxx").write_text(
            translation.source + write_binding(translation.interface, "model.hxx") + driver
        )
        libraries = ["-lblas"] if options.get("backend") == "blas" else []
        flags = [*flags, *["-DTRAPS"] * traps]
        cxx(*STRICT, *flags, folder / "main.cxx", "-o", folder / "program", *libraries, compiler=compiler)
        self.write_calls(feeds, "calls")

    def write_calls(self, feeds, name):
        self.call_count = len(feeds)
        (self.folder / name).write_bytes(b"".join(map(self._call, feeds)))

    def _call(self, inputs):
        extents = {}
        for name, tensor in self.graph.inputs.items():
            extents |= dict(zip(tensor.shape, inputs[name].shape, strict=True))
        sizes = np.array([len(self.graph.sizes), *(extents[size] for size in self.graph.sizes)], np.uint64)
        arrays = [inputs[name].astype(carrier(tensor.dtype)) for name, tensor in self.graph.inputs.items()]
        return sizes.tobytes() + b"".join(np.uint64(array.nbytes).tobytes() + array.tobytes() for array in arrays)

    def run(self, level, launcher=()):
        run(*launcher, "./program", "calls", "results", cwd=self.folder, env={"SOFIE_ISA": level})
        return self.read(self.folder / "results", level)

    def read(self, path, level):
        """The outputs of each call, which must have been computed at this level."""
        stream = io.BytesIO(path.read_bytes())
        assert stream.readline().decode().strip() == level
        results = []
        for _ in range(self.call_count):
            outputs = self.graph.outputs
            shapes = {name: np.frombuffer(stream.read(8 * tensor.rank), np.int64) for name, tensor in outputs.items()}
            results.append({})
            for name, shape in shapes.items():
                dtype = carrier(outputs[name].dtype)
                values = np.frombuffer(stream.read(dtype.itemsize * math.prod(shape)), dtype)
                results[-1][name] = values.reshape(shape).astype(outputs[name].dtype)
        assert not stream.read()
        return results


def run_at_every_level(programs, folder):
    """Yields name, level and results, for static programs in the folders `folder/name`. One emulator serves all."""
    emulated = [level for level in LEVELS if level not in NATIVE_LEVELS]
    if emulated:
        runs = (
            f"SOFIE_ISA={isa} {name}/program {name}/calls out/{name}.{isa}" for name in programs for isa in emulated
        )
        run_with_avx512(folder, " && ".join(runs))
    for name, program in programs.items():
        for level in LEVELS:
            yield (
                name,
                level,
                program.read(folder / f"out/{name}.{level}", level) if level in emulated else program.run(level),
            )
