"""Trains tagger.onnx, the toy model of the examples, on made-up jets.

A jet is its pt and mass in GeV, its number of tracks, and the significance of its vertex's displacement.
Signal jets are a little heavier and more displaced.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTHS = (4, 16, 16, 1)
random = np.random.default_rng(1)

is_signal = random.integers(0, 2, 4000)
pt = 20 + random.exponential(60, is_signal.size)
mass = random.gamma(4 + 2 * is_signal, 2)
tracks = random.poisson(6 + 2 * is_signal)
displacement = random.exponential(1 + 4 * is_signal)
jets = np.stack([pt, mass, tracks, displacement], axis=1)
mean, spread = jets.mean(axis=0), jets.std(axis=0)

layers = [(random.normal(0, (2 / n) ** 0.5, (n, m)), np.zeros(m)) for n, m in pairwise(WIDTHS)]
for _ in range(500):
    values = [(jets - mean) / spread]
    for weight, bias in layers:
        logits = values[-1] @ weight + bias
        values.append(np.maximum(logits, 0))
    gradient = (1 / (1 + np.exp(-logits)) - is_signal[:, None]) / is_signal.size
    for (weight, bias), x in zip(reversed(layers), reversed(values[:-1]), strict=True):
        earlier = gradient @ weight.T * (x > 0)
        weight -= 0.2 * x.T @ gradient
        bias -= 0.2 * gradient.sum(axis=0)
        gradient = earlier

tensors = {"mean": mean, "spread": spread}
steps = [("centre", "Sub", ["mean"]), ("scale", "Div", ["spread"])]
for number, (weight, bias) in enumerate(layers, 1):
    tensors |= {f"weight{number}": weight, f"bias{number}": bias}
    steps.append((f"dense{number}", "Gemm", [f"weight{number}", f"bias{number}"]))
    steps.append((f"relu{number}", "Relu", []) if number < len(layers) else ("score", "Sigmoid", []))
sources = ["jets", *(name for name, _, _ in steps)]
graph = helper.make_graph(
    [helper.make_node(op, [x, *rest], [name], name) for x, (name, op, rest) in zip(sources, steps, strict=False)],
    "tagger",
    [helper.make_tensor_value_info("jets", onnx.TensorProto.FLOAT, ["N", WIDTHS[0]])],
    [helper.make_tensor_value_info("score", onnx.TensorProto.FLOAT, ["N", 1])],
    [numpy_helper.from_array(array.astype(np.float32), name) for name, array in tensors.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, Path(__file__).with_name("tagger.onnx"))
