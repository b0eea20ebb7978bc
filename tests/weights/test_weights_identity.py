"""Which trainings may exchange their weights: all that take and give the same things, and no others."""

import gzip
import re

import numpy as np
import onnx
import pytest
from onnx import helper

from sofiegen.lowering import registry
from sofiegen.readers import read
from sofiegen.weights import identify
from sofiegen.weights.spelling import NEW_MEANINGS
from support.models import Builder, assert_close, onnx_runtime, random_inputs
from support.tools import ROOT


def identity(source):
    found = identify(read(source))
    return found.signature, found.interface


def test_the_signature_covers_structure_and_nothing_else():
    def signature_of(alpha=0.1, shape=(-1, 2), swapped=False, tied=False, seed=0, name="inner", batch="N", copies=0):
        b = Builder(seed=seed)
        first, second = b.weight(4, name=f"{name}_z"), b.weight(4)
        x = b.Mul(b.input(f"{name}_in", [batch, 4]), first, output=name, name=name)
        for _ in range(copies):
            x, second = b.Identity(x), b.Identity(second)
        x = b.Sub(*[x, first if tied else second][:: -1 if swapped else 1])
        return identity(b.model(b.Reshape(b.LeakyRelu(x, alpha=alpha), shape)))

    assert signature_of() == signature_of(seed=1, name="another", batch=3, copies=2)
    changes = [{}, {"alpha": 0.2}, {"shape": (2, -1)}, {"swapped": True}, {"tied": True}]
    assert len({signature_of(**change) for change in changes}) == len(changes)


def exported(opset):
    """One network, as exporters write it for each opset."""
    b = Builder(opset)

    def with_integers(op_type, x, since, name, values, **others):
        node = getattr(b, op_type)
        return node(x, values, **others) if opset >= since else node(x, **{name: values}, **others)

    newer = {"alpha": 1.0, "transA": 0} if opset > 15 else {}
    x = b.Conv(b.input("x", ["N", 2, 6]), b.weight(4, 2, 3), **({"strides": [1], "group": 1} if newer else {}))
    x = b.Slice(x, [1], [4], [2], [1]) if opset >= 10 else b.Slice(x, starts=[1], ends=[4], axes=[2])
    x = with_integers("Pad", x, 11, "pads", [0, 0, 1, 0, 0, 0])
    x = with_integers("ReduceMean", x, 18, "axes", [2])
    x = with_integers("Unsqueeze", with_integers("Squeeze", x, 13, "axes", [2]), 13, "axes", [1])
    x = b.Flatten(with_integers("ReduceSum", x, 13, "axes", [1], keepdims=0))
    x = b.Split(x, axis=1, extra_outputs=["rest"], **({"num_outputs": 2} if opset >= 18 else {}))
    x = b.Relu(
        b.Gemm(b.Reshape(x, [-1, 2], **({"allowzero": 0} if opset >= 14 else {})), b.weight(2, 3), [1.0], **newer)
    )
    return b.model(b.Softmax(x, output="y"))


def test_one_network_at_any_opset():
    models = [exported(opset) for opset in range(9, 23)]
    inputs = random_inputs(models[0], N=2)
    for model in models:
        assert_close(onnx_runtime(model, inputs), onnx_runtime(models[0], inputs))
    assert len(set(map(identity, models))) == 1


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", [None, -1, 1, 2])
@pytest.mark.parametrize("in_function", [False, True])
def test_an_opset_counts_where_it_changes_the_result(op_type, axis, in_function):
    def at(opset):
        node = f"y = {op_type} {'' if axis is None else f'<axis = {axis}>'} (x)"
        function = f'<domain: "own", opset_import: ["": {opset}]> f (x) => (y) {{ {node} }}'
        return onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["": {opset}, "own": 1]> g (float[2, 3, 4] x) => (float[2, 3, 4] y) '
            + (f"{{ y = own.f(x) }} {function}" if in_function else f"{{ {node} }}")
        )

    inputs = random_inputs(at(12))
    agree = np.allclose(onnx_runtime(at(12), inputs)["y"], onnx_runtime(at(13), inputs)["y"])
    # The rank of a function's input is not known, and so neither is its last axis.
    assert (identity(at(12)) == identity(at(13))) == (agree and not (in_function and axis == 2))


