"""The code for CPUs that this machine may not be: with AVX-512, without AVX, and Arm."""

import platform

import pytest

from support.emulator import run_with_avx512
from support.models import NATIVE_LEVELS, assert_close, onnx_runtime, random_inputs
from support.networks import BATCHES, awkward_widths
from support.programs import Program, cxx
from support.random_graph import random_graph
from support.tools import ROOT, run

pytestmark = pytest.mark.ci
STATIC = ["-O2", "-static"]


def dense_case(batches=BATCHES):
    model = awkward_widths()
    return model, [random_inputs(model, N=n) for n in batches]


def assert_matches(results, model, feeds):
    for inputs, outputs in zip(feeds, results, strict=True):
        assert_close(outputs, onnx_runtime(model, inputs), 1e-4)


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.all)])
def test_avx512_in_the_emulator(compiler, tmp_path):
    cases = {"dense": dense_case(), "graph1": random_graph(1), "graph2": random_graph(2)}
    programs = {name: Program(*case, tmp_path / name, compiler, STATIC) for name, case in cases.items()}
    cxx(*STATIC, ROOT / "tests/kernels/math_error.cxx", "-o", tmp_path / "math_error", compiler=compiler)
    runs = [f"{name}/program {name}/calls out/{name}" for name in cases]
    run_with_avx512(tmp_path, " && ".join([*runs, "./math_error 100003 > out/math"]))
    for name, program in programs.items():
        assert_matches(program.read(tmp_path / "out" / name, "avx512"), *cases[name])
    assert (tmp_path / "out/math").read_text().startswith("avx512")


def test_a_cpu_without_avx_gets_the_baseline(tmp_path):
    assert platform.machine() == "x86_64"
    model, feeds = dense_case([1, 21])
    program = Program(model, feeds, tmp_path, "g++", STATIC)
    run("qemu-x86_64", "-cpu", "Nehalem", "./program", "calls", "results", cwd=tmp_path, env={"SOFIE_ISA": "avx512"})
    assert_matches(program.read(tmp_path / "results", "baseline"), model, feeds)


def test_a_cpu_gets_avx2_only_with_all_that_the_code_may_use(tmp_path):
    (tmp_path / "level.cxx").write_text("""
        #include "sofie/simd/dispatch.hxx"
        int main() { std::printf("level %s\\n", name_of(sofie_runtime::choose_level())); }""")
    cxx("-O2", "level.cxx", "-o", "level", compiler="g++", cwd=tmp_path)
    features = ("pni", "ssse3", "sse4.1", "sse4.2", "popcnt", "xsave", "avx", "fma", "avx2")
    expected = {f"Haswell,-{feature}": "baseline" for feature in features}
    # Asked for leaf 7, the first of these answers with leaf 4, where AVX2's bit is set.
    expected |= dict.fromkeys(["Haswell,level=4,-avx2", "Haswell,level=6", "SandyBridge", "Opteron_G5"], "baseline")
    expected |= dict.fromkeys(["Haswell", "EPYC", "Haswell,-f16c,-bmi2,-movbe"], "avx2")
    for cpu, level in expected.items():
        output = run("qemu-x86_64", "-cpu", cpu, "./level", cwd=tmp_path, env={"SOFIE_ISA": "avx512"})
        assert output.endswith(f"level {level}\n"), cpu


def test_aarch64(tmp_path):
    model, feeds = dense_case()
    program = Program(model, feeds, tmp_path, "aarch64-linux-gnu-g++", STATIC)
    assert_matches(program.run("baseline", ["qemu-aarch64"]), model, feeds)


def test_reproducible_bits_across_compilers_and_architectures(tmp_path):
    model, feeds = dense_case([1, 6, 37])
    results = []
    for compiler in ("g++", "clang++", "aarch64-linux-gnu-g++"):
        program = Program(model, feeds, tmp_path / compiler, compiler, STATIC, reproducible=True)
        if compiler.startswith("aarch64"):
            results.append(program.run("baseline", ["qemu-aarch64"]))
        else:
            results += [program.run(level) for level in NATIVE_LEVELS]
    run_with_avx512(tmp_path / "g++", "./program calls out/results")
    results.append(program.read(tmp_path / "g++/out/results", "avx512"))
    assert len({b"".join(array.tobytes() for call in calls for array in call.values()) for calls in results}) == 1
    assert_matches(results[0], model, feeds)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-O0", "-O3 -march=native -std=c++20"])
def test_other_compiler_flags(compiler, flags, tmp_path):
    """Without optimisation, vectors really do pass between functions built for different instruction sets."""
    model, feeds = dense_case([1, 6, 37])
    program = Program(model, feeds, tmp_path, compiler, flags.split())
    for level in NATIVE_LEVELS:
        assert_matches(program.run(level), model, feeds)
