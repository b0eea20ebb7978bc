import sys

import numpy as np
import pytest

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.custom_operators import OPERATORS, events, every_use, write_operators
from support.models import Builder, check, saved
from support.programs import Program
from support.tools import ROOT, run

EXAMPLE = ROOT / "examples/custom_operators"


@pytest.mark.parametrize(
    "flags",
    [
        {},
        pytest.param({"header_only": True}, marks=pytest.mark.ci),
        pytest.param({"backend": "blas"}, marks=pytest.mark.all),
    ],
    ids=["cpu", "header-only", "blas"],
)
def test_every_use_matches_numpy(tmp_path, flags):
    model, expected = every_use()
    feeds = [events(count) for count in (0, 1, 3, 45)]
    operators = write_operators(tmp_path)
    check(model, feeds, reference=lambda _, inputs: expected(inputs), operators=operators, **flags)
    with pytest.raises(ValueError, match="too large for the polynomial"):
        sofiegen.compile(model, operators=operators, **flags).run(events(2) | {"x": np.full((2, 6), 2000)})


def test_an_expression_is_fused_into_its_layer(tmp_path):
    b = Builder()
    model = b.model(b.SoftClip(b.dense(b.input("x", ["N", 6]), 6, 9), domain="reco"))
    source = translate(model, Options(operators=write_operators(tmp_path)), "m.hxx", "").source
    assert source.count("rt::dense<") == 1 and "rt::map<" not in source and "rt::each_lane(custom_" in source


def test_the_example():
    assert run(sys.executable, EXAMPLE / "run.py").splitlines() == ["masses 91.0 31.6 31.6", "clipped 47.4 28.0 28.0"]


def test_the_command_line_lists_the_file_as_read(tmp_path):
    operators = write_operators(tmp_path)
    operators.write_bytes(b"\xef\xbb\xbf" + OPERATORS.replace("\n", "\r\n").encode())
    model = saved(every_use()[0], tmp_path / "m.onnx")
    run("sofiegen", "generate", model, "-o", tmp_path, "--operators", operators, "--depfile", tmp_path / "m.d")
    assert str(operators) in (tmp_path / "m.d").read_text()
    clean = sofiegen.generate(model, tmp_path / "clean", operators=write_operators(tmp_path))
    assert clean.source.read_bytes() == (tmp_path / "m.cxx").read_bytes()


def one_function(tmp_path, inputs, outputs, shapes, function="reco::polynomial"):
    text = f'[[operator]]\nname = "reco.F"\nheader = "reco.hxx"\nfunction = "{function}"\n'
    text += f'attributes = {{ terms = "floats" }}\ninputs = {inputs}\noutputs = {outputs}'
    b = Builder()
    operands = [b.input(f"x{number}", shape) for number, shape in enumerate(shapes)]
    return b.model(b.F(*operands, terms=[1.0], domain="reco")), write_operators(tmp_path, text)


def test_a_function_of_other_types_does_not_compile(tmp_path):
    model, operators = one_function(tmp_path, ["float32[N]"], ["float32[N]"], [["N"]], "narrow")
    with (tmp_path / "reco.hxx").open("a") as header:
        header.write("inline void narrow(short, const float*, std::initializer_list<float>, float*) {}\n")
    with pytest.raises(sofiegen.BuildError, match="narrow"):
        sofiegen.compile(model, operators=operators)


def test_sizes_come_by_first_use_and_anything_may_be_thrown(tmp_path):
    model, operators = one_function(tmp_path, ["float32[2 * K, P, K]"], ["float32[2]"], [[6, 5, 3]], "sizes")
    with (tmp_path / "reco.hxx").open("a") as header:
        header.write(
            "inline void sizes(std::size_t k, std::size_t p, const float* x, std::initializer_list<float>, float* y) {"
            "if (*x) throw 1; y[0] = k, y[1] = p; }\n"
        )
    compiled = sofiegen.compile(model, operators=operators)
    assert compiled.run(np.zeros((6, 5, 3)))["F0"].tolist() == [3, 5]
    with pytest.raises(ValueError, match="not a std::exception"):
        compiled.run(np.ones((6, 5, 3)))


