"""A program that is compiled against no model runs plug-ins by the names of their inputs."""

import shutil
from pathlib import Path

import pytest
from onnx import TensorProto, helper

import sofiegen
from sofiegen.runtime import include_dir
from support.models import Builder
from support.programs import ONE_ISA, STRICT, cxx
from support.tools import ROOT, run

pytestmark = pytest.mark.xdist_group("any_session")

HERE = Path(__file__).parent
FOREST = """tree
version=v4
num_class=1
num_tree_per_iteration=1
label_index=0
max_feature_idx=1
objective=regression
feature_names=time energy
feature_infos=none none

Tree=0
num_leaves=2
num_cat=0
split_feature=0
split_gain=1
threshold=16777216.5
decision_type=2
left_child=-1
right_child=-2
leaf_value=10 20
is_linear=0
shrinkage=1

end of trees
"""


def picking(factor):
    b = Builder()
    x, keep = b.input("x", ["N", 2]), b.input("keep", ["N"], TensorProto.BOOL)
    picked = b.Gather(x, b.input("picks", ["M"], TensorProto.INT64), output="picked")
    model = b.model(b.Compress(b.Mul(x, float(factor)), keep, axis=0, output="kept"), picked)
    helper.set_model_props(model, {"factor": f'{factor}\0"'})
    return model


def build_plugin(model, folder, file, *flags, compiler="c++", **options):
    """Under one name, so all have one namespace. No flag hides their symbols."""
    source = sofiegen.generate(model, folder / f"{file}.d", name="net", **options).source
    cxx(*STRICT, ONE_ISA, *flags, "-DSOFIE_PLUGIN", "-fPIC", source, "-o", folder / file, compiler=compiler)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    build_plugin(picking(2), folder, "twice.so", "-shared")
    (folder / "net.onnx").write_bytes(picking(3).SerializeToString())
    run("sofiegen", "build", "net.onnx", "--weights=file", "-o", "thrice.so", cwd=folder, env={"CXX": f"c++ {ONE_ISA}"})
    (folder / "forest.txt").write_text(FOREST)
    build_plugin(folder / "forest.txt", folder, "forest.so", "-shared")
    shutil.copy(folder / "forest.so.d/net.safetensors", folder / "forest.safetensors")
    b = Builder()
    build_plugin(b.model(b.RandomNormalLike(b.input("x", []), output="y")), folder, "noisy.so", "-shared")
    # It exports a namesake of every plug-in's model.
    sources = [HERE / "any_user.cxx", sofiegen.generate(picking(1), folder, name="net").source]
    cxx(*STRICT, ONE_ISA, "-I.", *sources, "-rdynamic", "-ldl", "-o", "user", cwd=folder)
    return folder


@pytest.mark.parametrize(
    "check", ["names", "habits", "each", "mistakes", "bound", "weights", "replaced", "forest", "seeds"]
)
def test_a_framework_calls_by_name(check, folder):
    assert run("./user", check, cwd=folder) == "passed\n"


def library_of(text, path, *flags):
    path.with_suffix(".c").write_text(text)
    run("cc", "-shared", "-fPIC", f"-I{include_dir()}", path.with_suffix(".c"), *flags, "-o", path)


def test_what_is_no_plug_in_of_ours_is_named(folder, tmp_path):
    own = (folder / "twice.so").read_bytes()
    (tmp_path / "cut.so").write_bytes(own[: len(own) // 8])
    (tmp_path / "empty.so").touch()
    (tmp_path / "other_cpu.so").write_bytes(own[:18] + b"\xf3\0" + own[20:])
    library_of("int f(void) { return 1; }", tmp_path / "libforeign.so")
    library_of("int f(void); int g(void) { return f(); }", tmp_path / "needy.so", f"-L{tmp_path}", "-lforeign")
    newer = "const void* sofie_plugin(void) { static const int version = 2; return &version; }"
    library_of(newer, tmp_path / "newer.so")
    shutil.copy(folder / "thrice.so", tmp_path / "alone.so")
    shutil.copy(folder / "thrice.so.safetensors", tmp_path)
    causes = {
        "missing.so": "No such file or directory",
        "libm.so.6": "No such file or directory",
        ".": "it is not a file",
        str(folder / "net.onnx"): "it is not a plug-in. Make one from the model with sofiegen build.",
        "empty.so": "it is not a plug-in",
        "cut.so": "it is cut short",
        "other_cpu.so": "it is for another processor",
        "libforeign.so": "it is a library, but not a model's plug-in",
        "needy.so": "libforeign.so: cannot open shared object file",
        "newer.so": "it has version 2 of the C interface, and this program knows only version 1",
        "alone.so": "alone.so.safetensors: No such file",
    }
    for path, cause in causes.items():
        assert run(folder / "user", "open", path, cwd=tmp_path).startswith(f"{path}: {cause}")


def test_the_headers_are_quiet_and_the_c_ones_need_no_exceptions(tmp_path):
    picky = [*STRICT, "-Wconversion", "-Wsign-conversion", "-Wold-style-cast", "-Wcast-qual", "-fsyntax-only"]
    (tmp_path / "c.cxx").write_text("#include <sofie/plugin.h>\n")
    cxx(*picky, "-fno-exceptions", tmp_path / "c.cxx")
    cxx(*picky, ROOT / "examples/framework/event_loop.cxx")
    refusal = cxx(
        "-fno-exceptions", "-E", ROOT / "examples/framework/scorer.hxx", "-o", tmp_path / "out", succeeds=False
    )
    assert "use the C interface in <sofie/plugin.h>" in refusal


@pytest.mark.ci
def test_plug_ins_of_two_compilers_are_swapped_under_load(tmp_path):
    """GCC's object is linked without its own sanitizer's library, and calls the one in the program."""
    sanitize = ["-O1", "-g1", "-fsanitize=thread"]
    build_plugin(picking(2), tmp_path, "2.o", "-c", *sanitize, compiler="g++")
    cxx("-shared", "2.o", "-o", "2.so", compiler="g++", cwd=tmp_path)
    build_plugin(picking(3), tmp_path, "3.so", "-shared", *sanitize, compiler="clang++")
    sofiegen.generate(picking(4), tmp_path, name="4")
    cxx(*STRICT, *sanitize, HERE / "any_swapping.cxx", "-rdynamic", "-o", "host", compiler="clang++", cwd=tmp_path)
    # Older ThreadSanitizers cannot start under a current kernel's address randomisation.
    assert run("setarch", "-R", "./host", cwd=tmp_path) == "passed\n"


@pytest.mark.ci
def test_the_threads_of_a_plug_ins_library_outlive_it(folder, tmp_path):
    """OpenMP's threads spin for a while after their work, in code that dlclose would take away."""
    work = "int n;\nstatic int done = [] {\n#pragma omp parallel num_threads(2) reduction(+ : n)\n++n;\nreturn n; }();"
    (tmp_path / "work.cxx").write_text(work)
    build_plugin(picking(2), tmp_path, "twice.so", "-shared", "-fopenmp", "-w", tmp_path / "work.cxx", compiler="g++")
    assert run(folder / "user", "names", cwd=tmp_path, env={"OMP_WAIT_POLICY": "active"}) == "passed\n"
