"""Builds small ONNX models, and checks compiled ones against ONNX Runtime."""

import os
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import sofiegen
from sofiegen.backends import TARGETS
from sofiegen.lowering.lower import lower
from sofiegen.passes import optimise
from sofiegen.readers import read
from support.exceptions import are_ordinary, run_with_exceptions

_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
_NEEDS = {
    "baseline": set(),
    "avx2": {"avx2", "fma"},
    "avx512": {"avx512f", "avx512dq", "avx512bw", "avx512vl"},
}
LEVELS = list(_NEEDS)
NATIVE_LEVELS = [level for level, flags in _NEEDS.items() if flags <= _FLAGS]
QUICK_CXX = str(Path(__file__).with_name("quick_cxx"))


class Builder:
    """`builder.Relu(x)` adds a node and gives the name of its output. Arrays become initializers."""

    def __init__(self, opset=22, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.inputs, self.nodes, self.initializers = [], [], []

    def input(self, name, shape, element_type=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def constant(self, values, name=None):
        array = np.asarray(values)
        name = name or f"c{len(self.initializers)}"
        is_python_float = array.dtype == np.float64 and not isinstance(values, np.ndarray)
        self.initializers.append(numpy_helper.from_array(array.astype("f") if is_python_float else array, name))
        return name

    def weight(self, *shape, name=None):
        scale = max(shape[-2], 1) ** -0.5 if len(shape) > 1 else 1
        return self.constant(np.asarray(self.random.normal(0, scale, shape), np.float32), name)

    def dense(self, x, inputs, outputs):
        return self.Add(self.MatMul(x, self.weight(inputs, outputs)), self.weight(outputs))

    def __getattr__(self, op_type):
        def add_node(*inputs, output=None, extra_outputs=(), **attributes):
            output = output or f"{op_type}{len(self.nodes)}"
            names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(op_type, names, [output, *extra_outputs], **attributes))
            return output

        return add_node

    def model(self, *outputs):
        declared = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


def mlp(widths=(6, 9, 3), batch="N", seed=0):
    b = Builder(seed=seed)
    x = b.input("x", [batch, widths[0]])
    for inputs, outputs in pairwise(widths):
        x = b.Relu(b.dense(x, inputs, outputs))
    return b.model(b.Softmax(x, output="y"))


def program_of(model, target="cpu"):
    network = read(model)
    return optimise(lower(network, network.outputs, {}, {}), TARGETS[target].lowering().passes)


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def random_inputs(model, seed=0, **sizes):
    random = np.random.default_rng(seed)
    stored = {tensor.name for tensor in model.graph.initializer}
    shapes = {
        value.name: [
            sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in value.type.tensor_type.shape.dim
        ]
        for value in model.graph.input
        if value.name not in stored
    }
    return {name: np.asarray(random.normal(size=shape), np.float32) for name, shape in shapes.items()}


def onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))


def assert_close(actual, expected, tolerance=2e-5, context=""):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        message = f"output {name} {context}"
        np.testing.assert_allclose(actual[name], values, tolerance, tolerance, err_msg=message, strict=True)


def at_native_levels(source, **flags):
    """The compiled model at each instruction-set level that this CPU has, or at the one that QUICK_CXX builds."""
    for level in NATIVE_LEVELS[:2][-1:] if os.environ.get("CXX") == QUICK_CXX else NATIVE_LEVELS:
        with mock.patch.dict(os.environ, SOFIE_ISA=level):
            compiled = sofiegen.compile(source, **flags)
        assert compiled.isa == level
        yield compiled


def check(model, feeds, tolerance=2e-5, reference=onnx_runtime, quiet=None, **flags):
    """`quiet` says whether a call must raise no floating-point exception. By default, if all values are ordinary."""
    expected = [reference(model, inputs) for inputs in feeds]
    for compiled in at_native_levels(model, **flags):
        for inputs, outputs in zip(feeds, expected, strict=True):
            shapes = [array.shape for array in inputs.values()]
            actual, raised = run_with_exceptions(compiled, inputs)
            assert_close(actual, outputs, tolerance, f"at {compiled.isa} for {shapes}")
            if are_ordinary([*inputs.values(), *outputs.values()]) if quiet is None else quiet:
                assert not raised, f"at {compiled.isa} for {shapes}"


def read_reference(model_path):
    """The inputs of each case in the file beside a model, and their outputs."""
    cases = defaultdict(lambda: {"in": {}, "out": {}})
    with np.load(f"{model_path}.ref.npz") as arrays:
        for key, array in arrays.items():
            case, direction, tensor = key.split("/", 2)
            cases[case][direction][tensor] = array
    assert cases
    return [case["in"] for case in cases.values()], [case["out"] for case in cases.values()]
