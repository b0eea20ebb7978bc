"""A model inside a long-lived program, which has pools of threads, forks, and loads plug-ins again."""

import json
import os
import shutil
import struct

import numpy as np
import pytest

import sofiegen
from support import every_primitive
from support.models import Builder, mlp
from support.programs import CXX, ONE_ISA, STRICT, cxx
from support.tmva_files import trained
from support.tools import ROOT, run

HUGE = 3 * 10**9


def filtering(factor=1):
    """Of ones, it gives 24 * factor * (length - 2). Its convolution has scratch memory of its own."""
    b = Builder()
    x = b.Conv(b.input("x", [1, 1, "T"]), np.full((8, 1, 3), factor, "f"))
    return b.model(b.ReduceSum(b.Relu(b.ReduceSum(b.Relu(x), [2]))))


def write_wrong_files(folder):
    def with_header(header):
        text = json.dumps(header).encode()
        return struct.pack("<Q", len(text)) + text

    own = (folder / "net.safetensors").read_bytes()
    header = json.loads(own[8 : 8 + struct.unpack_from("<Q", own)[0]])
    large = {"large": {"dtype": "U8", "shape": [HUGE - 10**6], "data_offsets": [0, HUGE - 10**6]}}
    starts = {
        "events.root": b"root\0\0\xf4\x28\0\0\0\x64",
        "long_header": struct.pack("<Q", HUGE - 8) + b"{",
        "foreign": with_header(large),
        "another_model": with_header({"__metadata__": header["__metadata__"] | {"sofie.signature": "0"}} | large),
        "padded": own,
    }
    for name, start in starts.items():
        (folder / name).write_bytes(start)
        os.truncate(folder / name, HUGE)
    (folder / "cut_short").write_bytes(with_header(header | large))


@pytest.mark.parametrize(
    ("compiler", "flags", "checks"),
    [
        (CXX, [], ["scratch", "churn", "late_call", "fork", "fork_calls", "stall", "wrong_files"]),
        pytest.param("clang++", ["-fsanitize=thread", "-DTHREAD_SANITIZER"], ["churn", "stall"], marks=pytest.mark.ci),
    ],
    ids=["plain", "thread_sanitizer"],
)
def test_threads_forks_and_files(compiler, flags, checks, tmp_path):
    source = sofiegen.generate(filtering(), tmp_path, name="net").source
    write_wrong_files(tmp_path)
    sources = [ROOT / "tests/session/host.cxx", source]
    cxx(*STRICT, *flags, ONE_ISA, "-pthread", "-I.", *sources, "-o", "host", compiler=compiler, cwd=tmp_path)
    # Older ThreadSanitizers cannot start under a current kernel's address randomisation.
    assert run(*["setarch", "-R"] * bool(flags), "./host", *checks, cwd=tmp_path).split() == checks


PLUGIN = """
using sofie::net::Session;
#pragma GCC visibility push(default)
extern "C" void* make() { return new Session; }
extern "C" float score(void* model) {
  const float x[] = {1, 1, 1};
  return (model ? *static_cast<Session*>(model) : Session()).infer(3, x)[0];
}
"""


@pytest.mark.parametrize(
    ("compiler", "flags", "header_only"),
    [
        pytest.param("g++", "-O0", False, marks=pytest.mark.ci),
        pytest.param("g++", "-O0", True, marks=pytest.mark.ci),
        *(
            pytest.param(compiler, flags, header_only, marks=pytest.mark.all)
            for compiler, flags in [("g++", "-O1 -fvisibility=hidden"), ("clang++", "-O0")]
            for header_only in (False, True)
        ),
    ],
)
def test_a_plugin_that_is_loaded_again_gives_the_new_answers(compiler, flags, header_only, tmp_path):
    for factor in (1, 2):
        files = sofiegen.generate(filtering(factor), tmp_path, name="net", header_only=header_only)
        (tmp_path / "plugin.cxx").write_text(f'#include "{(files.source or files.header).name}"{PLUGIN}')
        command = [*flags.split(), ONE_ISA, "-fPIC", "-shared", "plugin.cxx", "-o", f"{factor}.so"]
        cxx(*STRICT, *command, compiler=compiler, cwd=tmp_path)
    shutil.copy(tmp_path / "1.so", tmp_path / "twin.so")
    cxx("-pthread", ROOT / "tests/session/plugin_host.cxx", "-ldl", "-o", "host", cwd=tmp_path)
    assert run("./host", cwd=tmp_path).split() == ["24"] * 4 + ["48"]


@pytest.mark.all
@pytest.mark.parametrize("header_only", [False, True])
def test_no_kernel_has_a_symbol_that_would_keep_its_library_loaded(header_only, tmp_path):
    networks = ["products", "convolutions", "reductions", "selections", "loops"]
    models = [mlp(), trained("transform_d_g"), *(getattr(every_primitive, name)()[0] for name in networks)]
    text = ""
    for number, model in enumerate(models):
        files = sofiegen.generate(model, tmp_path, name=f"m{number}", header_only=header_only)
        text += (
            f'#include "{(files.source or files.header).name}"\nvoid f{number}() {{ sofie::m{number}::Session(); }}\n'
        )
    (tmp_path / "all.cxx").write_text(text)
    cxx(ONE_ISA, "-fPIC", "-shared", "all.cxx", "-o", "all.so", compiler="g++", cwd=tmp_path)
    symbols = run("readelf", "--dyn-syms", "--wide", "all.so", cwd=tmp_path).splitlines()
    assert any("Session" in line for line in symbols)
    assert [line for line in symbols if "UNIQUE" in line or "thread_atexit" in line] == []
