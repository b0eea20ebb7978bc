"""Networks that several test files use."""

from itertools import pairwise

import numpy as np
from onnx import TensorProto, helper

from support.models import Builder

BATCHES = [*range(1, 10), 15, 16, 17, 19, 20, 24, 25, 31, 32, 33, 36, 48, 49, 70]


def awkward_widths():
    """Widths around the vector sizes and the register count, in a chain with maps, reductions and a skip."""
    b = Builder()
    x = first = b.input("x", ["N", 7])
    for inputs, outputs in pairwise([7, 1, 3, 33, 210, 20, 13, 16]):
        x = b.Tanh(b.dense(x, inputs, outputs)) if outputs == 3 else b.LeakyRelu(b.dense(x, inputs, outputs))
    joined = b.Concat(b.Add(x, b.dense(x, 16, 16)), b.Mul(first, b.weight(7)), axis=1)
    return b.model(b.Softmax(joined), x)


def chains_everywhere():
    """Narrow layers over particles, a head over events that starts from a slice, and layers in a loop's body."""
    b = Builder()
    x = b.input("x", ["N", "P", 30])
    particles = b.dense(b.Tanh(b.dense(b.Relu(b.dense(x, 30, 19)), 19, 21)), 21, 3)
    wide = b.Sigmoid(b.dense(b.Slice(b.ReduceSum(particles, [1], keepdims=0), [1], [3], [1]), 2, 44))
    shared = b.input("context", [11])
    head = b.Mul(b.dense(b.Slice(wide, [7], [40], [1]), 33, 11), shared)

    outside = len(b.nodes)
    following = b.Add(b.Mul(b.dense(b.Tanh(b.dense("state", 11, 37)), 37, 11), "rate"), "state")
    state, rate, result = (
        helper.make_tensor_value_info(y, TensorProto.FLOAT, None) for y in ("state", "rate", following)
    )
    body, b.nodes = helper.make_graph(b.nodes[outside:], "body", [state, rate], [result]), b.nodes[:outside]
    return b.model(b.Scan(head, np.array([0.5, 0.25, -0.5], "f"), body=body, num_scan_inputs=1))
