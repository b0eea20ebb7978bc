"""What a graph computes twice is computed once, and nothing else is merged."""

import math
import struct

import numpy as np
import pytest
from onnx import TensorProto

from sofiegen.ir.dtypes import FLOAT32
from sofiegen.ir.expression import Apply, Function, Literal, parts
from sofiegen.ir.forms import Forms
from sofiegen.ir.primitives import Call, MatMul, Reduce
from sofiegen.ir.tensor import Map, Tensor
from sofiegen.ir.user_code import Formula, UserFunction
from sofiegen.lowering.lower import lower
from sofiegen.passes import TargetPasses, optimise
from sofiegen.passes.merge_repeats import merge_repeats
from sofiegen.readers import read
from support.models import QUICK_CXX, Builder, check


def graph_of(model):
    network = read(model)
    return lower(network, network.outputs, {}, {})


def steps_of(model):
    return optimise(graph_of(model), TargetPasses()).steps


def kinds(steps):
    return [type(step.primitive) for step in steps]


def test_a_repeated_layer_runs_once_under_the_names_of_both_nodes():
    b = Builder()
    x, w = b.input("x", ["N", 5]), b.weight(5, 7)
    first, second = b.MatMul(x, w, output="first"), b.MatMul(x, w, output="second")
    (step,) = steps_of(b.model(b.Mul(first, b.Sigmoid(second), output="y")))
    assert isinstance(step.primitive, MatMul)
    assert {"MatMul node for 'first'", "MatMul node for 'second'", "Mul node for 'y'"} <= set(step.nodes)


def test_a_cheap_map_stays_inside_each_of_its_users():
    b = Builder()
    x = b.input("x", ["N", 5])
    steps = steps_of(b.model(b.ReduceMax(b.Abs(x), [1]), b.ReduceMin(b.Abs(x), [1])))
    assert kinds(steps) == [Reduce, Reduce]


def test_equal_parts_of_an_expression_become_one():
    b = Builder()
    x = b.input("x", ["N", 5])
    (step,) = steps_of(b.model(b.Add(b.Exp(x), b.Sin(b.Exp(x)))))
    functions = [part.function for part in parts(step.primitive.body) if isinstance(part, Apply)]
    assert functions == [Function.EXP, Function.SIN, Function.ADD]


def test_inputs_and_weights_stay_apart_whatever_their_values():
    b = Builder()
    x, y = b.input("x", [3, 5]), b.input("y", [3, 5])
    w, same = (b.constant(np.ones((5, 7), "f")) for _ in range(2))
    assert kinds(steps_of(b.model(b.MatMul(x, w), b.MatMul(x, same), b.MatMul(y, w)))) == [MatMul] * 3


def test_random_operators_draw_their_own_values():
    b = Builder()
    x = b.input("x", ["N", 5])
    first, second = merge_repeats(graph_of(b.model(b.RandomUniformLike(x), b.RandomUniformLike(x)))).outputs.values()
    assert first is not second


def test_numbers_are_alike_only_if_their_bits_are():
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8_0000_0000_0001))[0]
    values = [0.0, -0.0, math.nan, -math.nan, other_nan, 1.0, 1]
    forms = Forms()
    numbers = [forms.number(Literal(value)) for value in values]
    assert len(set(numbers)) == len(values)
    assert [forms.number(Literal(value * 1)) for value in values] == numbers


@pytest.mark.parametrize("is_formula", [True, False])
def test_a_users_code_runs_as_often_as_the_model_says(is_formula):
    b = Builder()
    graph = graph_of(b.model(b.Identity(b.input("x", [5]))))
    x = graph.inputs["x"]
    for name in "ab":
        formula = Map(Apply(Formula("Noise", "noise.hxx", "noise(x)", FLOAT32, ("x",), ()), (x.at(),)))
        call = Call(UserFunction("noise", "noise.hxx", (), (FLOAT32,)), (), (x.at(),))
        graph.outputs[name] = Tensor(x.shape, FLOAT32, formula if is_formula else call)
    outputs = merge_repeats(graph).outputs
    assert outputs["a"] is not outputs["b"]


def test_merged_outputs_and_gathers_give_the_right_values(monkeypatch):
    monkeypatch.setenv("CXX", QUICK_CXX)
    b = Builder()
    x, at, w = b.input("x", ["N", 5]), b.input("at", ["E"], TensorProto.INT64), b.weight(5, 7)
    outputs = [b.Tanh(b.MatMul(b.Gather(x, at), w)) for _ in range(2)]
    model = b.model(*outputs, b.Add(*outputs))
    assert kinds(steps_of(model)).count(MatMul) == 1
    check(model, [{"x": b.random.normal(size=(3, 5)).astype("f"), "at": np.array([2, 0, -1, 1])}])