@pytest.mark.ci
def test_the_compiler_may_come_with_flags_for_the_linker(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", f"clang++ -Werror -L{tmp_path} -DSOFIE_INSTRUCTION_SETS=baseline")
    b = Builder()
    compiled = sofiegen.compile(b.model(b.Softsign(b.input("x", [1]))), operators=write_operators(tmp_path))
    assert compiled.run(np.ones(1))["Softsign0"] == 8


@pytest.mark.all
@pytest.mark.parametrize(("flags", "year"), [("-std=c++20", 2020), ("-std=c++20 -std=gnu++14", 2017)])
def test_the_compiler_keeps_its_standard_unless_that_is_too_old(tmp_path, monkeypatch, flags, year):
    monkeypatch.setenv("CXX", f"c++ {flags} -DSOFIE_INSTRUCTION_SETS=baseline")
    b = Builder()
    operators = write_operators(tmp_path, OPERATORS.replace("x + 7", "x * (__cplusplus / 100)"))
    compiled = sofiegen.compile(b.model(b.Softsign(b.input("x", [1]))), operators=operators)
    assert compiled.run(np.ones(1))["Softsign0"] == year


@pytest.mark.ci
def test_a_bare_abs_keeps_the_fraction_on_aarch64(tmp_path):
    b = Builder()
    model = b.model(b.Softsign(b.input("x", [1])))
    operators = write_operators(tmp_path, OPERATORS.replace("x + 7", "abs(x)"))
    feeds = [{"x": np.array([-0.75], "f")}]
    program = Program(model, feeds, tmp_path, "aarch64-linux-gnu-g++", ["-static"], operators=operators)
    assert program.run("baseline", ["qemu-aarch64"])[0]["Softsign0"] == 0.75


@pytest.mark.ci
def test_declared_sizes_are_checked_at_the_call(tmp_path):
    shapes = [["A", "B"], ["C"]]
    model, operators = one_function(
        tmp_path, ["float32[N, 2]", "float32[N + 1]"], ["float32[min((N - 2) // 2, 3)]"], shapes, "ones"
    )
    with (tmp_path / "reco.hxx").open("a") as header:
        header.write(
            "inline void ones(std::size_t n, const float*, const float*, std::initializer_list<float>, float* y) {"
            "std::fill_n(y, std::min<std::size_t>((n - 2) / 2, 3), 1); }\n"
        )
    compiled = sofiegen.compile(model, operators=operators)

    def result(a, b, c):
        (values,) = compiled.run({"x0": np.zeros((a, b)), "x1": np.zeros(c)}).values()
        return values.tolist()

    assert [result(n, 2, n + 1) for n in (2, 7, 20)] == [[], [1, 1], [1, 1, 1]]
    for sizes in ((4, 3, 5), (4, 2, 4), (1, 2, 2)):
        with pytest.raises(ValueError, match=r"F node .* needs"):
            result(*sizes)


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (["float32[N, 5]"], ["float32[N]"], r"given float32\[N, 4\] where its mapping declares float32\[N, 5\]"),
        (["int64[N, 4]"], ["float32[N]"], "where its mapping declares int64"),
        (["float32[..., A, B, C]"], ["float32[A]"], "where its mapping declares"),
        (["float32"], ["float32"], "where its mapping declares"),
        (["float32[N, 4]"], ["float32[M]"], "M in its mapping is not a size"),
        (["float32[N, 4]"], ["float32[...]"], "no input with `...`"),
        (["float32[N, W]"], ["float32[W - 5]"], "W - 5 in its mapping is negative"),
        (["float32[N, W]"], ["float32[N // (W - 4)]"], "W - 4 in its mapping is not positive"),
        (["float32[N, 4]"], ["float32[exit(1)]"], r"exit\(1\) in its mapping is not a size"),
        (["float[N, 4"], ["float32[N]"], "is not a type and a shape"),
        (["float32[N, 4]", "float32[N]"], ["float32[N]"], "it has 1 inputs and 1 outputs, but its mapping has 2 and 1"),
    ],
)
def test_a_node_that_its_declaration_does_not_fit_is_refused(tmp_path, inputs, outputs, message):
    model, operators = one_function(tmp_path, inputs, outputs, [["N", 4]])
    with pytest.raises(sofiegen.ModelError, match=f"F node .*{message}"):
        sofiegen.generate(model, tmp_path, operators=operators)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[operator]]", "[[operator]", "operators.toml: this is not TOML.*line 1"),
        ("[[operator]]", "[[operators]]", r"only tables that start with \[\[operator\]\]"),
        ("defaults =", "default =", "operator 'reco.SoftClip': it has the unknown key 'default'"),
        ('name = "reco.SoftClip"', "", "operator 1: it has no `name`"),
        ('name = "reco.Mix"', 'name = "reco.Wrap"', "mapped twice"),
        ('name = "reco.Mix"', 'name = "reco.Other"', r"unsupported operators: reco.Mix .* --operators"),
        ('inputs = ["x"]', 'inputs = "x"', "Make it a list of strings"),
        ('inputs = ["x"]', 'inputs = ["limit"]', "'limit' cannot name a value"),
        ('inputs = ["x"]', 'inputs = ["x"]\nfunction = "f"', "either an expression or a function"),
        ('inputs = ["x"]', 'inputs = ["x"]\noutputs = ["int64"]', "Leave out `outputs`"),
        ("limit = 1 ", 'limit = "1" ', "the default of 'limit'"),
        ("limit = 1 ", f"limit = {2**63} ", "the default of 'limit'"),
        ('name = "Softsign"', 'name = "ai.onnx.ml.Scaler"', "ai.onnx.ml.Scaler .* cannot be mapped"),
        ("defaults = { limit = 1 }", "", "SoftClip node .* it has no attribute 'limit'"),
        ('period = "int"', 'period = "float"', "Wrap node .* does not take its int attribute 'period'"),
        ('period = "int"', 'other = "int"', "does not take its int attribute 'period'"),
        ('period = "int"', 'period = "ints"', "only float and int attributes"),
        ('k = "int"', 'k = "long"', "attribute 'k' has the type 'long'"),
        ("reco::leading", "reco::leading; f", "not the name of a C\\+\\+ function"),
        ('header = "reco.hxx"\nfunction', "function", "needs a `header`"),
    ],
)
def test_a_faulty_mapping_is_refused(tmp_path, old, new, message):
    assert old in OPERATORS
    operators = write_operators(tmp_path, OPERATORS.replace(old, new, 1))
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.generate(every_use()[0], tmp_path / "out", operators=operators)
    assert not (tmp_path / "out").exists()


def test_reproducible_is_refused(tmp_path):
    with pytest.raises(sofiegen.ModelError, match="cannot fix the bits"):
        sofiegen.generate(every_use()[0], tmp_path, operators=write_operators(tmp_path), reproducible=True)
