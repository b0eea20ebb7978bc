"""C99 programs call models through <sofie/model.h>."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.runtime import include_dir
from support.models import Builder
from support.programs import CXX, ONE_ISA, STRICT, cxx
from support.tools import run

ENTRY = "const sofie_descriptor* sofie_plugin() { return sofie::net::Session::descriptor(); }"


def model(factor):
    """`picks` must have an even length."""
    b = Builder()
    x, keep = b.input("x", ["N", 2]), b.input("keep", ["N"], TensorProto.BOOL)
    picks = b.Reshape(b.Reshape(b.input("picks", ["M"], TensorProto.INT64), [-1, 2]), [-1])
    shares = b.Div(12, b.Gather(np.array([0, 3, 4]), picks), output="a\0b")
    return b.model(b.Compress(b.Mul(x, float(factor)), keep, axis=0), shares)


@pytest.mark.parametrize(
    ("builds", "flags"),
    [
        ([(CXX, False)], []),
        pytest.param(
            [("g++", False), ("clang++", False), ("g++", True), ("clang++", True)],
            ["-fsanitize=address"],
            marks=pytest.mark.ci,
        ),
    ],
    ids=["one", "namesakes_from_two_compilers"],
)
def test_a_c_program_calls_plug_ins(builds, flags, tmp_path):
    libraries = [f"./{factor}.so" for factor in range(1, 1 + len(builds))]
    for number, (compiler, header_only) in enumerate(builds):
        files = sofiegen.generate(model(1 + number), tmp_path, name="net", header_only=header_only)
        (tmp_path / "plugin.cxx").write_text(f'#include "net.hxx"\n{ENTRY}\n')
        sources = ["-fvisibility=hidden", "plugin.cxx"] if header_only else ["-DSOFIE_PLUGIN", files.source]
        cxx(*STRICT, ONE_ISA, "-fPIC", "-shared", *sources, "-o", libraries[number], compiler=compiler, cwd=tmp_path)
    # AddressSanitizer must find the C++ library when it starts, to follow exceptions.
    linking = [*flags, "-Wl,--no-as-needed", "-lstdc++"] if flags else []
    source = Path(__file__).with_name("c_user.c")
    run("cc", "-std=c99", *STRICT, f"-I{include_dir()}", source, *linking, "-ldl", "-o", "user", cwd=tmp_path)
    # Older sanitizers cannot start under a current kernel's address randomisation.
    assert run(*["setarch", "-R"] * bool(flags), "./user", *libraries, cwd=tmp_path).split() == libraries
