"""ONNX's own cases for every supported operator: each gives the expected values or is rightly refused."""

import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import sofiegen
from sofiegen.ops.registry import operator_names
from support.models import at_native_levels

pytestmark = pytest.mark.ci

CASES_IN_A_MODEL = 40


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_float32(value):
    return getattr(value, "dtype", None) == np.float32


def prepared(case):
    """The case with its own names and its integer inputs as constants, then its inputs and outputs."""
    model = onnx.compose.add_prefix(case.model, f"{case.name}/")
    inputs, outputs = ([as_array(value) for value in values] for values in case.data_sets[0])
    feeds = {}
    for value, array in zip(model.graph.input, inputs, strict=True):
        if isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "iub":
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
        else:
            feeds[value.name] = array
    return model, feeds, dict(zip((value.name for value in model.graph.output), outputs, strict=True))


def merged(models):
    graph = onnx.GraphProto()
    for model in models:
        graph.MergeFrom(model.graph)
    return helper.make_model(graph, opset_imports=models[0].opset_import)


def test_node_cases(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    supported = {*operator_names(), "Constant"}
    by_opset = defaultdict(list)
    for case in cases:
        if all(node.op_type in supported for node in case.model.graph.node):
            model, feeds, outputs = prepared(case)
            in_scope = all(map(is_float32, [*feeds.values(), *outputs.values()])) and "training" not in case.name
            try:
                sofiegen.generate(model, tmp_path)
            except sofiegen.ModelError:
                assert not in_scope, case.name
            else:
                by_opset[model.opset_import[0].version].append((model, feeds, outputs))

    seen = set()
    for group in by_opset.values():
        for start in range(0, len(group), CASES_IN_A_MODEL):
            models, feeds, outputs = zip(*group[start : start + CASES_IN_A_MODEL], strict=True)
            seen |= {node.op_type for model in models for node in model.graph.node}
            for compiled in at_native_levels(merged(models)):
                actual = compiled.run({name: array for case in feeds for name, array in case.items()})
                for name, expected in (item for case in outputs for item in case.items()):
                    np.testing.assert_allclose(actual[name], expected, 1e-3, 1e-6, err_msg=name, strict=True)
    assert seen == supported - {"Cast"}  # Each of its cases changes the type; test_operators.py has one that does not.
    print(sum(map(len, by_opset.values())), "cases passed")
