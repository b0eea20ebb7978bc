"""The programs that `sofiegen test-source` and `sofiegen benchmark-source` write, built and run."""

import gzip
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.cli import main
from support.models import Builder, mlp, read_reference, saved
from support.programs import CXX, SANITIZE, STRICT, cxx
from support.tools import ROOT, folder_from_environment, run

FOREST = ROOT / "tests/data/tmva/tmva_category.weights.xml.gz"


def sofiegen_runs(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


class Compiled:
    """A model's object file, for programs to link with."""

    def __init__(self, model, folder, *flags, compiler=CXX, optimise="-O0"):
        self.folder, self.compiler = folder, compiler
        self.model = model if isinstance(model, Path) else saved(model, folder / "model.onnx")
        self.flags = ["--name", "m", *flags]
        sofiegen_runs("generate", self.model, "-o", folder, *self.flags)
        cxx(optimise, "-c", "m.cxx", cwd=folder, compiler=compiler)

    def program(self, *flags, command="test-source", model=None, compiler=None, cxx_flags=()):
        source = self.folder / "program.cxx"
        sofiegen_runs(command, model or self.model, "-o", source, "--include", "m.hxx", *self.flags, *flags)
        arguments = [*STRICT, "-Wconversion", *cxx_flags, source, "m.o", "-o", "program"]
        cxx(*arguments, cwd=self.folder, compiler=compiler or self.compiler)
        return self.folder / "program"

    def against(self, *flags, cxx_flags=(), compiler=None, **arrays):
        np.savez(self.folder / "reference.npz", **arrays)
        return self.program("--against", self.folder / "reference.npz", *flags, cxx_flags=cxx_flags, compiler=compiler)


def mixed_model():
    """Two inputs, outputs of three types, and one whose size depends on the data."""
    b = Builder()
    x, k = b.input("x", ["N", 2]), b.input('k"/*', ["M"], TensorProto.INT64)
    y = b.Mul(x, b.constant([2.0, 4.0]), output="y")
    return b.model(y, b.Add(k, 1, output="next"), b.NonZero(k, output="where"), b.Less(x, 0.0, output="sign"))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return Compiled(mixed_model(), tmp_path_factory.mktemp("with space"), "--weights", "file", "--namespace", "Model")


def mixed_case(name, **changes):
    x = np.array([[1, -2], [np.nan, np.inf], [-np.inf, 3]], "f")
    inputs = {"x": x, 'k"/*': np.array([0, 2**62])}
    outputs = {"y": x * [2, 4], "next": [1, 2**62 + 1], "where": [[1]], "sign": x < 0} | changes
    return {f"{name}/{way}/{key}": v for way, arrays in (("in", inputs), ("out", outputs)) for key, v in arrays.items()}


def test_the_default_reference_passes_the_model_and_fails_other_weights(mixed, tmp_path):
    program = mixed.program()
    report = run(program, cwd=mixed.folder)
    assert "output 'y': 136 values match, worst error 0\n" in report and "PASSED: Model" in report

    retrained = mixed_model()
    retrained.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.array([2, 4.5], "f"), "c0"))
    report = run(program, sofiegen.generate(retrained, tmp_path).weights, succeeds=False)
    assert (
        "output 'y': 68 of 136 values are wrong\n  first: case 'seeded call 0 (N = 1, M = 1)', index [0, 1]" in report
    )
    (alone := tmp_path / "alone").mkdir()
    assert re.search(r"FAILED: .*m\.safetensors", run(shutil.copy(program, alone), cwd=alone, succeeds=False))


def check_the_report_of_a_wrong_reference(mixed, **how):
    wrong = mixed_case("wrong", y=[[2.5, -11], [np.nan, np.inf], [-np.inf, 12.0001]], next=[1, 2**62], where=[[1, 1]])
    lines = run(mixed.against(**how, **mixed_case("right"), **wrong), cwd=mixed.folder, succeeds=False).splitlines()
    assert lines[:-1] == [
        "output 'y': 2 of 12 values are wrong",
        "  first: case 'wrong', index [0, 0]: got 2, expected 2.5 (error 0.5, allowed 0.00035)",
        "  worst: case 'wrong', index [0, 1]: got -8, expected -11 (error 3, allowed 0.0012)",
        "output 'next': 1 of 4 values are wrong",
        f"  first: case 'wrong', index [1]: got {2**62 + 1}, expected {2**62} (error 1, allowed 0)",
        f"  worst: case 'wrong', index [1]: got {2**62 + 1}, expected {2**62} (error 1, allowed 0)",
        "output 'where' has the wrong shape in case 'wrong': [1, 1], expected [1, 2]",
        "output 'sign': 12 values match, worst error 0",
    ]
    assert lines[-1].startswith("FAILED: Model")


