"""The compilers of .ci/install/compilers.sh, whose built-ins and warnings differ from those of Debian's."""

import pytest

from support import every_primitive
from support.forests import rows_on_cuts
from support.models import assert_close, onnx_runtime, random_inputs
from support.networks import awkward_widths
from support.programs import Program, run_at_every_level
from support.random_forests import SHAPES, random_forest
from support.tools import tool

GCC, CLANG, CLANG_18 = "gcc/bin/g++", "clang/bin/clang++", "clang18/bin/clang++"
NEWEST = "-std=c++2c"


def dense():
    model = awkward_widths()
    return model, [random_inputs(model, N=n) for n in (1, 6, 37)]


def forest():
    model = random_forest(0, **SHAPES["ragged_classes"])
    return model, [{"x": rows_on_cuts(model, count, seed=count)} for count in (1, 3, 257)]


def check_compiler(compiler, flags, makers, folder):
    cases = {make.__name__: make() for make in makers}
    command = str(tool(f"compilers/{compiler}"))
    programs = {name: Program(*cases[name], folder / name, command, ["-O2", "-static", *flags]) for name in cases}
    for name, level, results in run_at_every_level(programs, folder):
        model, feeds = cases[name]
        for inputs, outputs in zip(feeds, results, strict=True):
            assert_close(outputs, onnx_runtime(model, inputs), 1e-4, f"of {name} at {level}")


@pytest.mark.ci
@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_the_newest_compilers_in_the_newest_standard(compiler, tmp_path):
    """A forest is quick to compile, and the compiler checks every built-in of simd/ whether it is used or not."""
    check_compiler(compiler, [NEWEST], [forest], tmp_path)


@pytest.mark.all
@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_networks_with_the_newest_compilers(compiler, tmp_path):
    check_compiler(compiler, [NEWEST], [dense], tmp_path / "newest")
    check_compiler(compiler, [], [every_primitive.convolutions, every_primitive.reductions], tmp_path / "c++17")


@pytest.mark.all
def test_clang_18(tmp_path):
    check_compiler(CLANG_18, [NEWEST], [dense], tmp_path / "newest")
    check_compiler(CLANG_18, ["-mno-evex512"], [forest], tmp_path / "narrow")
