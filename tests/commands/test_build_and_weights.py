"""`sofiegen build`, `sofiegen weights` and `--version`."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import sofiegen
from sofiegen import passes
from support.devices import Build
from support.models import Builder, assert_close, mlp, onnx_runtime, random_inputs, saved
from support.random_forests import random_forest
from support.tools import ROOT, run

STANDARD_LIBRARIES = re.compile(r"(libstdc\+\+|libgcc_s|libc|libm|libdl|libpthread|ld-linux[\w-]*)\.so\.\d")


@pytest.fixture(autouse=True)
def a_model(in_a_folder_with_a_quick_compiler):
    saved(mlp(), Path("net.onnx"))


def opened(path, backend="cpu"):
    return sofiegen.CompiledModel(Path(path).absolute(), b"", backend, (), None, ())


def assert_runs_as(plugin, model):
    inputs = random_inputs(model, N=3)
    assert_close(plugin.run(inputs), onnx_runtime(model, inputs))


def needed_libraries(path):
    return re.findall(r"Shared library: \[(.*)\]", run("readelf", "--dynamic", path))


def test_version(command, capfd):
    with pytest.raises(SystemExit, match="0"):
        command("--version")
    assert capfd.readouterr().out == f"sofiegen {sofiegen.__version__}\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["net.onnx"],
        ["net.onnx", "--dim", "N=1", "--backend", "cuda", "--namespace", "a::b", "--weights", "file"],
        ["forest.onnx"],
        [ROOT / "tests/data/keras/3.10/conversions.keras.gz"],
    ],
)
def test_weights_are_those_of_generate_without_any_pass(flags, command, monkeypatch):
    saved(random_forest(0, trees=2, depth=2), Path("forest.onnx"))
    status, _, remarks = command("generate", *flags, "--name", "m", "-o", "all")
    assert status == 0
    monkeypatch.setattr(passes, "watchers", [pytest.fail])
    assert command("weights", *flags, "-o", "only/w.safetensors", "--depfile", "w.d") == (0, "", remarks)
    assert Path("only/w.safetensors").read_bytes() == Path("all/m.safetensors").read_bytes()
    assert len(list(Path("only").iterdir())) == 1
    assert Path("w.d").read_text().split()[:3] == ["only/w.safetensors:", "\\", str(flags[0])]


def test_a_model_that_is_refused_gets_no_weights(command):
    b = Builder()
    saved(b.model(b.Unheard(b.Relu(b.input("x", ["N", 2]), output="inner"))), Path("odd.onnx"))
    assert command("weights", "odd.onnx", "-o", "w") == command("generate", "odd.onnx", "-o", "w")
    assert not Path("w").exists()
    assert command("weights", "odd.onnx", "-o", "w", "--outputs", "inner").status == 0


@pytest.mark.parametrize(
    "words",
    [
        "weights net.onnx -o net.onnx",
        "weights net.onnx -o w --depfile w",
        "build net.onnx -o link",
        "build net.onnx -o lib.so --weights-out ./net.onnx",
        "build lib.so.safetensors -o lib.so --weights file",
    ],
)
def test_no_output_overwrites_the_model_or_another(words, command):
    Path("link").symlink_to("net.onnx")
    shutil.copy("net.onnx", "lib.so.safetensors")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, error = command(*words.split())
    assert status == 1 and "would overwrite" in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_header_is_no_plug_in(command, capfd):
    with pytest.raises(SystemExit, match="2"):
        command("build", "net.onnx", "-o", "lib.so", "--header-only")
    assert "makes no library" in capfd.readouterr().err


def test_a_plug_in_is_replaced_whole_or_not_at_all(command, monkeypatch, request):
    mask = os.umask(0o027)
    request.addfinalizer(lambda: os.umask(mask))
    assert command("build", "net.onnx", "-o", "out/libnet.so") == (0, "", "")
    library = Path("out/libnet.so")
    assert list(Path("out").iterdir()) == [library] and library.stat().st_mode & 0o777 == 0o750
    old, content = opened(library), library.read_bytes()

    saved(mlp(seed=1), Path("net.onnx"))
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "c++ --no-such-flag")
        status, _, error = command("build", "net.onnx", "-o", library, "--weights", "file")
    assert status == 1 and "no-such-flag" in error
    assert list(Path("out").iterdir()) == [library] and library.read_bytes() == content

    assert command("build", "net.onnx", "-o", library).status == 0
    assert_runs_as(old, mlp())
    assert_runs_as(opened(shutil.copy(library, "new.so")), mlp(seed=1))


@pytest.mark.ci
def test_plug_ins_in_one_folder_have_their_own_weights(command):
    for seed in (1, 2):
        saved(mlp(seed=seed), Path("net.onnx"))
        flags = "-o", f"built/libnet.so.{seed}", "--weights", "file", "--depfile", "net.d"
        assert command("build", "net.onnx", *flags).status == 0
    assert {"built/libnet.so.2:", "net.onnx", str(ROOT / "runtime/sofie/cpu.hxx")} <= set(
        Path("net.d").read_text().split()
    )
    Path("built").rename("moved")
    for seed in (1, 2):
        assert_runs_as(opened(f"moved/libnet.so.{seed}"), mlp(seed=seed))
    saved(mlp(seed=3), Path("net.onnx"))
    assert command("weights", "net.onnx", "-o", "moved/libnet.so.1.safetensors").status == 0
    assert_runs_as(opened("moved/libnet.so.1"), mlp(seed=3))


@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param("g++ -g", marks=pytest.mark.ci),
        pytest.param("clang++ -g", marks=pytest.mark.all),
    ],
)
def test_a_plug_in_holds_nothing_of_its_build(compiler, command, monkeypatch):
    monkeypatch.setenv("CXX", f"{compiler} -DSOFIE_INSTRUCTION_SETS=baseline")
    monkeypatch.setattr("sofiegen.pipeline.LARGEST_AS_TEXT", 0)  # The assembler then reads the weights by their path.
    for name in ("first", "second"):
        Path(f"scratch_{name}").mkdir()
        monkeypatch.setattr("tempfile.tempdir", str(Path(f"scratch_{name}").absolute()))
        assert command("build", "net.onnx", "-o", f"{name}.so").status == 0
    content = Path("first.so").read_bytes()
    assert content == Path("second.so").read_bytes() and b"scratch_first" not in content
    assert all(map(STANDARD_LIBRARIES.fullmatch, needed_libraries("first.so")))
    assert "PATH" not in run("readelf", "--dynamic", "first.so")
    assert_runs_as(opened("first.so"), mlp())


@pytest.mark.ci
def test_a_plug_in_for_aarch64(command, monkeypatch):
    b = Builder()
    saved(b.model(b.Mul(b.input("x", [2]), np.array([3, 5], "f"))), Path("net.onnx"))
    monkeypatch.setenv("CXX", "aarch64-linux-gnu-g++")
    assert command("build", "net.onnx", "-o", "libnet.so").status == 0
    Path("host.c").write_text("""
        #include <sofie/model.h>
        #include <stdio.h>
        int main(void) {
          sofie_session* session;
          float x[] = {2, 4}, y[2];
          const void* inputs[] = {x};
          void* outputs[] = {y};
          const sofie_descriptor* model = sofie_plugin();
          if (model->open(NULL, &session) || model->run(session, NULL, NULL, inputs, outputs, 0)) return 1;
          printf("%g %g", y[0], y[1]);
        }""")
    run("aarch64-linux-gnu-gcc", f"-I{ROOT}/runtime", "host.c", "./libnet.so", "-o", "host")
    assert run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./host") == "6 20"


@pytest.mark.all
def test_a_plug_in_with_blas(command):
    assert command("build", "net.onnx", "-o", "libnet.so", "--backend", "blas").status == 0
    assert "libblas.so.3" in needed_libraries("libnet.so")
    assert_runs_as(opened("libnet.so", "blas"), mlp())


@pytest.mark.all
def test_a_plug_in_for_sycl(command):
    with Build("sycl").environment():
        assert command("build", "net.onnx", "-o", "libnet.so", "--backend", "sycl", "--weights", "file").status == 0
    assert_runs_as(opened("libnet.so", "sycl"), mlp())


@pytest.mark.all
def test_a_plug_in_for_cuda_is_built_without_a_device(command, monkeypatch):
    monkeypatch.setenv("SOFIE_DEVICE", "99")
    with Build("cuda").environment():
        assert command("build", "net.onnx", "-o", "libnet.so", "--backend", "cuda").status == 0
    assert all(map(STANDARD_LIBRARIES.fullmatch, needed_libraries("libnet.so")))
    with pytest.raises(ValueError, match="No CUDA device"):
        opened("libnet.so", "cuda")
