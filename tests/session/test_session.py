"""The generated C++, as its users compile and link it."""

import re

import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.models import Builder, mlp
from support.programs import CXX, ONE_ISA, STRICT, cxx
from support.tools import ROOT, run


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (CXX, ["-O2"]),
        pytest.param("clang++", ["-O1", "-fsanitize=thread", "-DTHREAD_SANITIZER"], marks=pytest.mark.ci),
    ],
    ids=["plain", "thread_sanitizer"],
)
def test_the_interface(compiler, flags, tmp_path):
    b = Builder()
    first, second = b.input("a", ["N"]), b.input("b", ["M"])
    pair = b.model(b.Add(first, second, output="sum"), b.Concat(first, second, axis=0, output="joined"))
    sofiegen.generate(pair, tmp_path, name="pair", namespace="TMVA_SOFIE_pair")
    pair.graph.input.reverse()
    pair.graph.output.reverse()
    sofiegen.generate(pair, tmp_path, name="riap")
    sofiegen.generate(mlp(), tmp_path, name="dense")
    b = Builder()
    x, keep = b.input("x", ["N"], TensorProto.INT32), b.input("keep", ["N"], TensorProto.BOOL)
    picked = b.Compress(x, keep, axis=0, output="picked")
    noise = b.RandomUniformLike(x, dtype=TensorProto.DOUBLE, output="noise")
    sofiegen.generate(b.model(picked, noise), tmp_path, name="pick")
    sofiegen.generate(mlp(seed=1), tmp_path / "retrained", name="dense")
    sources = [ROOT / "tests/session/session_user.cxx", "dense.cxx", "pair.cxx", "pick.cxx", "riap.cxx"]
    cxx(*STRICT, *flags, "-pthread", "-I.", *sources, "-o", "user", compiler=compiler, cwd=tmp_path)
    # Older ThreadSanitizers cannot start under a current kernel's address randomisation.
    assert run(*["setarch", "-R"] * ("-fsanitize=thread" in flags), "./user", cwd=tmp_path) == "passed\n"


def scaling(factor, op="Mul"):
    b = Builder()
    return b.model(getattr(b, op)(b.input("x", [1]), factor))


def user(function, header, namespace):
    return f'#include "{header}"\nfloat {function}(float x) {{ return {namespace}::Session().infer(&x)[0]; }}\n'


MAIN = '#include <cstdio>\nfloat a(float), b(float);\nint main() { std::printf("%g %g", a(6), b(6)); }\n'


@pytest.mark.parametrize(
    ("op", "factor", "flags"),
    [
        ("Mul", 3.0, lambda name: {}),
        pytest.param("Div", 2.0, lambda name: {"weights": "file"}, marks=pytest.mark.all),
        pytest.param("Mul", 3.0, lambda name: {"weights": "file", "label": name}, marks=pytest.mark.all),
    ],
    ids=["weights", "operators", "labels"],
)
def test_two_models_in_one_namespace_do_not_link_even_from_archives(op, factor, flags, tmp_path):
    for name, model in {"a": scaling(2.0), "b": scaling(factor, op)}.items():
        sofiegen.generate(model, tmp_path / name, **flags(name))
        (tmp_path / f"{name}.cxx").write_text(user(name, f"{name}/model.hxx", "sofie::model"))
        cxx("-c", f"{name}/model.cxx", "-o", f"{name}.o", cwd=tmp_path)
        run("ar", "rc", f"{name}.a", f"{name}.o", cwd=tmp_path)
    (tmp_path / "main.cxx").write_text(MAIN)
    output = cxx("-O2", "main.cxx", "a.cxx", "b.cxx", "a.a", "b.a", cwd=tmp_path, succeeds=False)
    assert "multiple definition of `sofie::model::Session" in output


@pytest.mark.parametrize("compiler", [CXX, pytest.param("clang++", marks=pytest.mark.ci)])
def test_header_only_models_share_a_file_and_a_program(compiler, tmp_path):
    sofiegen.generate(scaling(2.0), tmp_path, name="twice", header_only=True)
    sofiegen.generate(scaling(3.0), tmp_path, name="thrice", header_only=True, reproducible=True)
    assert {path.name for path in tmp_path.iterdir()} == {"twice.hxx", "thrice.hxx"}
    (tmp_path / "a.cxx").write_text('#include "thrice.hxx"\n' + user("a", "twice.hxx", "sofie::twice"))
    (tmp_path / "b.cxx").write_text(user("b", "thrice.hxx", "sofie::thrice") + MAIN)
    run(*compiler.split(), "-std=c++17", *STRICT, "a.cxx", "b.cxx", "-o", "user", cwd=tmp_path)
    assert run("./user", cwd=tmp_path) == "12 18"


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("both", [True, False])
def test_a_header_only_model_never_shares_its_namespace_silently(both, compiler, tmp_path):
    for name, factor in {"a": 2.0, "b": 3.0}.items():
        sofiegen.generate(scaling(factor), tmp_path / name, header_only=both or name == "a")
        (tmp_path / f"{name}.cxx").write_text(user(name, f"{name}/model.hxx", "sofie::model"))
    (tmp_path / "main.cxx").write_text(MAIN)
    sources = ["main.cxx", "a.cxx", "b.cxx", *tmp_path.glob("b/model.cxx")]
    cxx(*sources, "-o", "user", compiler=compiler, cwd=tmp_path)
    assert "Two models have the namespace sofie::model" in run("./user", cwd=tmp_path, succeeds=False)


