"""Dense layers, maps and reductions in float64 on vectors."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.models import NATIVE_LEVELS, Builder, assert_close, check
from support.programs import Program


def in_numpy(model, inputs):
    with np.errstate(all="ignore"):
        outputs = ReferenceEvaluator(model).run(None, inputs)
    return {declared.name: values for declared, values in zip(model.graph.output, outputs, strict=True)}


def source_of(model):
    return translate(model, Options(), "model.hxx", "").source


def network(activation="Tanh"):
    b = Builder()
    x = b.input("x", ["N", 9], TensorProto.DOUBLE)

    def weight(*shape):
        return b.random.normal(0, shape[0] ** -0.5, shape)

    hidden = getattr(b, activation)(b.MatMul(b.Relu(b.Gemm(x, weight(59, 9), weight(59), transB=1)), weight(59, 13)))
    residual = b.Div(b.Add(b.MatMul(hidden, weight(13, 9)), x), weight(9))
    return b.model(residual, b.MatMul(residual, weight(9)), b.MatMul(weight(3, 9), b.Transpose(residual)))


def network_feeds():
    return [{"x": np.random.default_rng(n).normal(size=(n, 9))} for n in (1, 2, 5, 107)]


@pytest.mark.ci
def test_a_network_keeps_every_digit():
    assert source_of(network()).count("rt::double_dense<") == 5
    check(network(), [*network_feeds(), {"x": np.zeros((0, 9))}], 1e-12, in_numpy)


@pytest.mark.ci
def test_maps_and_reductions_give_numpy_s_values():
    b = Builder()
    x, y = (b.input(name, ["N", "K"], TensorProto.DOUBLE) for name in "xy")
    chosen = b.Where(b.And(b.LessOrEqual(x, y), b.Not(b.Equal(x, y))), b.Neg(x), b.Sqrt(b.Abs(y)))
    outputs = [chosen, b.Min(b.Max(x, y), np.array(0.1)), b.Div(b.Sub(b.Mul(x, y), x), y), b.ReduceMax(x, [0])]
    model = b.model(*outputs)
    assert source_of(model).count("rt::WithDoubles") == len(outputs)
    feeds = [{name: b.random.normal(size=(3, k)) for name in "xy"} for k in (1, 3, 8, 21)]
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -1e300, 1e-310, 2.0])
    feeds.append(dict(zip("xy", np.meshgrid(special, special), strict=True)))
    check(model, feeds, 0, in_numpy)


@pytest.mark.ci
def test_what_vectors_would_get_wrong():
    b = Builder()
    x, y = (b.input(name, ["K"], TensorProto.DOUBLE) for name in "xy")
    choices = [b.Equal(b.Less(x, y), b.Less(y, x)), b.Where(b.Less(x, b.Neg(y)), b.Equal(x, y), b.Less(b.Abs(y), x))]
    model = b.model(*(b.Where(choice, x, y) for choice in choices), b.ReduceProd(x))
    inputs = {"x": np.tile([2.0**400, 2.0**-400], 150), "y": np.tile([2.0**400, 3, -1], 100)}
    check(model, [inputs], 0, in_numpy, quiet=True)


@pytest.mark.all
def test_reproducible_bits_across_compilers_and_architectures(tmp_path):
    model, feeds, results = network("Abs"), network_feeds(), []  # The C library's tanh may differ between them.
    feeds.append({"x": feeds[-1]["x"][:1]})
    for compiler in ("g++", "clang++", "aarch64-linux-gnu-g++"):
        program = Program(model, feeds, tmp_path / compiler, compiler, ["-O2", "-static"], reproducible=True)
        if compiler.startswith("aarch64"):
            results.append(program.run("baseline", ["qemu-aarch64"]))
        else:
            results += [program.run(level) for level in NATIVE_LEVELS]
    assert len({b"".join(array.tobytes() for call in calls for array in call.values()) for calls in results}) == 1
    *_, batch, single = (next(iter(outputs.values())) for outputs in results[0])
    assert batch[:1].tobytes() == single.tobytes()
    for inputs, outputs in zip(feeds, results[0], strict=True):
        assert_close(outputs, in_numpy(model, inputs), 1e-12)
