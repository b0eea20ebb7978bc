"""The encoders and support-vector machines of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import sofiegen
from sofiegen.checking.reference.evaluator import Evaluator
from sofiegen.readers import read
from support.models import QUICK_CXX, onnx_runtime
from support.onnx_ml import FEATURES, check_rows, ml_model, ml_node, tensor

VECTORS = np.random.default_rng(0).normal(size=(9, FEATURES))


@pytest.fixture(autouse=True)
def quick_compiler(monkeypatch):
    monkeypatch.setenv("CXX", QUICK_CXX)


def with_inputs(node, *inputs):
    node.input.extend(inputs)
    return node


def svm(name, counts=None, probabilities=False, **changes):
    """A classifier has `counts` vectors in each class."""
    random = np.random.default_rng(1)
    attributes = {"support_vectors": VECTORS.ravel(), "kernel_type": "RBF", "kernel_params": [0.3, 0.5, 3.0]}
    if counts is None:
        attributes |= {"n_supports": len(VECTORS), "coefficients": random.normal(size=len(VECTORS)), "rho": [0.2]}
        return ml_node("SVMRegressor", name, **attributes | changes)
    pairs = len(counts) * (len(counts) - 1) // 2
    attributes |= {
        "vectors_per_class": counts,
        "classlabels_ints": [7, -1, 3, 20][: len(counts)],
        "coefficients": random.normal(size=(len(counts) - 1) * len(VECTORS)),
        "rho": random.normal(0, 0.1, pairs),
    }
    if probabilities:
        attributes |= {"prob_a": random.uniform(-9, -1, pairs), "prob_b": random.normal(size=pairs)}
    return ml_node("SVMClassifier", name, **attributes | changes)


@pytest.mark.ci
def test_encoders():
    x = np.random.default_rng(0).choice(np.float32([-1, 0, 0.5, 1, 2, 2.5, 40]), (9, FEATURES))
    stored = [numpy_helper.from_array(np.int32([11, 13, 211, 22]), "classes")]
    model = ml_model(
        helper.make_node("ArgMax", ["x"], ["best"], axis=1),
        helper.make_node("Cast", ["x"], ["whole"], to=onnx.TensorProto.INT64),
        helper.make_node("Sqrt", ["x"], ["roots"]),
        with_inputs(ml_node("ArrayFeatureExtractor", "labels", "classes"), "best"),
        with_inputs(ml_node("ArrayFeatureExtractor", "columns"), "best"),
        ml_node("Binarizer", "flags", threshold=0.5),
        ml_node("OneHotEncoder", "hot", cats_int64s=[2, 0, 7]),
        ml_node("OneHotEncoder", "none_for_nan", "roots", cats_int64s=[0, 1]),
        ml_node("OneHotEncoder", "all_known", "whole", cats_int64s=[40, -1, 0, 1, 2], zeros=0),
        ml_node("LabelEncoder", "codes", keys_floats=[2.5, 0.0], values_int64s=[4, 9]),
        ml_node("LabelEncoder", "means", "whole", keys_int64s=[2, 40], values_floats=[0.1, 0.2], default_float=7.0),
        ml_node("LabelEncoder", "gaps", "roots", keys_floats=[1.0, np.nan], values_floats=[3.0, 5.0]),
        ml_node(
            "LabelEncoder",
            "tensors",
            keys_tensor=tensor([1, 40]),
            values_tensor=tensor([5, 6], np.int64),
            default_tensor=tensor([8], np.int64),
        ),
        with_inputs(ml_node("FeatureVectorizer", "joined", inputdimensions=[3, 6]), "flags"),
        version=4,
        stored=stored,
    )
    compiled, expected = sofiegen.compile(model), onnx_runtime(model, {"x": x})
    for name, values in compiled.run(x).items():
        np.testing.assert_array_equal(values, expected[name], name, strict=True)
    x[3, 1] = 5
    with pytest.raises(ValueError, match="all_known"):
        compiled.run(x)


@pytest.mark.ci
def test_support_vector_machines():
    model = ml_model(
        *(svm(kernel.lower(), kernel_type=kernel) for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")),
        svm("inside", one_class=1),
        svm("two", [4, 5]),
        svm("four", [1, 3, 2, 3]),
        svm("two_chances", [4, 5], probabilities=True),
        svm("four_chances", [1, 3, 2, 3], probabilities=True),
    )
    x = np.random.default_rng(2).normal(0, 0.5, size=(40, FEATURES)).astype(np.float32)
    check_rows(model, x, onnx_runtime(model, {"x": x}))
    compiled = sofiegen.compile(model, weights="file", outputs=[each.name for each in model.graph.output])
    assert compiled.run(x[:0])["four_chances"].shape == (0, 4)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (svm("a", rho=[0.0, 1.0]), "one rho"),
        (svm("a", n_supports=5), "whole support vectors"),
        (svm("a", n_supports=6, coefficients=[1.0] * 6), "have 6 features"),
        (svm("a", kernel_type="PRECOMPUTED"), "'PRECOMPUTED' is unknown"),
        (svm("a", post_transform="LOGISTIC"), "only the post_transform NONE"),
        (svm("a", rho="none"), "'rho' must be of type FLOATS"),
        (svm("a", shrinking=1), "shrinking"),
        (svm("a", [4, 5], prob_a=[1.0]), "do not fit its 2 classes"),
        (svm("a", [4, 5], classlabels_ints=None, classlabels_strings=["b", "c"]), "integers"),
        (ml_node("OneHotEncoder", "a", cats_strings=["b"]), "strings are not supported"),
        (ml_node("LabelEncoder", "a", keys_floats=[1.0, 1.0], values_int64s=[1, 2]), "repeated"),
        (ml_node("LabelEncoder", "a", keys_int64s=[1], values_int64s=[1]), "differ in type"),
        (ml_node("FeatureVectorizer", "a", inputdimensions=[1, 2]), "1 inputs of the lengths"),
        (with_inputs(ml_node("ArrayFeatureExtractor", "a"), "x"), "int64 indices"),
    ],
)
def test_refusals(node, message, tmp_path):
    with pytest.raises(sofiegen.ModelError, match=f"node 'a': .*{message}"):
        sofiegen.generate(ml_model(node), tmp_path)


@pytest.mark.ci
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_other_types_of_input(dtype):
    """Tree i adds 2**i if x is above cut i."""
    cuts = np.float32([-np.inf, -3.4028235e38, -2, -0.1, -1e-45, 0, 1e-45, 1.2e-38, 0.1, 1, 2**24, 3.4028235e38])
    trees = np.arange(cuts.size)
    lists = {
        "nodes_treeids": trees.repeat(3),
        "nodes_values": cuts.repeat(3),
        "class_treeids": trees,
        "class_weights": 2.0**trees,
    }
    each_tree = {"nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3, "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"]}
    each_tree |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    each_tree |= {"class_nodeids": [2], "class_ids": [0]}
    attributes = {name: values.tolist() for name, values in lists.items()}
    attributes |= {name: values * cuts.size for name, values in each_tree.items()}
    model = ml_model(
        ml_node(
            "TreeEnsembleClassifier", "sum", classlabels_int64s=[0, 1, 2], base_values=[0.5, 0.0, 0.0], **attributes
        ),
        with_inputs(ml_node("ArrayFeatureExtractor", "columns"), "indices"),
        stored=[numpy_helper.from_array(np.int64([3, 0]), "indices")],
    )
    model.graph.input[0].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    values = np.int64([-3, -2, 0, 1, 2, 2**24 + 1, 2**24 + 2, 2**62 + 1])
    if dtype == np.float64:
        exact = cuts.astype(dtype)
        values = np.concatenate([exact, *(np.nextafter(exact, end) for end in (-np.inf, np.inf)), [np.nan, np.inf]])
    x = values.repeat(FEATURES).reshape(-1, FEATURES)
    expected = onnx_runtime(model, {"x": x})
    for actual in (sofiegen.compile(model).run(x), Evaluator(read(model), list(expected)).run({"x": x})):
        for name, values in expected.items():
            np.testing.assert_array_equal(actual[name], values, name, strict=True)
