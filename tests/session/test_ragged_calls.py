"""Many items in one call give what a loop over them gives, though they go through large layers together."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, assert_close, at_native_levels, mlp, onnx_runtime, saved
from support.programs import ONE_ISA, SANITIZE, STRICT, cxx
from support.real_models import TOLERANCE, path_of, references
from support.tools import run


def tagger():
    """Its large layers have each kind of epilogue, rows with gaps, a row an item, and a measured size between them."""
    b = Builder()
    tracks, leading = b.input("tracks", ["N", "L", 6]), b.input("leading", ["N"], TensorProto.INT64)
    x = b.Tanh(b.MatMul(tracks, b.weight(6, 200)))
    x = b.Relu(b.MatMul(x, b.weight(200, 400)))
    attended = b.MatMul(b.Softmax(b.Div(b.MatMul(x, b.Transpose(x, perm=[0, 2, 1])), 400.0)), x)
    x = b.Add(x, b.MatMul(b.Slice(attended, [7], [207], [2]), b.weight(200, 400)))
    rows = b.Reshape(x, [-1, 400])
    chosen = b.Compress(rows, b.Greater(b.Reshape(b.Slice(tracks, [0], [1], [2]), [-1]), 0.0), axis=0)
    summed = b.ReduceSum(b.Sigmoid(b.MatMul(chosen, b.weight(400, 400))), [0])
    pooled = b.Add(b.Gather(rows, leading), summed)
    flavour = b.MatMul(b.Tanh(b.Div(b.MatMul(pooled, b.weight(400, 2000)), 100.0)), b.weight(2000, 3), output="flavour")
    return b.model(flavour, b.MatMul(x, b.weight(400, 90), output="origin"))


def jets(*shapes):
    random = np.random.default_rng(0)
    return [{"tracks": random.normal(size=(n, m, 6)).astype("f"), "leading": np.zeros(n, int)} for n, m in shapes]


def inspected(model, folder, *flags):
    return json.loads(run("sofiegen", "inspect", saved(model, folder / "m.onnx"), "--json", *flags))["ragged_calls"]


SHAPES = [(1, 5), (1, 1), (0, 3), (1, 130), (2, 30), (1, 95), (1, 96), *((1, 1 + n % 7) for n in range(21))]


@pytest.mark.parametrize("backend", ["cpu", pytest.param("blas", marks=pytest.mark.all)])
def test_items_of_many_sizes(backend, tmp_path):
    model, items = tagger(), jets(*SHAPES)
    assert inspected(model, tmp_path, f"--backend={backend}")["shared_layers"] == (5 if backend == "cpu" else 0)
    for compiled in at_native_levels(model, backend=backend):
        assert compiled.run_each([]) == []
        wrong = items[1] | {"leading": np.array([1])}
        with pytest.raises(ValueError, match="index 1 is outside"):
            compiled.run_each([items[0], wrong, items[0]])
        for item, outputs in zip(items, compiled.run_each(items), strict=True):
            expected = onnx_runtime(model, item) if item["leading"].size else compiled.run(item)
            assert_close(outputs, expected, TOLERANCE, f"at {compiled.isa}")


@pytest.mark.ci
def test_items_that_take_different_versions():
    b = Builder()
    first, second = (b.Relu(b.MatMul(b.input(name, [name, 1100]), b.weight(1100, 70))) for name in "ab")
    model = b.model(b.MatMul(b.Softmax(b.Add(first, second), axis=0), b.weight(70, 1100)))
    random = np.random.default_rng(0)
    sizes = [(3, 3), (4, 1), (1, 2), (5, 5), (6, 1)]
    items = [
        {name: random.normal(size=(n, 1100)).astype("f") for name, n in zip("ab", pair, strict=True)} for pair in sizes
    ]
    for item, outputs in zip(items, sofiegen.compile(model).run_each(items), strict=True):
        assert_close(outputs, onnx_runtime(model, item), TOLERANCE)


def test_each_item_has_its_own_seed_and_the_size_that_its_data_gives(tmp_path):
    b = Builder()
    x = b.input("x", ["N"])
    model = b.model(b.NonZero(x, output="found"), b.RandomNormalLike(x, output="noise"))
    compiled, items = sofiegen.compile(model), [[0.0, 2.0, 3.0], [], [4.0]]
    results = compiled.run_each(items, seed=7)
    assert [outputs["found"].tolist() for outputs in results] == [[[1, 2]], [[]], [[0]]]
    assert results[2]["noise"] == compiled.run(items[2], seed=9)["noise"] != results[0]["noise"][0]
    assert inspected(model, tmp_path)["why_none"] == "the size of an output depends on the data"


def test_inspect_says_why_the_items_run_one_by_one(tmp_path):
    assert "The items run one by one: no float32 layer" in run("sofiegen", "inspect", saved(mlp(), tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    ("flags", "header_only"),
    [
        pytest.param([], False, marks=pytest.mark.ci),
        pytest.param([], True, marks=pytest.mark.all),
        pytest.param([*SANITIZE, "-DTHREAD_SANITIZER"], False, marks=pytest.mark.all),
    ],
    ids=["plain", "header_only", "sanitized"],
)
def test_flat_arrays_give_the_bits_of_a_loop_and_allocate_nothing(flags, header_only, tmp_path):
    files = sofiegen.generate(tagger(), tmp_path, name="tagger", reproducible=True, header_only=header_only)
    sources = [Path(__file__).with_name("ragged_user.cxx"), *filter(None, [files.source])]
    cxx(*STRICT, ONE_ISA, *flags, "-pthread", "-I.", *sources, "-o", "user", cwd=tmp_path)
    assert run("setarch", "-R", "./user", cwd=tmp_path) == "passed\n"


@pytest.mark.all
@pytest.mark.parametrize("name", ["particletransformer_AK4_model", "DeepFlavourV04_12X_training_DeepJet_Run3_122X"])
def test_a_real_tagger(name):
    feeds, expected = references(name)
    for outputs, reference in zip(sofiegen.compile(path_of(name)).run_each(feeds * 2), expected * 2, strict=True):
        assert_close(outputs, reference, TOLERANCE)
