"""TMVA's multilayer perceptron."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.builder import Builder
from sofiegen.readers.tmva.document import damaged
from sofiegen.readers.tmva.method import Method, Task


def add_mlp(builder: Builder, method: Method, x: str) -> tuple[str, str]:
    """The answer, and the output layer before its sigmoid or softmax."""
    neuron = method.choice("NeuronType", ("sigmoid", "tanh", "ReLU", "radial", "linear"), "sigmoid")
    gathering = method.choice("NeuronInputType", ("sum", "sqsum", "abssum"), "sum")
    estimator = method.choice("EstimatorType", ("MSE", "CE"), "MSE")
    for number, matrix in enumerate(_matrices(method)):
        if number > 0:
            x = _activate(builder, x, neuron)
        # A sum of squared or absolute products is an ordinary layer over squared or absolute factors.
        if gathering == "sqsum":
            x, matrix = builder.node("Mul", x, x), matrix * matrix
        elif gathering == "abssum":
            x, matrix = builder.node("Abs", x), np.abs(matrix)
        weights = builder.weight(f"layer{number}_weights", matrix[:-1])
        x = builder.node("Gemm", x, weights, builder.weight(f"layer{number}_bias", matrix[-1]), name=f"layer{number}")
    y = builder.node("Sigmoid", x) if estimator == "CE" else x
    return builder.node("Softmax", y) if method.task is Task.MULTICLASS else y, x


def _matrices(method: Method) -> list[NDArray[np.float32]]:
    """[neurons, next layer's neurons] for each layer but the last. The last neuron of each is its bias."""
    section = method.element.one("Weights")
    layout = section.one("Layout") if section.all("Layout") else section
    layers = [layer.counted("Neuron", "NNeurons") for layer in layout.counted("Layer", "NLayers")]
    widths = [len(neurons) - 1 for neurons in layers[:-1]] + [len(neurons) for neurons in layers[-1:]]
    if len(widths) < 2 or min(widths) < 1 or (widths[0], widths[-1]) != (len(method.variables), method.outputs):
        raise damaged(f"its layers do not lead from its {len(method.variables)} variables to {method.outputs} outputs")
    return [
        np.array([neuron.numbers(width) for neuron in neurons], np.float32)
        for neurons, (_, width) in zip(layers, pairwise(widths), strict=False)
    ]


def _activate(builder: Builder, x: str, neuron: str) -> str:
    match neuron:
        case "sigmoid":
            return builder.node("Sigmoid", x)
        case "tanh":
            # TMVA also has an approximation, up to 1e-4 away, but ROOT 6.40 never sets the flag that selects it.
            return builder.node("Tanh", x)
        case "ReLU":
            # Unlike ONNX's Relu, this makes 0 of NaN.
            return builder.node("IfLess", 0, x, x, 0, name="relu")
        case "radial":
            return builder.node("Exp", builder.node("Mul", builder.node("Mul", x, x), -0.5), name="radial")
    return x
