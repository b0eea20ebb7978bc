"""Steps that are taken a block of rows at a time, over the numbers of rows at which their loops change."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import sofiegen
from sofiegen.ir.program import Blocks, Chain, members_of
from sofiegen.ir.size import value_of
from support.models import Builder, assert_close, at_native_levels, check, onnx_runtime, program_of, random_inputs

WIDTH = 48


def blocks_of(model):
    return [step for step in program_of(model).steps if isinstance(step, Blocks)]


def kinds(step):
    return [type(tensor.primitive).__name__ for tensor in members_of(step)]


def perceptron(b, x, inputs, outputs):
    hidden = b.LayerNormalization(b.dense(x, inputs, WIDTH), b.weight(WIDTH), b.weight(WIDTH))
    return b.dense(b.Relu(hidden), WIDTH, outputs)


def graph_network(edges="E"):
    """Its messages also depend on their own position, and on a flag and an index that are computed for each edge."""
    b = Builder()
    x, ends = b.input("x", ["V", WIDTH]), b.input("ends", [2, edges], TensorProto.INT64)
    start, end = (b.Gather(ends, side) for side in (0, 1))
    pair = [b.Gather(x, side) for side in (start, end)]
    e = perceptron(b, b.Concat(*pair, axis=1), 2 * WIDTH, WIDTH)
    position = b.Unsqueeze(b.Cast(b.Range(0, b.Squeeze(b.Shape(start)), 1), to=TensorProto.FLOAT), [1])
    is_forward = b.Unsqueeze(b.Less(start, end), [1])
    e = b.Add(e, perceptron(b, b.Concat(*pair, e, axis=1), 3 * WIDTH, WIDTH))
    e = b.Where(is_forward, e, b.Mul(e, b.Div(position, 100.0)), output="messages")
    sums = b.ScatterND(x, b.Unsqueeze(end, [1]), e, reduction="add", output="sums")
    again = b.Sub(b.Gather(sums, start), e)
    return b.model(e, sums, b.Sigmoid(perceptron(b, again, WIDTH, 1), output="scores"))


def graph(nodes, edges):
    random = np.random.default_rng(edges)
    return {"x": random.normal(size=(nodes, WIDTH)).astype("f"), "ends": random.integers(-nodes, nodes, (2, edges))}


def test_edges_go_from_the_gather_to_the_scatter_in_one_run():
    first, second = (step for step in blocks_of(graph_network()) if str(step.rows) == "E")
    assert kinds(first).count("Dense") == 3 and kinds(first).count("Scatter") == 1
    assert {"messages", "sums"} <= {tensor.name for tensor in first.delivered}
    assert sum(first.width(x) == WIDTH for x in first.delivered if x.name != "sums") == 1
    assert value_of(first.most, {first.rows: 10**6}) == 96
    assert "Scatter" not in kinds(second), "what reads the sums must wait for all of them"


def test_a_graph_network_over_any_number_of_edges():
    model = graph_network()
    feeds = [graph(7, edges) for edges in (1, 95, 96, 97, 307)]
    for compiled in at_native_levels(model):
        for inputs in feeds:
            outputs = compiled.run(inputs)
            assert_close(outputs, onnx_runtime(model, inputs), 1e-4)
            in_order = inputs["x"].copy()
            np.add.at(in_order, inputs["ends"][1], outputs["messages"])
            np.testing.assert_array_equal(outputs["sums"], in_order)
        without_edges = graph(7, 0)
        np.testing.assert_array_equal(compiled.run(without_edges)["sums"], without_edges["x"])
        wrong = graph(7, 200)
        wrong["ends"][1, 199] = 7
        with pytest.raises(ValueError, match="index 7 is outside"):
            compiled.run(wrong)


@pytest.mark.all
def test_a_fixed_number_of_edges_and_the_same_bits_everywhere():
    assert not any(step.rows == 100 for step in blocks_of(graph_network(100)))
    model, inputs = graph_network(401), graph(5, 401)
    assert any(step.rows == 401 for step in blocks_of(model))
    results = [compiled.run(inputs) for compiled in at_native_levels(model, reproducible=True)]
    assert_close(results[0], onnx_runtime(model, inputs), 1e-4)
    assert len({b"".join(y.tobytes() for y in outputs.values()) for outputs in results}) == 1


def pairs_of_tracks():
    b = Builder()
    x = b.input("x", ["N", "P", 20])
    pairs = b.Tanh(b.dense(b.Sub(b.Unsqueeze(x, [1]), b.Unsqueeze(x, [2])), 20, 18))
    narrow = b.dense(b.Relu(b.dense(b.Softmax(pairs), 18, 19)), 19, 3)
    return b.model(b.ReduceMax(narrow, [2]))


@pytest.mark.ci
def test_events_whose_size_is_dynamic_with_a_chain_inside():
    model = pairs_of_tracks()
    (blocks,) = blocks_of(model)
    assert any(isinstance(step, Chain) for step in blocks.steps)
    check(model, [random_inputs(model, N=n, P=p) for n, p in ((1, 1), (3, 61), (37, 15), (4000, 1))])
    assert sofiegen.compile(model).run(random_inputs(model, N=0, P=4)).popitem()[1].shape == (0, 4, 1, 3)


def softmax_in_a_loop():
    """The number of rows depends on the data, and so does the size of an output."""
    b = Builder()
    x = b.input("x", ["N", 200])
    kept = b.Softmax(b.Compress(x, b.Greater(b.Gather(x, 0, axis=1), -1.0), axis=0), output="kept")
    outside = len(b.nodes)
    following = b.Softmax(b.Mul("state", "rate"))
    state, rate, result = (
        helper.make_tensor_value_info(y, TensorProto.FLOAT, None) for y in ("state", "rate", following)
    )
    body, b.nodes = helper.make_graph(b.nodes[outside:], "body", [state, rate], [result]), b.nodes[:outside]
    return b.model(kept, b.Scan(kept, np.array([300, -200, 100], "f"), body=body, num_scan_inputs=1))


@pytest.mark.ci
def test_blocks_of_a_measured_size_and_in_a_loop():
    model = softmax_in_a_loop()
    program = program_of(model)
    assert any(isinstance(step, Blocks) for step in program.steps)
    assert any(isinstance(step, Blocks) for step in program.steps[-1].body.steps)
    check(model, [random_inputs(model, N=n) for n in (3, 20, 101)], 1e-4)


def test_a_run_ends_before_a_step_that_reads_other_rows_and_before_large_weights():
    b = Builder()
    x = b.input("x", ["N", "P", 64])
    hidden = b.dense(b.Tanh(b.dense(x, 64, 64)), 64, 64)
    mixed = b.Add(hidden, b.Slice(hidden, [-1], [-(2**62)], [0], [-1]))
    model = b.model(b.dense(b.Tanh(b.dense(b.Tanh(b.dense(mixed, 64, 64)), 64, 1024)), 1024, 128))
    assert [kinds(step) for step in blocks_of(model)] == [["Dense", "Dense"], ["Map", "Dense"]]