def test_a_wrong_reference_is_reported_by_output_index_and_values(mixed):
    check_the_report_of_a_wrong_reference(mixed)


@pytest.mark.ci
def test_the_program_is_clean_under_sanitizers(mixed):
    check_the_report_of_a_wrong_reference(mixed, cxx_flags=SANITIZE)


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_nan_and_infinities_match_only_themselves_even_under_fast_math(mixed, compiler):
    case = mixed_case("a", y=[[np.nan, np.inf], [0, -np.inf], [-np.inf, 12]])
    program = mixed.against("--atol", "1e300", compiler=compiler, cxx_flags=["-O2", "-ffast-math"], **case)
    report = run(program, cwd=mixed.folder, succeeds=False)
    assert "'y': 4 of 6 values are wrong\n  first: case 'a', index [0, 0]: got 2, expected nan\n" in report


@pytest.mark.ci
def test_the_tolerances_are_the_users_and_follow_small_outputs(mixed):
    case = mixed_case("a") | {"a/in/x": [[1e-7, 1e-7]], "a/out/y": [[2e-7, 5e-7]], "a/out/sign": [[0, 0]]}
    assert "1 of 2 values are wrong" in run(mixed.against(**case), cwd=mixed.folder, succeeds=False)
    run(mixed.against("--rtol", "0.21", "--atol", "0", **case), cwd=mixed.folder)
    run(mixed.against("--rtol", "0", "--atol", "1.1e-7", **case), cwd=mixed.folder)


def test_the_benchmark_prints_a_row_for_each_batch(mixed):
    program = mixed.program(command="benchmark-source")
    rows = [line.split(maxsplit=3) for line in run(program, mixed.folder / "m.safetensors").splitlines()[2:]]
    assert [(row[0], row[3]) for row in rows] == [(f"{n}", f"N = {n}, M = {n}") for n in (1, 16, 256, 4096)]
    for events, per_event, per_call, _ in rows:
        assert float(per_event) == pytest.approx(float(per_call) / int(events), abs=1e-3) and float(per_call) > 0


@pytest.mark.ci
def test_a_forest_with_a_fixed_batch_and_chosen_outputs(tmp_path):
    forest = Compiled(FOREST, tmp_path, "--dim", "N=2", "--outputs", "margin,y")
    assert "output 'margin': 512 values match" in run(forest.program())
    assert run(forest.program(command="benchmark-source")).splitlines()[2].split()[0] == "2"


@pytest.mark.ci
def test_one_cut_that_is_one_float_off_fails(tmp_path):
    path = FOREST.with_name("tmva_grad.weights.xml.gz")
    forest = Compiled(path, tmp_path)
    program = forest.program("--against", f"{path}.ref.npz")
    assert f"{sum(case['y'].size for case in read_reference(path)[1])} values match" in run(program)
    program = forest.program()
    run(program)

    def nudged(cut):
        return f'Cut="{float(np.nextafter(np.float32(cut[1]), np.float32(np.inf)))!r}"'

    text = re.sub(r'\bCut="([^"]+)"', nudged, gzip.decompress(path.read_bytes()).decode(), count=1)
    (tmp_path / "nudged.xml").write_text(text)
    weights = sofiegen.generate(tmp_path / "nudged.xml", tmp_path).weights
    assert "values are wrong" in run(program, weights, succeeds=False)


