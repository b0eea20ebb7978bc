"""The proof that rows do not affect each other, without which `run_each` never joins items."""

import numpy as np
import pytest
from onnx import TensorProto

from sofiegen.lowering.lower import lower
from sofiegen.passes.batch import has_batch
from sofiegen.readers import read
from support.models import Builder, assert_close, onnx_runtime, random_inputs


def size(b, x, axis):
    return b.Gather(b.Shape(x), [axis])


def as_float(b, x):
    return b.Cast(x, to=TensorProto.FLOAT)


def heads_in_the_batch(b, x):
    """As PyTorch's attention folds its heads into the batch."""
    heads = b.Transpose(b.Reshape(b.Transpose(x, perm=[1, 0, 2]), [6, -1, 2]), perm=[1, 0, 2])
    attended = b.MatMul(b.Softmax(b.MatMul(heads, b.Transpose(heads, perm=[0, 2, 1]))), heads)
    return b.Reshape(attended, [-1, 2, 6, 2])


def recurrent(b, x):
    return b.Squeeze(b.GRU(x, b.weight(1, 9, 4), b.weight(1, 9, 3), hidden_size=3), [1])


APART = {
    "dense": lambda b, x: b.Softmax(b.dense(x, 4, 3)),
    "pooled": lambda b, x: b.ReduceMean(x, [1]),
    "through rows": lambda b, x: b.Reshape(b.Relu(b.Reshape(x, [-1, 4])), [-1, 6, 4]),
    "heads": heads_in_the_batch,
    "convolution": lambda b, x: b.Conv(x, b.weight(2, 6, 3)),
    "sorted": lambda b, x: b.TopK(x, [2], axis=1, extra_outputs=["positions"]),
    "recurrent": lambda b, x: b.Transpose(recurrent(b, b.Transpose(x, perm=[1, 0, 2])), perm=[1, 0, 2]),
    "joined": lambda b, x: b.Concat(x, b.Expand(b.weight(1, 4), b.Shape(x)), axis=1),
}
TOGETHER = {
    "softmax": lambda b, x: b.Softmax(x, axis=0),
    "centred": lambda b, x: b.Sub(x, b.ReduceMean(x, [0])),
    "counted": lambda b, x: b.Div(x, as_float(b, size(b, x, 0))),
    "first": lambda b, x: b.Add(x, b.Slice(x, [0], [1], [0])),
    "reversed": lambda b, x: b.Slice(x, [-1], [-(2**62)], [0], [-1]),
    "running": lambda b, x: b.CumSum(x, 0),
    "numbered": lambda b, x: b.Add(x, b.Reshape(as_float(b, b.Range(0, b.Squeeze(size(b, x, 0)), 1)), [-1, 1, 1])),
    "reshaped": lambda b, x: b.Reshape(b.Transpose(x, perm=[1, 0, 2]), [-1, 6, 4]),
    "shuffled": lambda b, x: b.Transpose(b.Reshape(x, [6, -1, 4]), perm=[1, 0, 2]),
    "crossed": lambda b, x: b.Add(b.Reshape(x, [-1, 4]), b.Reshape(b.Transpose(x, perm=[1, 0, 2]), [-1, 4])),
    "recurrent": recurrent,
    "convolution": lambda b, x: b.Transpose(
        b.Conv(b.Transpose(x, perm=[1, 2, 0]), b.weight(2, 4, 3), pads=[1, 1]), perm=[2, 0, 1]
    ),
    "sorted": lambda b, x: b.Add(x, b.TopK(x, [1], axis=0, extra_outputs=["positions"])),
    "looked up": lambda b, x: b.GatherElements(x, b.Cast(b.Mul(x, 0.0), to=TensorProto.INT64), axis=0),
}


@pytest.mark.parametrize(
    ("build", "is_apart"),
    [pytest.param(build, table is APART, id=name) for table in (APART, TOGETHER) for name, build in table.items()],
)
def test_the_proof_agrees_with_onnx_runtime(build, is_apart):
    b = Builder()
    model = b.model(b.Identity(build(b, b.input("x", ["N", 6, 4])), output="y"))
    network = read(model)
    assert has_batch(lower(network, network.outputs, {}, {})) == is_apart
    inputs = random_inputs(model, N=5)
    whole = onnx_runtime(model, inputs)
    by_row = {"y": np.concatenate([onnx_runtime(model, {"x": row[None]})["y"] for row in inputs["x"]])}
    if is_apart:
        assert_close(whole, by_row)
    else:
        assert not np.allclose(whole["y"], by_row["y"], atol=1e-3)
