import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import sofiegen
from support.models import Builder, assert_close, check, mlp, onnx_runtime, random_inputs, saved
from support.tools import ROOT


def two_inputs():
    b = Builder()
    x, y = b.input("x", ["N", 2]), b.input("y", ["M", 2])
    return b.model(b.Add(x, y, name="join", output="sum"), b.Reshape(x, [-1, 4], output="pairs"))


@pytest.fixture(scope="module")
def compiled():
    return sofiegen.compile(two_inputs())


def test_lists_doubles_and_strided_arrays(compiled):
    outputs = compiled.run({"y": np.array([[10.0, 30.0], [20.0, 40.0]]).T, "x": [[1, 2], [3, 4]]})
    assert_close(outputs, {"sum": np.array([[11, 22], [33, 44]], "f"), "pairs": np.array([[1, 2, 3, 4]], "f")})


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (2, 2)}, r"inputs are \['x', 'y'\], but \['x'\]"),
        ({"x": (2, 3), "y": (2, 2)}, r"input 'x' has shape \[2, 3\], but the model takes \[N, 2\]"),
        ({"x": (2,), "y": (2, 2)}, r"input 'x' has shape \[2\]"),
        ({"x": (2, 2), "y": (4, 2)}, "Add node 'join' needs input 'y' to have at most 2 on axis 0"),
        ({"x": (3, 2), "y": (3, 2)}, "Reshape node .* input 'x' to have a size such as 2 or 4 on axis 0"),
    ],
)
def test_wrong_inputs(compiled, shapes, message):
    with pytest.raises(ValueError, match=message):
        compiled.run({name: np.ones(shape) for name, shape in shapes.items()})


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3]], "input 'x' is not a rectangular array"),
        ([["1", "2"], ["3", "4"]], "input 'x' holds <U1, but the model takes float32"),
        (np.ones((2, 2), complex), "input 'x' holds complex128"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 2), "input 'x' has masked values"),
        ({"a": [1, 2], "b": [3, 4]}, "the model has no feature names"),
    ],
)
def test_inputs_that_are_not_numbers(compiled, x, message):
    with pytest.raises(ValueError, match=message):
        compiled.run({"x": x, "y": np.ones((2, 2))})


def test_inputs_outputs_and_metadata_survive_pickling(monkeypatch):
    monkeypatch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
    b = Builder()
    x = b.input("x", ["jets", 2], onnx.TensorProto.FLOAT16)
    model = b.model(b.Concat(x, x, axis=0, output="twice"), b.NonZero(x, output="places"))
    model.metadata_props.add(key="gnn_config", value='{"\u03b7":\0\n1}')
    built = sofiegen.compile(model)
    for each in (built, pickle.loads(pickle.dumps(built))):
        assert each.inputs == [("x", np.float16, ("jets", 2))]
        assert [(y.name, y.dtype, y.shape) for y in each.outputs][1:] == [("places", np.int64, (2, None))]
        assert (
            str(each) == "<CompiledModel [x: float16[jets, 2]] -> [twice: float16[2 * jets, 2], places: int64[2, ?]]>"
        )
        assert each.metadata["gnn_config"] == '{"\u03b7":\0\n1}'
        assert each.metadata["sofie.generator_version"] == sofiegen.__version__


def test_a_bare_array_cannot_serve_two_inputs(compiled):
    with pytest.raises(ValueError, match=r"inputs are \['x', 'y'\]. Give a dict"):
        compiled.run(np.ones((2, 2)))


def test_read_only_reversed_and_big_endian_arrays(compiled):
    x, y = np.broadcast_to(np.float32(1), (2, 2)), np.array([[4, 3], [2, 1]], ">f4")[::-1, ::-1]
    assert compiled.run({"x": x, "y": y})["sum"].tolist() == [[2, 3], [4, 5]]


def test_a_pickle_from_another_kind_of_machine(compiled, monkeypatch):
    pickled = pickle.dumps(compiled)
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(sofiegen.BuildError, match=r"cannot run on riscv64. Call sofiegen.compile"):
        pickle.loads(pickled)


def test_threads(compiled):
    def total(n):
        return compiled.run({"x": np.full((n, 2), n), "y": np.ones((n, 2))})["sum"].sum()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(total, range(0, 400, 2))) == [2 * n * (n + 1) for n in range(0, 400, 2)]


def test_with_file_weights_retraining_compiles_nothing(tmp_path):
    def libraries():
        return set(Path(os.environ["SOFIE_CACHE_DIR"]).glob("*.so"))

    before = libraries()
    for seed in (0, 1):
        model = mlp(batch=1, seed=seed)
        inputs = random_inputs(model)
        compiled = sofiegen.compile(saved(model, tmp_path / "m.onnx"), weights="file")
        assert_close(compiled.run(inputs), onnx_runtime(model, inputs))
    assert len(libraries() - before) == 1


def test_text_from_a_model_stays_text(monkeypatch):
    names = [
        "flight",
        "input.1",
        "input1",
        "a-b",
        "a_b",
        "class",
        "0",
        "NAN",
        "мюон",
        "*/ #error",
        'q"',
        "b\\",
        "l\n#error",
        "??/",
    ]
    b = Builder()
    total = b.input("x", [names[-2], 2])
    for name in names:
        total = b.Add(
            b.Mul(total, b.weight(2, name=f"w{name}")), b.input(name, [names[-2], 2]), output=f"o{name}", name=name
        )
    model = b.model(*(f"o{name}" for name in names))
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'c++')} -Wall -Wextra -Werror -Ofast")
    check(model, [random_inputs(model, **{names[-2]: 3})], name="rt")


@pytest.mark.parametrize(("compiler", "message"), [("no-such-compiler", "Set CXX"), ("false", "failed")])
def test_a_broken_compiler(compiler, message, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(sofiegen.BuildError, match=message):
        sofiegen.compile(mlp())


def test_an_unknown_instruction_set(compiled, monkeypatch):
    monkeypatch.setenv("SOFIE_ISA", "avx")
    with pytest.raises(ValueError, match="SOFIE_ISA is 'avx'"):
        sofiegen.compile(two_inputs())


def test_something_that_is_not_a_model():
    with pytest.raises(sofiegen.ModelError, match="the dict: this is not a model"):
        sofiegen.compile({})