def test_every_operator_with_two_implementations_has_been_considered():
    """In these, the later opset only writes a node otherwise, so that no node has two meanings."""
    respelled = """Add Sub Mul Div Pow And Or Xor Equal Greater Less BatchNormalization Clip Pad Slice Split Squeeze
        TopK Unsqueeze Upsample Dropout""".split()  # noqa: SIM905
    for name, versions in registry._OPERATORS.items():
        if name not in respelled and not name.startswith("Reduce"):
            assert tuple(sorted(versions)[1:]) == NEW_MEANINGS.get(name, ()), name


@pytest.mark.parametrize("side", ["inputs", "outputs"])
@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("pt eta", "eta pt", False),
        ("pt eta", "pt phi", False),
        ("pt_1 met", "pt_2 met", False),
        ("jet1 jet2", "jet2 jet1", False),
        ("input_1 input_2", "input_2 input_1", False),
        ("dense dense_1", "dense_5 dense_4", False),
        ("input_1 input_2", "input_9 input_10", True),
        ("input_layer mask", "input_layer_3 mask", True),
        ("dense dense_1", "dense_4 dense_5", True),
        ("onnx::Gemm_0 input.1", "onnx::Gemm_4 input.7", True),
        ("9 11", "23 25", True),
    ],
)
def test_the_names_of_inputs_and_outputs(side, first, second, same):
    def model(names):
        inputs, outputs = (names.split(), ["y", "z"])[:: 1 if side == "inputs" else -1]
        b = Builder()
        joined = b.Concat(*(b.input(name, ["N", 1]) for name in inputs), axis=1)
        return b.model(*(b.MatMul(joined, b.weight(2, 1), output=name) for name in outputs))

    assert identity(model(first))[0] == identity(model(second))[0]
    assert (identity(model(first)) == identity(model(second))) == same


@pytest.mark.parametrize(
    ("file", "pattern", "replacement"),
    [
        ("mlp_tanh", '"x([01])"', lambda found: f'"x{1 - int(found[1])}"'),
        ("grad_multiclass", 'Class Name="([AB])"', lambda found: f'Class Name="{"BA"["AB".index(found[1])]}"'),
        ("grad_regression", 'Expression="target"', 'Expression="log(target)"'),
    ],
)
def test_the_variables_classes_and_targets_of_tmva(file, pattern, replacement, tmp_path):
    path = ROOT / f"tests/data/tmva/tmva_{file}.weights.xml.gz"
    (tmp_path / "other.xml").write_text(re.sub(pattern, replacement, gzip.decompress(path.read_bytes()).decode()))
    assert identity(path)[1] != identity(tmp_path / "other.xml")[1]


def test_the_labels_of_an_onnx_classifier():
    def classifier(*labels):
        b = Builder()
        settings = {"classlabels_strings": labels, "coefficients": [1.0, 2.0, 3.0], "intercepts": [0.0] * 3}
        b.LinearClassifier(b.input("x", ["N", 1]), extra_outputs=["scores"], domain="ai.onnx.ml", **settings)
        model = b.model("scores")
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
        return identity(model)

    assert classifier("b", "c", "light") != classifier("c", "b", "light")


@pytest.mark.ci
def test_the_classes_and_categories_of_trainers():
    import lightgbm
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier

    def tree(*classes):
        return identity(DecisionTreeClassifier().fit([[0], [1]], classes))

    def booster(*categories):
        frame = pd.DataFrame({"kind": pd.Categorical(["e", "mu"] * 50, categories)})
        return identity(lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, [0, 1] * 50), 1))

    assert tree("b", "light") != tree("light", "tau")
    assert tree(0, 1) == tree(True, False)
    assert booster("e", "mu") != booster("mu", "e")
