"""What the passes make of a graph. Other tests check that the values stay right."""

import sys

import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.ir.program import Blocks, Chain
from support.models import Builder, mlp, program_of
from support.networks import chains_everywhere


def kinds(steps):
    steps = [each for step in steps for each in (step.steps if isinstance(step, Blocks) else [step])]
    return [kinds(step.steps) if isinstance(step, Chain) else type(step.primitive).__name__ for step in steps]


def test_a_dense_network_is_one_chain_with_bias_and_activation_inside_each_layer():
    program = program_of(mlp((6, 9, 9, 3)))
    assert kinds(program.steps) == [["Dense", "Dense", "Dense", "Reduce", "Map", "Reduce", "Map"]]
    assert kinds(program.kept) == ["Pack"] * 3 and all(layer.primitive.bias for layer in program.kept)
    assert not program.memory.slots


@pytest.mark.parametrize(("batch", "chains"), [(1, 0), (4, 0), (64, 1), ("N", 1)])
def test_a_layer_is_the_same_in_a_chain_and_outside(batch, chains):
    b = Builder()
    x = b.input("x", [batch, 6])
    program = program_of(b.model(b.Tanh(b.Add(x, b.dense(b.Sigmoid(b.dense(x, 6, 40)), 40, 6)))))
    assert kinds(program.steps) == ([["Dense", "Dense"]] if chains else ["Dense", "Dense"])
    assert kinds(program.kept) == ["Pack", "Pack"]


def test_chains_form_over_particles_and_over_events_and_in_a_loop():
    program = program_of(chains_everywhere())
    assert [list(map(str, chain.events)) for chain in program.chains] == [["N", "P"], ["N"], ["N"]]
    assert [kinds(chain.steps).count("Dense") for chain in program.chains] == [3, 2, 2]


def test_an_image_stays_out_of_the_chain_that_follows_a_convolution():
    b = Builder()
    image = b.Tanh(b.Conv(b.input("x", ["N", 3, 22, 22]), b.weight(4, 3, 3, 3)))
    model = b.model(b.dense(b.Relu(b.dense(b.dense(b.Flatten(image), 1600, 20), 20, 9)), 9, 3))
    assert kinds(program_of(model).steps)[-2:] == ["Dense", ["Dense", "Dense"]]


def test_a_softmax_joins_only_a_chain_whose_time_it_matters_to():
    assert kinds(program_of(mlp((300, 200, 3))).steps) == [["Dense", "Dense"], "Reduce", "Map", "Reduce", "Map"]


def test_wide_layers_over_particles_form_no_chain():
    b = Builder()
    x = b.input("x", ["N", "P", 64])
    model = b.model(b.MatMul(b.Gelu(b.MatMul(x, b.weight(64, 128))), b.weight(128, 64)))
    assert kinds(program_of(model).steps) == ["Dense", "Dense"]


def test_a_chain_ends_before_a_step_that_shares_one_of_its_events():
    b = Builder()
    hidden = b.Relu(b.dense(b.Relu(b.dense(b.input("x", [64, 20]), 20, 20)), 20, 5))
    model = b.model(b.Sub(hidden, b.Slice(hidden, [3], [4], [0])))
    assert kinds(program_of(model).steps) == [["Dense", "Dense"], "Map"]


def test_batch_normalization_is_prepared_on_load_and_joins_its_layer():
    b = Builder()
    flat = b.Unsqueeze(b.dense(b.input("y", ["N", 4]), 4, 5), [2])
    program = program_of(b.model(b.Gelu(b.Squeeze(b.BatchNormalization(flat, *[b.weight(5)] * 4), [2]))))
    assert kinds(program.steps) == [["Dense"]]
    assert kinds(program.on_load).count("Map") == 1


def test_convolutions_keep_their_channels_last():
    b = Builder()
    x = b.Transpose(b.input("x", ["N", 9, 9, 4]), perm=[0, 3, 1, 2])
    y = b.Relu(b.BatchNormalization(b.Conv(x, b.weight(4, 4, 3, 3), pads=[1] * 4), *[b.weight(4)] * 4))
    y = b.Conv(b.Tanh(b.Add(x, y)), b.weight(5, 4, 1, 1), b.weight(5))
    model = b.model(b.Flatten(b.Transpose(y, perm=[0, 2, 3, 1])))
    assert kinds(program_of(model).steps) == ["PackedConvolution", "Map", "Dense"]


@pytest.mark.parametrize(("combine", "rows"), [("Concat", {"V"}), ("Sub", {"E"})])
def test_a_layer_on_edges_is_taken_on_the_nodes_unless_that_would_lose_digits(combine, rows):
    b = Builder()
    x, ends = b.input("x", ["V", 16]), b.input("ends", [2, "E"], TensorProto.INT64)
    pair = [b.Gather(x, b.Gather(ends, end)) for end in (0, 1)]
    edges, width = (b.Concat(*pair, axis=1), 32) if combine == "Concat" else (b.Sub(*pair), 16)
    tensors = program_of(b.model(b.dense(edges, width, 7)), target="blas").steps
    assert {str(x.shape[0]) for x in tensors if type(x.primitive).__name__ == "MatMul"} == rows


def test_shape_arithmetic_costs_nothing():
    b = Builder()
    x = b.input("x", ["N", "P", 6])
    pairs = b.Div(b.Mul(b.Gather(b.Shape(x), [1]), [6]), [2])
    assert kinds(program_of(b.model(b.Reshape(b.Relu(x), b.Concat([-1], pairs, [2], axis=0)))).steps) == ["Map"]


def test_a_repeated_step_is_compiled_once(tmp_path):
    b = Builder()
    x = b.input("x", ["N", 8])
    for _ in range(3):
        x = b.Softmax(x)
    assert sofiegen.generate(b.model(x), tmp_path).source.read_text().count("rt::exp") == 1


def test_views_cost_nothing():
    b = Builder()
    x = b.Transpose(b.Transpose(b.input("x", ["N", 2, 3]), perm=[2, 0, 1]), perm=[1, 2, 0])
    assert kinds(program_of(b.model(b.Reshape(b.Relu(b.Flatten(x)), [-1]))).steps) == ["Map"]


def test_nothing_is_computed_twice():
    b = Builder()
    x, small = b.input("x", ["N", 8]), b.input("small", ["N", 1])
    assert kinds(program_of(b.model(b.Mul(x, b.Exp(small)))).steps) == ["Map", "Map"]
    assert kinds(program_of(b.model(b.Mul(x, b.Exp(x)))).steps) == ["Map"]


def test_memory_is_reused_however_deep_the_network():
    model = mlp([8, 30, 20] * 10)
    assert len(program_of(model, target="blas").memory.slots) <= 3
    assert len(program_of(model).steps[0].memory.slots) <= 3


def test_a_chain_deeper_than_the_stack(tmp_path):
    b = Builder()
    x = b.input("x", [4])
    for _ in range(sys.getrecursionlimit()):
        x = b.Add(x, b.Tanh(x))
    assert sofiegen.generate(b.model(x), tmp_path).source.read_text().count("// Tanh") == sys.getrecursionlimit()
