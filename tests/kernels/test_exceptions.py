"""On ordinary input a call raises no floating-point exception that the model's own arithmetic would not.

`check` and `Program` hold every other test's model to this too. Here are the models that tempt spare lanes most.
"""

from itertools import pairwise

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.exceptions import run_with_exceptions
from support.models import Builder, assert_close, check, onnx_runtime
from support.programs import Program, run_at_every_level


def undefined_at_zero(b, x, width):
    """Of a positive x."""
    positive = b.random.uniform(0.5, 1, width).astype("f")
    ratio = b.Div(b.Log(b.Add(x, 1.0)), b.Mul(x, positive))
    return b.Add(b.Add(ratio, b.Reciprocal(b.Sqrt(x))), b.Pow(x, b.Neg(positive)))


def positive_layer(b, x, inputs, outputs):
    return b.Sigmoid(b.MatMul(x, b.weight(inputs, outputs))), b.MatMul(x, b.Abs(b.weight(inputs, outputs)))


def tempting_network(leading, widths):
    b = Builder()
    x, outputs = b.input("x", [*leading, 27]), []
    for inputs, width in pairwise((27, *widths)):
        gate, sums = positive_layer(b, undefined_at_zero(b, x, inputs), inputs, width)
        x = b.Div(b.Add(gate, 1.0), b.Log(b.Add(sums, 1.0)))
        outputs.append(x)
    return b.model(*outputs)


def positive_feeds(shapes):
    random = np.random.default_rng(0)
    return [{"x": random.uniform(0.5, 2, shape).astype("f")} for shape in shapes]


def guarded_and_saturated():
    b = Builder()
    x = b.input("x", ["N", 5])
    is_zero, wide = b.Equal(x, 0.0), b.Mul(x, 1e30)
    hidden = b.Where(b.Greater(x, 0.0), x, -np.inf)
    picked = b.Gather(b.Add(b.Abs(x), 1.0), b.Cast(b.Greater(b.Gather(x, 0), 0.0), to=TensorProto.INT64), axis=1)
    outputs = [b.Reciprocal(b.Where(is_zero, 1.0, x)), b.Reciprocal(picked), b.LpNormalization(x), b.Exp(hidden)]
    outputs += [
        getattr(b, name)(wide) for name in ("Elu", "Selu", "Celu", "Tanh", "Sigmoid", "Softplus", "Erf", "Atan")
    ]
    outputs += [b.Softmax(wide), b.Log(b.Add(b.Abs(b.Mul(wide, 1e6)), 1.0)), b.Elu(b.Mul(x, 20.0))]
    outputs.append(b.ReduceProd(b.Add(b.Mul(b.Abs(x), 0.0), [1.0, 1e30, 1.0, 1.0, 1.0]), [1]))
    x = np.array([[0, 1, -2, 2.5, 0], [0, 0, 0, 0, 0], [3, -1, 0.5, 1, 2]], "f")
    return b.model(*outputs), [{"x": x[:n]} for n in (1, 3)]


CASES = {
    "chain": lambda: (tempting_network(["N"], (17, 3, 1)), positive_feeds((n, 27) for n in range(1, 71))),
    "rows": lambda: (tempting_network(["N", "T"], (47, 29, 1)), positive_feeds((1, n, 27) for n in range(1, 20))),
    "guarded": guarded_and_saturated,
}


@pytest.mark.parametrize("name", CASES)
def test_nothing_is_raised(name):
    check(*CASES[name](), tolerance=1e-4, quiet=True)


@pytest.mark.parametrize(
    "compiler", [pytest.param("clang++", marks=pytest.mark.ci), pytest.param("g++", marks=pytest.mark.all)]
)
def test_with_traps_at_every_level(compiler, tmp_path):
    cases = {name: make() for name, make in CASES.items()}
    programs = {name: Program(*case, tmp_path / name, compiler, ["-O2", "-static"]) for name, case in cases.items()}
    for name, level, results in run_at_every_level(programs, tmp_path):
        model, feeds = cases[name]
        for inputs, outputs in zip(feeds, results, strict=True):
            assert_close(outputs, onnx_runtime(model, inputs), 1e-4, f"of {name} at {level}")


def test_the_models_own_exceptions_are_raised():
    b = Builder()
    compiled = sofiegen.compile(b.model(b.Div(b.input("a", [1]), b.input("b", [1]))))
    for a, divisor, expected in [
        (0, 0, ["invalid"]),
        (1, 0, ["divide-by-zero"]),
        (1e30, 1e-30, ["overflow"]),
        (1, 2, []),
    ]:
        assert run_with_exceptions(compiled, {"a": np.float32([a]), "b": np.float32([divisor])})[1] == expected
