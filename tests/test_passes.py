"""What the passes make of a graph. Other tests check that the values stay right."""

import subprocess
import sys

import pytest

import sofiegen
from sofiegen.ir.primitives import Strategy
from sofiegen.ir.program import Chain
from sofiegen.ops.lower import lower
from sofiegen.passes import optimise
from sofiegen.readers import read
from support.models import Builder, mlp, saved


def program_of(model, packed=True):
    network = read(model)
    return optimise(lower(network, network.outputs, {}, {}), packed=packed)


def kinds(steps):
    return [kinds(step.steps) if isinstance(step, Chain) else type(step.primitive).__name__ for step in steps]


def test_a_dense_network_is_one_chain_with_bias_and_activation_inside_each_layer():
    program = program_of(mlp((6, 9, 9, 3)))
    assert kinds(program.steps) == [["Dense", "Dense", "Dense", "Reduce", "Map", "Reduce", "Map"]]
    assert kinds(program.kept) == ["Pack"] * 3 and all(layer.primitive.bias for layer in program.kept)
    assert not program.memory.slots


@pytest.mark.parametrize(("batch", "strategy"), [(1, Strategy.SINGLE), (64, Strategy.TILES), ("N", Strategy.BOTH)])
def test_weights_are_packed_only_for_the_batch_sizes_that_can_occur(batch, strategy):
    assert {layer.primitive.strategy for layer in program_of(mlp(batch=batch)).kept} == {strategy}


def test_batch_normalization_is_prepared_on_load_and_joins_its_layer():
    b = Builder()
    column = b.Unsqueeze(b.dense(b.input("x", ["N", "P", 4]), 4, 1), [3])
    flat = b.Unsqueeze(b.dense(b.input("y", ["N", 4]), 4, 5), [2])
    program = program_of(
        b.model(b.Gelu(b.Squeeze(b.BatchNormalization(flat, *[b.weight(5)] * 4), [2])), b.Mish(column))
    )
    assert kinds(program.steps) == [["Dense"], ["Dense"]]
    assert kinds(program.on_load).count("Map") == 1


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
    assert len(program_of(model, packed=False).memory.slots) <= 3
    assert len(program_of(model).steps[0].memory.slots) <= 3


def test_a_chain_deeper_than_the_stack(tmp_path):
    b = Builder()
    x = b.input("x", [4])
    for _ in range(sys.getrecursionlimit()):
        x = b.Add(x, b.Tanh(x))
    assert sofiegen.generate(b.model(x), tmp_path).source.read_text().count("rt::tanh") == sys.getrecursionlimit()


def test_a_model_with_fixed_shapes_does_not_wait_for_sympy(tmp_path):
    script = "import sys, sofiegen; sofiegen.generate(*sys.argv[1:]); print('sympy' in sys.modules)"
    command = [sys.executable, "-c", script, saved(mlp(batch=1), tmp_path / "m.onnx"), tmp_path]
    assert subprocess.check_output(command) == b"False\n"
