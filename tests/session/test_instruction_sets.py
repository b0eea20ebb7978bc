"""SOFIE_INSTRUCTION_SETS names the sets to compile for, and SOFIE_ISA caps the choice among them."""

import platform

import pytest

import sofiegen
from support.models import NATIVE_LEVELS, Builder
from support.programs import STRICT, cxx
from support.tools import run

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="Other processors have one set."),
    pytest.mark.xdist_group("instruction_sets"),
]

MAIN = """
#include <cstdio>
int main() try {
  const sofie::net::Session model;
  const float x = 3;
  std::printf("%s %g", model.isa(), model.infer(1, &x)[0]);
} catch (const std::exception& error) {
  std::printf("%s", error.what());
}
"""
NO_AVX2 = (
    "The model needs a CPU with avx2, but this one has only baseline. "
    "Add baseline to the instruction sets that it is compiled for."
)


def build(folder, sets, *flags, **options):
    b = Builder()
    source = sofiegen.generate(b.model(b.Mul(b.input("x", ["N"]), 2.0)), folder, name="net").source
    (folder / "main.cxx").write_text(source.read_text() + MAIN)
    return cxx(*STRICT, *flags, f"-DSOFIE_INSTRUCTION_SETS={sets}", "main.cxx", "-o", "main", cwd=folder, **options)


@pytest.fixture(scope="module")
def for_avx2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("avx2")
    build(folder, "avx2", "-O2")
    return folder / "main"


def test_only_the_named_set_is_compiled_and_used(for_avx2):
    symbols = run("nm", "--demangle", for_avx2)
    assert "Avx2::run" in symbols and "Avx512::run" not in symbols and "Baseline::run" not in symbols
    if "avx2" not in NATIVE_LEVELS:
        assert run(for_avx2) == NO_AVX2
        return
    assert run(for_avx2) == run(for_avx2, env={"SOFIE_ISA": "avx512"}) == "avx2 6"
    assert "the model is compiled for nothing below avx2" in run(for_avx2, env={"SOFIE_ISA": "baseline"})


@pytest.mark.ci
def test_an_older_cpu_is_refused(for_avx2):
    assert run("qemu-x86_64", "-cpu", "Nehalem", for_avx2) == NO_AVX2


@pytest.mark.ci
def test_the_choice_passes_over_a_set_that_is_left_out(tmp_path):
    build(tmp_path, "avx512,baseline")
    assert run(tmp_path / "main", env={"SOFIE_ISA": "avx2"}) == "baseline 6"
    assert run(tmp_path / "main") == f"{'avx512' if 'avx512' in NATIVE_LEVELS else 'baseline'} 6"


@pytest.mark.ci
def test_an_unknown_set_does_not_compile(tmp_path):
    assert "avx3" in build(tmp_path, "avx2,avx3", succeeds=False)
