"""Reductions, the positions of extremes, and running sums."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, check, random_inputs

NAMES = ["Sum", "Prod", "Max", "Min", "Mean", "SumSquare", "L1", "L2", "LogSum", "LogSumExp"]
INF, NAN = math.inf, math.nan


@pytest.mark.ci
@pytest.mark.parametrize("opset", [pytest.param(11, marks=pytest.mark.all), 18])
def test_random_axes_of_dynamic_sizes(opset):
    b = Builder(opset, seed=opset)
    x = b.input("x", ["N", 3, "M"])
    outputs = []
    for name in NAMES:
        axes = [int(axis) for axis in b.random.choice([0, -2, 2], b.random.integers(1, 4), replace=False)]
        node, keepdims = getattr(b, f"Reduce{name}"), int(b.random.integers(2))
        operand = b.Abs(x) if name == "LogSum" else x
        outputs.append(
            node(operand, axes, keepdims=keepdims) if opset == 18 else node(operand, axes=axes, keepdims=keepdims)
        )
    outputs += [b.ArgMax(x, axis=-1, keepdims=0), b.ArgMin(x, axis=0), b.Hardmax(x, axis=1)]
    outputs += [b.CumSum(x, 0, exclusive=1), b.CumSum(x, -1, reverse=1), b.CumSum(b.weight(3, 2), 0)]
    model = b.model(*outputs)
    check(model, [random_inputs(model, N=n, M=m) for n, m in [(1, 1), (2, 19), (17, 4)]])


@pytest.mark.ci
def test_infinities_nan_and_nothing():
    b = Builder(29)
    x = b.input("x", ["N", "M"])
    rows = np.float32([[-INF, -INF, -INF], [1000, 1001, -INF], [-1000, INF, 3], [1, NAN, NAN], [-1000, -1000, -2000]])
    formulas = {
        b.ReduceLogSumExp(x, [1], keepdims=0): lambda v: np.logaddexp.reduce(v, 1),
        b.LogCumSumExp(x, axis=1): lambda v: np.logaddexp.accumulate(v, 1),
        b.ReduceMax(x, [1], keepdims=0): lambda v: v.max(1, initial=-INF),
        b.CumProd(x, 1): lambda v: v.cumprod(1),
        b.ReduceSumSquare(x, noop_with_empty_axes=1): np.square,
    }
    compiled = sofiegen.compile(b.model(*formulas))
    for values in (rows, rows[:0], rows[:, :0]):
        for name, actual in compiled.run({"x": values}).items():
            with np.errstate(all="ignore"):
                np.testing.assert_allclose(actual, formulas[name](values), 1e-6, err_msg=name, strict=True)


@pytest.mark.ci
def test_positions_of_ties_and_nan():
    b = Builder()
    x = b.input("x", [3, "M"])
    compiled = sofiegen.compile(b.model(b.ArgMax(x, axis=1, keepdims=0), b.ArgMin(x, axis=1, select_last_index=1)))
    first, last = compiled.run({"x": np.float32([[1, 2, 2, 1], [1, NAN, NAN, 0], [-INF] * 4])}).values()
    assert (first.tolist(), last.tolist()) == ([1, 1, 0], [[3], [2], [3]])
    with pytest.raises(ValueError, match="ArgM"):
        compiled.run({"x": np.zeros((3, 0), "f")})


@pytest.mark.all
def test_other_types_keep_their_precision():
    b = Builder(20)
    whole, half = b.input("whole", ["N"], TensorProto.INT32), b.input("half", [3000], TensorProto.FLOAT16)
    flags = b.Greater(whole, np.int32(0))
    expected = {
        b.ReduceMean(whole): [2**30 + 1],
        b.ReduceL2(whole): [round(2**30.5) + 1],
        b.ReduceLogSumExp(whole): [2**30 + 2],
        b.ReduceMin(flags): [True],
        b.ArgMax(whole): [1],
        b.ReduceSum(half): [3000],
        b.Cast(b.CumSum(half, 0), to=TensorProto.FLOAT): np.arange(1, 3001).astype("e").tolist(),
    }
    actual = sofiegen.compile(b.model(*expected)).run({"whole": np.int32([0, 2]) + 2**30, "half": np.ones(3000, "e")})
    assert {name: values.tolist() for name, values in actual.items()} == expected


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda b, x: b.ReduceSum(x, [0, -2]), "one axis twice"),
        (lambda b, x: b.ReduceSum(x, [2]), "does not exist"),
        (lambda b, x: b.ReduceSum(x, b.input("axes", [1], TensorProto.INT64)), "must be known"),
        (lambda b, x: b.ArgMax(x, axis=1), "no element to choose"),
        (lambda b, x: b.CumSum(x, [0, 1]), "must be one value"),
        (lambda b, x: b.CumSum(x, 2, reverse=1), "does not exist"),
    ],
)
def test_refusals(node, message):
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(node(b, b.input("x", [2, 0]))))