@pytest.mark.ci
def test_every_element_type_and_scalars(tmp_path):
    b = Builder()
    names = [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        *(f"{u}INT{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)),
    ]
    inputs = [b.input(name, ["N", 2], getattr(TensorProto, name)) for name in names]
    outputs = [*(b.Mul(x, x) for x in inputs), b.Not(b.input("flag", [], TensorProto.BOOL)), b.Tanh("FLOAT16")]
    assert run(Compiled(b.model(*outputs), tmp_path).program()).count("values match") == len(outputs)


@pytest.mark.ci
def test_a_random_model_is_called_with_seed_zero(tmp_path):
    b = Builder()
    model, x = b.model(b.RandomUniformLike(b.input("x", ["N"]), output="y")), np.zeros(5, "f")
    compiled, recorder = Compiled(model, tmp_path), sofiegen.compile(model)
    for seed in (0, 1):
        run(compiled.against(**{"a/in/x": x, "a/out/y": recorder.run({"x": x}, seed=seed)["y"]}), succeeds=seed == 0)


@pytest.mark.ci
def test_a_call_that_throws_names_its_case(tmp_path):
    b = Builder()
    model = b.model(b.Gather(b.weight(3), b.input("i", ["N"], TensorProto.INT64), output="y"))
    program = Compiled(model, tmp_path).against(**{"far/in/i": [3], "far/out/y": [0]})
    assert re.match("FAILED: case 'far': .*index", run(program, succeeds=False))


@pytest.mark.ci
def test_a_production_network_passes_the_default_reference(tmp_path):
    path = folder_from_environment("SOFIE_MODELS") / "cms-RecoHGCal-TICL/ticlv4_onnx_energy_id_v0.onnx"
    assert "PASSED" in run(Compiled(path, tmp_path).program())


def test_the_depfile_lists_external_data_the_reference_and_the_pasted_code(tmp_path):
    onnx.save(mlp(), tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    np.savez(tmp_path / "r.npz", **{"a/in/x": np.ones((1, 6)), "a/out/y": np.ones((1, 3))})
    command = [tmp_path / "m.onnx", "-o", tmp_path / "t.cxx", "--include", "m.hxx", "--depfile", tmp_path / "t.d"]
    for arguments, reference in (
        (["test-source", "--against", tmp_path / "r.npz"], {"r.npz"}),
        (["benchmark-source"], ()),
    ):
        sofiegen_runs(*arguments, *command)
        target, *read = (tmp_path / "t.d").read_text().split(" \\\n  ")
        assert target == f"{tmp_path}/t.cxx:"
        assert {Path(path.strip()).name for path in read} >= {"m.onnx", "m.data", "common.hxx", "walk.py", *reference}


def test_bad_flags_are_refused_and_write_nothing(tmp_path, capsys):
    model = saved(mlp(), tmp_path / "m.onnx")
    command = ["test-source", str(model), "-o", str(tmp_path / "t.cxx"), "--include", "m.hxx"]
    for flags, message in ((["--include", 'a"b'], "cannot include"), (["-o", str(model)], "would overwrite")):
        assert main([*command, *flags]) == 1
        assert message in capsys.readouterr().err
    for tolerance in ("nan", "inf", "-1", "tight"):
        with pytest.raises(SystemExit):
            main([*command, f"--rtol={tolerance}"])
        assert "is not a finite number" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.ci
@pytest.mark.parametrize("kind", ["network", "forest"])
def test_the_program_depends_on_no_path_hash_seed_or_blas_kernel(kind, tmp_path):
    texts = []
    for number, environment in enumerate([{}, {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3"}]):
        model = saved(mlp((40, 50, 9)), tmp_path / f"{number}/m.onnx") if kind == "network" else FOREST
        command = ["test-source", model, "-o", tmp_path / f"{number}/t.cxx", "--include", "m.hxx"]
        run(sys.executable, "-m", "sofiegen", *command, env=environment | {"PYTHONHASHSEED": str(number)})
        texts.append((tmp_path / f"{number}/t.cxx").read_bytes())
    assert texts[0] == texts[1]


@pytest.mark.parametrize("where", [["-o", "."], ["--header", "m.hxx", "--source", "m.cxx"]])
def test_a_device_header_goes_with_either_way_to_name_the_files(where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = saved(mlp(), tmp_path / "m.onnx")
    sofiegen_runs("generate", model, *where, "--backend", "cuda", "--device-header", "device.hxx")
    assert '#include "m.hxx"' in (tmp_path / "device.hxx").read_text()


def test_generating_does_not_import_the_harness(tmp_path):
    command = ["generate", saved(mlp(batch=1), tmp_path / "m.onnx"), "-o", tmp_path]
    imported = run(sys.executable, "-X", "importtime", "-m", "sofiegen", *command)
    assert "sofiegen.pipeline" in imported
    assert not re.search(r"sofiegen\.harness|sofiegen\.reference|onnx\.reference", imported)
