"""TopK, and the operators whose result has a size that depends on data."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, at_native_levels, check


def with_ties(random, *shape):
    """Zeros have both signs."""
    return (random.integers(-3, 4, shape) * random.choice([-0.5, 0.5], shape)).astype("f")


def test_top_k_of_every_length():
    b = Builder()
    x, k = b.input("x", ["N", "M"]), b.input("k", [1], TensorProto.INT64)
    high, low = b.TopK(x, k, extra_outputs=["highest"]), b.TopK(x, k, largest=0, extra_outputs=["lowest"])
    model = b.model(high, "highest", low, "lowest")
    feeds = []
    for length in (*range(1, 67), 255, 256, 257, 1000):
        rows = np.vstack([with_ties(b.random, 3, length), b.random.normal(size=(1, length)).astype("f")])
        rows[:2, b.random.integers(length, size=3)] = [[math.nan, math.inf, math.nan], [math.inf, -math.inf, math.inf]]
        feeds += [{"x": rows, "k": np.array([count])} for count in {0, 1, length // 2, length}]
    check(model, [*feeds, {"x": np.zeros((0, 3), "f"), "k": np.array([2])}], tolerance=0)
    for compiled in at_native_levels(model):
        for count in (4, -1):
            with pytest.raises(ValueError, match="TopK"):
                compiled.run({"x": np.zeros((1, 3), "f"), "k": np.array([count])})


@pytest.mark.ci
def test_top_k_of_weights_integers_and_inner_axes():
    b = Builder()
    x = b.input("x", ["N", 5, 3])
    events = b.Shape(x, end=1)
    values = [
        b.TopK(x, [2], axis=1, extra_outputs=["inner"]),
        b.TopK(b.Cast(x, to=TensorProto.INT64), events, axis=0, extra_outputs=["whole"]),
        b.TopK(b.weight(2, 9), [3], extra_outputs=["folded"]),
        b.TopK(b.weight(2, 9), events, extra_outputs=["stored"]),
    ]
    model = b.model(*values, "inner", "whole", "folded", "stored")
    check(model, [{"x": with_ties(b.random, n, 5, 3)} for n in (1, 7)], tolerance=0)


@pytest.mark.all
def test_top_k_of_opset_9():
    b = Builder(9)
    model = b.model(b.TopK(b.input("x", ["N", 4]), k=2, axis=0, extra_outputs=["where"]), "where")
    check(model, [{"x": with_ties(b.random, 5, 4)}], tolerance=0)


def test_non_zero_and_compress():
    b = Builder()
    x, keep = b.input("x", ["N", 2, "M"]), b.input("keep", ["K"], TensorProto.BOOL)
    outputs = [b.NonZero(x), b.NonZero([[0, 1], [2, 0]]), b.Compress(x, keep, axis=-1), b.Relu(b.Compress(x, keep))]
    model = b.model(*outputs)
    feeds = [
        {"x": with_ties(b.random, n, 2, m), "keep": b.random.random(k) < 0.6}
        for n, m, k in [(3, 20, 20), (1, 5, 3), (0, 4, 0), (2, 0, 0)]
    ]
    feeds[0]["x"][0, 0, 0] = math.nan
    check(model, [*feeds, {"x": np.zeros((1, 2, 3), "f"), "keep": np.zeros(3, bool)}], tolerance=0)
    with pytest.raises(ValueError, match="Compress"):
        sofiegen.compile(model).run({"x": np.zeros((1, 2, 3), "f"), "keep": np.ones(4, bool)})


@pytest.mark.ci
@pytest.mark.parametrize(
    ("axis", "dtype"), [(None, TensorProto.FLOAT), pytest.param(-1, TensorProto.INT64, marks=pytest.mark.all)]
)
def test_unique(axis, dtype):
    b = Builder()
    x = b.Cast(b.input("x", [2, "N"]), to=dtype)
    outputs = []
    for is_sorted in (0, 1):
        others = [f"{name}{is_sorted}" for name in ("first", "inverse", "counts")]
        outputs += [b.Unique(x, axis=axis, sorted=is_sorted, extra_outputs=others), *others]
    check(b.model(*outputs), [{"x": with_ties(b.random, 2, n)} for n in (1, 4, 50)], tolerance=0)


@pytest.mark.all
def test_unique_of_nan_nothing_and_weights():
    b = Builder()
    found = b.Unique(b.input("x", ["N"]), extra_outputs=["", "", "counts"])
    compiled = sofiegen.compile(b.model(found, "counts", b.Unique([True, False, True], output="flags")))
    for values in (np.float32([math.nan, 2, math.nan, -math.inf]), np.float32([])):
        expected = [*np.unique(values, return_counts=True), np.array([False, True])]
        for ours, theirs in zip(compiled.run({"x": values}).values(), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.ci
def test_non_max_suppression():
    b = Builder()
    boxes, scores = b.input("boxes", ["B", "N", 4]), b.input("scores", ["B", 3, "N"])
    model = b.model(
        b.NonMaxSuppression(boxes, scores, [2**63 - 1], [0.3]),
        b.NonMaxSuppression(boxes, scores, [4], [0.1], [0.5], center_point_box=1),
        b.NonMaxSuppression(boxes, scores),
    )
    feeds = [
        {"boxes": b.random.uniform(-0.2, 1, (batch, n, 4)).astype("f"), "scores": with_ties(b.random, batch, 3, n)}
        for batch, n in [(1, 1), (2, 40), (1, 0)]
    ]
    check(model, feeds, tolerance=0)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda b, x: b.TopK(x, [4], extra_outputs=["i"]), "4 of 3 elements"),
        (lambda b, x: b.TopK(x, [-1], extra_outputs=["i"]), "negative"),
        (lambda b, x: b.TopK(1.0, [1], extra_outputs=["i"]), "does not exist"),
        (lambda b, x: b.Compress(x, [[True]]), "not a vector"),
        (lambda b, x: b.Unique(x, axis=2), "does not exist"),
        (lambda b, x: b.NonMaxSuppression(x, x), "do not go with"),
    ],
)
def test_refusals(node, message):
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(node(b, b.input("x", [2, 3]))))
