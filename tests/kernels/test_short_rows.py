"""The kernels that take several short rows together, against a float64 evaluation."""

import numpy as np
import pytest

import sofiegen
from support.exceptions import run_with_exceptions
from support.models import Builder, assert_close, at_native_levels

WIDTHS = (5, 8, 19)


def short_rows():
    """Each width is a slice of one input, so its rows do not lie end to end."""
    b = Builder()
    x, outputs = b.input("x", ["N", "P", 23]), []
    for width in WIDTHS:
        rows = b.Slice(x, [2], [2 + width], [2])
        outputs += [b.Softmax(rows), b.LayerNormalization(rows, np.ones(width, "f"))]
    outputs.append(b.Exp(b.Slice(x, [0], [0], [2])))
    return b.model(*outputs, b.ReduceMin(b.Slice(x, [1], [99], [1]), [2]), b.Sigmoid(b.Slice(x, [0], [3], [2])))


def expected(x):
    x, outputs = x.astype(float), []
    for width in WIDTHS:
        rows = x[..., 2 : 2 + width]
        exponentials = np.exp(rows - rows.max(-1, keepdims=True))
        outputs.append(exponentials / exponentials.sum(-1, keepdims=True))
        outputs.append((rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5))
    outputs.append(x[..., :0])
    return [y.astype("f") for y in (*outputs, x[:, 1:].min(-1, keepdims=True), 1 / (1 + np.exp(-x[..., :3])))]


def inputs(*shape):
    return np.random.default_rng(shape).normal(size=(*shape, 23)).astype("f")


def test_they_are_used(tmp_path):
    source = sofiegen.generate(short_rows(), tmp_path).source.read_text()
    assert source.count("rt::map_short_rows") == 3 and "rt::reduce_row<" not in source


@pytest.mark.ci
def test_any_number_of_rows_and_values_that_are_not_finite():
    for compiled in at_native_levels(short_rows()):
        for shape in ((0, 3), (1, 1), (1, 2), (3, 5), (2, 17), (4, 16), (5, 27)):
            outputs, raised = run_with_exceptions(compiled, {"x": inputs(*shape)})
            assert_close(outputs, dict(zip(outputs, expected(inputs(*shape)), strict=True)))
            assert not raised
        x = inputs(2, 19)
        x[0, 3, 4], x[1, 18, 6], x[1, 0, 2], x[0, 16, 20] = np.nan, np.nan, -np.inf, np.inf
        outputs = compiled.run({"x": x})
        with np.errstate(invalid="ignore"):
            assert_close(outputs, dict(zip(outputs, expected(x), strict=True)))


@pytest.mark.all
def test_reproducible_gives_the_same_bits_at_every_level_and_batch_size():
    x, results = inputs(6, 7), set()
    for compiled in at_native_levels(short_rows(), reproducible=True):
        for calls in (1, 6):
            outputs = [compiled.run({"x": events}) for events in np.split(x, calls)]
            whole = {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}
            assert_close(whole, dict(zip(whole, expected(x), strict=True)))
            results.add(b"".join(y.tobytes() for y in whole.values()))
    assert len(results) == 1
