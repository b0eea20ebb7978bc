"""Attention and the other composite operators with dynamic sizes, against ONNX's reference."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import sofiegen
from support.models import Builder, assert_close, random_inputs


def check_with_reference(model, feeds):
    compiled = sofiegen.compile(model)
    for inputs in feeds:
        actual, expected = compiled.run(inputs), ReferenceEvaluator(model).run(None, inputs)
        assert_close(actual, dict(zip(actual, map(np.asarray, expected), strict=True)), 1e-4)
    return compiled


@pytest.mark.ci
def test_masked_attention_with_shared_heads():
    b = Builder(23)
    operands = b.input("q", ["N", "L", 12]), b.input("k", ["N", "S", 6]), b.input("v", ["N", "S", 10])
    mask = b.input("mask", ["N", 1, "L", "S"], TensorProto.BOOL)
    model = b.model(b.Attention(*operands, mask, q_num_heads=4, kv_num_heads=2, output="y"))

    def inputs(batch, queries, keys):
        drawn = random_inputs(model, N=batch, L=queries, S=keys)
        return drawn | {"mask": drawn["mask"] > 0}

    compiled = check_with_reference(model, [inputs(2, 3, 20), inputs(3, 5, 1)])
    for sizes in [(2, 3, 0), (2, 0, 3), (0, 2, 2)]:
        assert_close(compiled.run(inputs(*sizes)), {"y": np.zeros((*sizes[:2], 20), "f")})


@pytest.mark.all
def test_causal_attention_with_a_growing_cache():
    b = Builder(25)
    x, past = b.input("x", ["N", 2, "L", 4]), b.input("past", ["N", 2, "P", 4])
    y = b.Attention(x, x, x, "", past, past, is_causal=1, left_window_size=3, extra_outputs=["keys", "values"])
    model = b.model(y, "keys")
    check_with_reference(model, [random_inputs(model, N=2, L=new, P=old) for new, old in [(5, 0), (1, 6), (3, 2)]])


def test_a_mask_for_one_key_of_many_is_refused():
    b = Builder(24)
    x = b.input("x", [1, 2, 3, 4])
    with pytest.raises(sofiegen.ModelError, match="mask of shape"):
        sofiegen.compile(b.model(b.Attention(x, x, x, b.weight(3, 1))))


def linear_attention(b, x, labels):
    gate = b.Sigmoid(b.MatMul(x, b.weight(8, 2)))
    y = b.LinearAttention(x, x, x, "", b.Neg(gate), gate, q_num_heads=2, kv_num_heads=2, extra_outputs=["state"])
    return [y, "state"]


def rotary_embedding(b, x, labels):
    tables = b.weight(8, 2), b.weight(8, 2)
    return [b.RotaryEmbedding(x, *tables, labels, num_heads=2, interleaved=mode) for mode in (0, 1)]


def causal_conv(b, x, labels):
    channels_first = b.Transpose(x, perm=[0, 2, 1])
    y = b.CausalConvWithState(
        channels_first, b.weight(8, 1, 3), b.weight(8), activation="silu", extra_outputs=["state"]
    )
    return [y, "state"]


def grouped_matmul(b, x, labels):
    return [b.GroupedMatMul(b.Reshape(x, [-1, 8]), b.weight(8, 8, 3), b.Reshape(labels, [-1, 1]), b.weight(8, 3))]


def losses(b, x, labels):
    scores = b.Transpose(x, perm=[0, 2, 1])
    return [
        b.SoftmaxCrossEntropyLoss(scores, labels, b.Abs(b.weight(8)), ignore_index=2),
        b.NegativeLogLikelihoodLoss(scores, labels, reduction="none"),
    ]


@pytest.mark.all
@pytest.mark.parametrize("build", [linear_attention, rotary_embedding, causal_conv, grouped_matmul, losses])
def test_function_bodies_take_dynamic_sizes(build):
    b = Builder(29)
    model = b.model(*build(b, b.input("x", ["N", "L", 8]), b.input("labels", ["N", "L"], TensorProto.INT64)))
    feeds = [
        random_inputs(model, N=batch, L=length) | {"labels": b.random.integers(3, 8, (batch, length))}
        for batch, length in [(2, 5), (1, 1)]
    ]
    check_with_reference(model, feeds)