@pytest.mark.ci
@pytest.mark.parametrize(("compiler", "visibility"), [("g++", "default"), ("clang++", "default"), ("g++", "hidden")])
def test_shared_libraries_that_differ_only_in_their_weights_never_share_a_namespace_silently(
    compiler, visibility, tmp_path
):
    for name, factor in {"a": 2.0, "b": 3.0}.items():
        sofiegen.generate(scaling(factor), tmp_path / name)
        (tmp_path / f"{name}.cxx").write_text(user(name, f"{name}/model.hxx", "sofie::model"))
        flags = ["-O2", "-fPIC", "-shared", f"-fvisibility={visibility}"]
        cxx(*flags, f"{name}/model.cxx", "-o", f"lib{name}.so", compiler=compiler, cwd=tmp_path)
    (tmp_path / "main.cxx").write_text(MAIN)
    sparing = ["-O2", "-fdata-sections", "-Wl,--as-needed,--gc-sections"]
    cxx(*sparing, "main.cxx", "a.cxx", "b.cxx", "./liba.so", "./libb.so", "-o", "user", compiler=compiler, cwd=tmp_path)
    assert "Two models have the namespace sofie::model" in run("./user", cwd=tmp_path, succeeds=False)


HIDDEN_USER = """
#include "a/model.hxx"
#include <cstdio>
using Session = sofie::model::Session;
float b(float);
int main() {
  const float x = 6;
  static const Session model;
  static Session::Workspace workspace;
  std::printf("%g %g", model.infer(workspace, &x)[0], b(6));
}
"""


@pytest.mark.parametrize("compiler", [CXX, pytest.param("clang++", marks=pytest.mark.all)])
def test_hidden_visibility_exports_a_shared_model_and_lets_a_library_keep_its_namesake(compiler, tmp_path):
    for name, factor in {"a": 2.0, "b": 3.0}.items():
        sofiegen.generate(scaling(factor), tmp_path / name, label="same")
    (tmp_path / "b.cxx").write_text(user("b", "b/model.hxx", "sofie::model").replace("\nf", "\nSOFIE_API f"))
    (tmp_path / "main.cxx").write_text(HIDDEN_USER)
    shared = [*STRICT, ONE_ISA, "-fPIC", "-shared", "-fvisibility=hidden"]
    cxx(*shared, "a/model.cxx", "-o", "liba.so", compiler=compiler, cwd=tmp_path)
    cxx(*shared, "b/model.cxx", "b.cxx", "-o", "libb.so", compiler=compiler, cwd=tmp_path)
    cxx(
        "-fvisibility=hidden",
        "-fno-pie",
        "-no-pie",
        "main.cxx",
        "./liba.so",
        "./libb.so",
        "-o",
        "user",
        compiler=compiler,
        cwd=tmp_path,
    )
    assert run("./user", cwd=tmp_path) == "12 18"


def test_fast_math_is_refused(tmp_path):
    source = sofiegen.generate(scaling(2.0), tmp_path).source
    assert "-fno-fast-math" in cxx("-Ofast", "-E", source, "-o", tmp_path / "out", succeeds=False)


def test_the_quickstart_needs_only_the_standard_library(tmp_path):
    source = sofiegen.generate(ROOT / "examples/quickstart/tagger.onnx", tmp_path / "generated").source
    cxx("-O2", f"-I{source.parent}", ROOT / "examples/quickstart/main.cxx", source, "-o", tmp_path / "tag")
    libraries = set(re.findall(r"NEEDED.*\[(.+?)\.so", run("readelf", "-d", tmp_path / "tag")))
    assert libraries and {name for name in libraries if name[:3] != "ld-"} <= {"libstdc++", "libm", "libgcc_s", "libc"}
    assert run(tmp_path / "tag", cwd=tmp_path).split()[1::2] == ["0.0935", "0.7654", "0.9963"]


def test_no_fixed_name_can_be_taken_for_one_made_from_a_model():
    """An input `flight` becomes `in_flight`, and a local of that name would hide it."""
    b = Builder()
    joined = b.Concat(
        b.dense(
            b.input("QQ", ["QQ", 4]),
            4,
            3,
        ),
        "QQ",
        axis=1,
        output="QQ1",
    )
    model = b.model(b.MatMul(b.Transpose(joined, output="QQ2"), b.Softmax(joined, output="QQ3"), output="QQ4"))
    source = translate(model, Options(weights="file"), "model.hxx", "").source
    made = set(re.findall(r"\b(?:n|in|out|w|t|e|then|like)_\w+", source))
    assert made and all(re.search(r"_(QQ|c\d|Add\d|MatMul\d)", name) for name in made)


def test_a_call_from_the_destructor_of_a_global(tmp_path):
    source = sofiegen.generate(mlp(batch=1), tmp_path).source
    (tmp_path / "main.cxx").write_text(
        source.read_text()
        + """
        const float x[6] = {};
        struct Last { ~Last() { std::printf("%zu", sofie::model::Session().infer(x).size()); } } last;
        int main() { sofie::model::Session().infer(x); }
        """
    )
    cxx("-fsanitize=address", "main.cxx", "-o", "user", cwd=tmp_path)
    assert run("./user", cwd=tmp_path) == "3"
