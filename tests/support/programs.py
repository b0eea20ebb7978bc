"""Builds models into C++ programs, for what cannot run inside Python: sanitizers, emulators, the C++ interface."""

import io
import math
import os
import shlex
from pathlib import Path

import numpy as np

from sofiegen.checking.harness.program import Data, harness_text
from sofiegen.checking.reference.sizes import sizes_of
from sofiegen.ir.dtypes import carrier
from sofiegen.jit.build import MAIN
from sofiegen.jit.code import HEADER, Code
from sofiegen.options import Options
from sofiegen.pipeline import translate
from sofiegen.runtime import include_dir
from support.emulator import run_with_avx512
from support.models import LEVELS, NATIVE_LEVELS, assert_close, onnx_runtime
from support.tools import ROOT, run

CXX = os.environ.get("CXX") or "c++"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
ONE_ISA = f"-DSOFIE_INSTRUCTION_SETS={NATIVE_LEVELS[-1]}"
"""Compiles a third of the code: that for this CPU."""
SANITIZE = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def cxx(*arguments, compiler=CXX, **options):
    return run(*shlex.split(compiler), "-std=c++17", f"-I{include_dir()}", f"-I{ROOT}/tests", *arguments, **options)


class Program:
    """`folder/program calls RESULTS` runs a model on each of `feeds`, with floating-point traps on or off."""

    def __init__(self, source, feeds, folder, compiler=CXX, flags=("-O2",), traps=True, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        options = Options(**options)
        translation = translate(source, options, HEADER, "")
        self.graph = translation.interface.graph
        for name, content in Code.of(translation, options).files.items():
            (folder / name).write_bytes(content)
        driver = Path(__file__).with_name("driver.cxx").read_text()
        (folder / "main.cxx").write_text(f'#include "{MAIN}"\n{harness_text("common.hxx")}{driver}')
        libraries = ["-lblas"] if options.backend == "blas" else []
        flags = [*flags, *["-DTRAPS"] * traps]
        cxx(*STRICT, *flags, folder / "main.cxx", "-o", folder / "program", *libraries, compiler=compiler)
        self.write_calls(feeds, "calls")

    def write_calls(self, feeds, name):
        self.call_count = len(feeds)
        data = Data()
        data.counts(len(feeds))
        for inputs in feeds:
            data.counts(*sizes_of(inputs, self.graph).values())
            for key, tensor in self.graph.inputs.items():
                data.array(inputs[key].astype(carrier(tensor.dtype)))
        (self.folder / name).write_bytes(data.content)

    def run(self, level, launcher=()):
        run(*launcher, "./program", "calls", "results", cwd=self.folder, env={"SOFIE_ISA": level})
        return self.read(self.folder / "results", level)

    def read(self, path, level):
        """The outputs of each call, which must have been computed at this level."""
        stream = io.BytesIO(path.read_bytes())
        assert stream.readline().decode().strip() == level

        def read(dtype, count):
            return np.frombuffer(stream.read(np.dtype(dtype).itemsize * count), dtype)

        def output(dtype):
            shape = read(np.int64, *read(np.int64, 1))
            return read(carrier(dtype), math.prod(shape)).reshape(shape).astype(dtype)

        results = [{name: output(y.dtype) for name, y in self.graph.outputs.items()} for _ in range(self.call_count)]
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


def check_sanitized_and_on_aarch64(model, feeds, folder):
    checked = Program(model, feeds, folder / "checked", "clang++", SANITIZE)
    arm = Program(model, feeds, folder / "arm", "aarch64-linux-gnu-g++", ["-O2", "-static"])
    for results in (*map(checked.run, NATIVE_LEVELS), arm.run("baseline", ["qemu-aarch64"])):
        for inputs, outputs in zip(feeds, results, strict=True):
            assert_close(outputs, onnx_runtime(model, inputs))
