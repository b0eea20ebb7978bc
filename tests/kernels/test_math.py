"""The error bounds of docs/reference/accuracy.md, which math_error.cxx holds."""

import pytest

from support.models import NATIVE_LEVELS
from support.programs import CXX, cxx
from support.tools import ROOT, run


@pytest.mark.parametrize(
    ("step", "compiler"),
    [(1021, CXX), pytest.param(10007, "clang++", marks=pytest.mark.ci), pytest.param(31, CXX, marks=pytest.mark.all)],
)
def test_error_bounds(step, compiler, tmp_path):
    cxx("-O2", ROOT / "tests/kernels/math_error.cxx", "-o", tmp_path / "math_error", compiler=compiler)
    for level in NATIVE_LEVELS:
        assert run(tmp_path / "math_error", step, env={"SOFIE_ISA": level}).startswith(level)
