"""The models and batch sizes that are raced."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    batches: tuple[int, ...]
    """The events in a call. A model with a fixed shape has one entry, its own."""
    flushed: bool = False
    """Whether to time it with a flushed cache too."""


EXPERIMENT = "dense_10x50"

_REAL_MODELS = {
    "Linear_event": ("rootbench/Linear_event.onnx", (1,)),
    "Linear_64": ("rootbench/Linear_64.onnx", (64,)),
    "superclustering": ("cms-RecoHGCal-TICL/superclustering_supercls_v2p1.onnx", (1, 256)),
    "duplicateClassifier": ("acts-project-acts/duplicateClassifier.onnx", (1, 256)),
    "TrkQual_ANN1_v2": ("Mu2e-ArtAnalysis/TrkQual_ANN1_v2.onnx", (1,)),
    "three_layer_keras": ("fastmachinelearning-example-models/three_layer_keras.onnx", (1,)),
    "higgs_model_dense": ("rootbench/higgs_model_dense.onnx", (1,)),
    "SimpleNN_Alice": ("rootbench/SimpleNN_Alice.onnx", (1,)),
}


def real_models(folder: Path) -> list[Case]:
    return [Case(name, folder / path, batches) for name, (path, batches) in _REAL_MODELS.items()]


def sofie_experiment(folder: Path) -> Case:
    """SOFIE's first benchmark: ten dense layers of width 50, from 100 inputs to 10 outputs."""
    random = np.random.default_rng(0)
    widths = [100, *[50] * 9, 10]
    nodes, tensors, previous = [], [], "x"
    for layer, (inputs, outputs) in enumerate(pairwise(widths)):
        for name, shape in {f"weight{layer}": (outputs, inputs), f"bias{layer}": (outputs,)}.items():
            tensors.append(numpy_helper.from_array(random.normal(0, (2 / inputs) ** 0.5, shape).astype("f"), name))
        nodes.append(helper.make_node("Gemm", [previous, f"weight{layer}", f"bias{layer}"], [f"sum{layer}"], transB=1))
        previous = f"relu{layer}"
        nodes.append(helper.make_node("Relu", [f"sum{layer}"], [previous]))
    nodes.pop()  # The last layer is linear.
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", widths[0]])
    y = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, ["N", widths[-1]])
    graph = helper.make_graph(nodes, EXPERIMENT, [x], [y], tensors)
    path = folder / f"{EXPERIMENT}.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return Case(EXPERIMENT, path, tuple(2**power for power in range(11)), flushed=True)
