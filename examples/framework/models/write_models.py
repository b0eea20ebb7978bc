"""Writes two trainings of the quickstart's tagger, each with the names of its features as metadata."""

from pathlib import Path

import onnx
from onnx import numpy_helper

HERE = Path(__file__).parent
FEATURES = ["pt", "mass", "tracks", "displacement"]


def write(name: str, order: list[int], shift: float) -> None:
    model = onnx.load(HERE / "../../quickstart/tagger.onnx")
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if tensor.name in ("mean", "spread", "weight1"):
            tensor.CopyFrom(numpy_helper.from_array(values[order], tensor.name))
        elif tensor.name == "bias3":
            tensor.CopyFrom(numpy_helper.from_array(values + shift, tensor.name))
    onnx.helper.set_model_props(model, {"features": " ".join(FEATURES[column] for column in order)})
    onnx.save(model, HERE / name)


write("tagger.onnx", [0, 1, 2, 3], 0)
# A stand-in for a retraining. It tags more jets, and takes its features in another order.
write("retrained.onnx", [3, 0, 2, 1], 0.5)
