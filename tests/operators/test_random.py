"""Random operators, judged by their distributions."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.models import Builder

EVENTS = 20000
CHANCES = np.array([0.0, 0.1, 0.6, 0.3], "f")


def assert_uniform(values):
    """Kolmogorov's test, which a true sample fails once in a million."""
    ordered = np.sort(values.astype("d"), None)
    assert np.abs(ordered - np.linspace(0, 1, ordered.size)).max() < 2.7 / math.sqrt(ordered.size)


def assert_normal(values):
    assert_uniform(np.vectorize(math.erf)(values / math.sqrt(2)) / 2 + 0.5)


def assert_independent(columns):
    correlations = np.corrcoef(columns.T) - np.eye(columns.shape[1])
    assert np.abs(correlations).max() < 5 / math.sqrt(len(columns))


@pytest.fixture(scope="module")
def draw():
    b = Builder()
    x = b.input("x", ["N", 4])
    outputs = [
        b.RandomUniformLike(x, output="first", seed=1.0),
        b.RandomUniformLike(x, output="second", seed=1.0, low=-2.0, high=6.0),
        b.RandomNormalLike(x, output="normal", mean=3.0, scale=2.0),
        b.Bernoulli(x, output="bernoulli", dtype=TensorProto.BOOL),
        b.Multinomial(b.Log(x), output="multinomial", sample_size=2),
        b.Dropout(x, 0.25, True, output="dropout", extra_outputs=["mask"]),
        "mask",
    ]
    compiled = sofiegen.compile(b.model(*outputs))
    return lambda seed, events=EVENTS, row=CHANCES: compiled.run({"x": np.tile(row, (events, 1))}, seed=seed)


def test_distributions(draw):
    drawn = draw(0)
    assert_uniform(drawn["first"])
    assert_uniform((drawn["second"] + 2) / 8)
    assert_normal((drawn["normal"] - 3) / 2)
    for counts in drawn["bernoulli"].sum(0), np.bincount(drawn["multinomial"].ravel()) / 2:
        assert counts[0] == 0
        np.testing.assert_allclose(counts / EVENTS, CHANCES, atol=0.015)
    assert drawn["mask"].mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(drawn["dropout"], drawn["mask"] * CHANCES / 0.75, 1e-6)


def test_seeds_nodes_and_elements_are_independent(draw):
    assert_independent(
        np.hstack([draw(seed)[name] for seed in (0, 1, 2**63) for name in ("first", "second", "normal", "multinomial")])
    )
    assert not np.array_equal(draw(None)["first"], draw(None)["first"])


def test_a_seed_gives_an_event_the_same_values_in_any_batch(draw):
    many = draw(7, 50)
    for events in (0, 1, 19):
        for name, values in draw(7, events).items():
            np.testing.assert_allclose(values.astype("d"), many[name][:events], 1e-6, 1e-6)


@pytest.mark.parametrize("row", [[0, 0, 0, 0], [0.5, np.nan, 0.5, 0]])
def test_multinomial_throws_without_a_distribution(draw, row):
    with pytest.raises(ValueError, match="Multinomial"):
        draw(0, 1, np.array(row, "f"))


@pytest.mark.all
def test_types_loops_and_dynamic_inner_axes():
    inner = helper.make_node("RandomUniform", [], ["drawn"], shape=[EVENTS])
    step, drawn = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("step", "drawn"))
    b = Builder()
    outputs = [
        b.Scan(np.zeros(4, "f"), body=helper.make_graph([inner], "body", [step], [drawn]), num_scan_inputs=1),
        b.RandomUniform(shape=[EVENTS], dtype=TensorProto.FLOAT16),
        b.RandomNormal(shape=[EVENTS], dtype=TensorProto.DOUBLE),
        b.RandomUniformLike(b.input("x", ["N", "L", 2])),
        b.Dropout("x", 0.5, b.input("training", [], TensorProto.BOOL)),
    ]
    compiled = sofiegen.compile(b.model(*outputs))
    steps, half, double, large, dropped = compiled.run(
        {"x": np.ones((99, 50, 2), "f"), "training": True}, seed=3
    ).values()
    *_, small, kept = compiled.run({"x": np.ones((2, 3, 2), "f"), "training": False}, seed=3).values()
    assert_independent(steps.T)
    assert_uniform(half)
    assert (half.dtype, double.dtype, half.max() < 1) == (np.float16, np.float64, True)
    assert_normal(double)
    assert_uniform(large)
    np.testing.assert_array_equal(small, large[:2, :3])
    assert (set(dropped.flat), set(kept.flat)) == ({0, 2}, {1})


@pytest.mark.parametrize(("opset", "inputs"), [(7, []), (10, []), (13, [0.5]), (22, [0.5, False])])
def test_dropout_in_inference_takes_no_seed(opset, inputs):
    b = Builder(opset)
    model = b.model(b.Dropout(b.input("x", ["N", 2]), *inputs, extra_outputs=["mask"]), "mask")
    graph = translate(model, Options(), "model.hxx", "").interface.graph
    assert graph.seed is None
    assert graph.outputs["mask"].dtype == (np.float32 if opset < 10 else np.bool_)


def test_refusals():
    b = Builder(6)
    x = b.input("x", [2, 2], TensorProto.FLOAT)
    for output, message in [
        (b.Dropout(x), "training mode"),
        (b.RandomNormal(shape=[-1]), "negative size"),
        (b.RandomUniformLike(x, dtype=TensorProto.INT32), "type of floats"),
    ]:
        with pytest.raises(sofiegen.ModelError, match=message):
            sofiegen.compile(b.model(output))
