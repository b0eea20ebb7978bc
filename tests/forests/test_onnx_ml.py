"""ONNX-ML operators, built by hand, against ONNX Runtime."""

import time

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import sofiegen
from sofiegen.readers import read
from sofiegen.weights import signature
from support.forests import rows_on_cuts
from support.models import onnx_runtime
from support.onnx_ml import FEATURES, MODES, check_rows, ml_model, ml_node, tensor, trees_by_ids, trees_by_position


def regressor(random, name="node", targets=1, **attributes):
    trees = trees_by_ids(random, "target", lambda tree: range(targets))
    return ml_node("TreeEnsembleRegressor", name, **trees | {"n_targets": targets} | attributes)


def classifier(random, name="node", voted=lambda tree: [0], low=-1.0, **attributes):
    trees = trees_by_ids(random, "class", voted, low)
    return ml_node("TreeEnsembleClassifier", name, **trees | {"classlabels_int64s": [5, -7]} | attributes)


def ensemble(random, name="node", targets=1, **attributes):
    return ml_node("TreeEnsemble", name, **trees_by_position(random, targets) | attributes)


def check(model, seed=0):
    x = rows_on_cuts(model, 320, seed)
    check_rows(model, x, onnx_runtime(model, {"x": x}))


def stump(**changes):
    return {
        "n_targets": 1,
        "nodes_treeids": [9, 9, 9],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [9, 9],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    } | changes


@pytest.mark.parametrize("seed", range(3))
def test_regressors_and_classifiers(seed):
    random = np.random.default_rng(seed)
    three = {"classlabels_int64s": [3, 2**40, -1]}
    as_tensors = stump(nodes_values=None, target_weights=None, base_values_as_tensor=tensor([4]))
    as_tensors |= {"nodes_values_as_tensor": tensor([0.1, 0, 0]), "target_weights_as_tensor": tensor([1, 2])}
    chain = stump(nodes_treeids=[9] * 5, nodes_nodeids=[0, 3, 4, 1, 2], nodes_featureids=[1] * 5)
    chain |= {"nodes_modes": ["BRANCH_EQ"] * 3 + ["LEAF"] * 2, "nodes_values": [1.0, 3.0, 40.0, 0.0, 0.0]}
    chain |= {"nodes_truenodeids": [1, 1, 1, 0, 0], "nodes_falsenodeids": [3, 4, 2, 0, 0]}
    one_mode = [trees_by_ids(random, "target", lambda tree: [0], modes=[mode]) for mode in MODES]
    model = ml_model(
        ml_node("TreeEnsembleRegressor", "as_tensors", **as_tensors),
        ml_node("TreeEnsembleRegressor", "chain", **chain),
        *(ml_node("TreeEnsembleRegressor", m, n_targets=1, **trees) for m, trees in zip(MODES, one_mode, strict=True)),
        regressor(random, "average", 3, aggregate_function="AVERAGE", base_values=[1.0, 2.0, 3.0]),
        regressor(random, "least", aggregate_function="MIN", base_values=[2.0]),
        regressor(random, "most", aggregate_function="MAX"),
        regressor(random, "untransformed", post_transform="LOGISTIC"),
        classifier(random, "probability", low=0),
        classifier(random, "signed", base_values=[0.3]),
        classifier(random, "logistic", post_transform="LOGISTIC"),
        classifier(random, "positive_logistic", low=0, post_transform="LOGISTIC"),
        classifier(random, "two_bases", base_values=[0.3, 0.6], post_transform="SOFTMAX"),
        classifier(random, "second_only", lambda tree: [1], base_values=[0.3]),
        classifier(random, "boosted", lambda tree: [tree], post_transform="SOFTMAX", base_values=[0.1, 0, 1], **three),
        classifier(random, "sparse", lambda tree: [random.integers(3)], post_transform="SOFTMAX_ZERO", **three),
    )
    check(model, seed)


@pytest.mark.parametrize("seed", range(3))
def test_tree_ensemble(seed):
    random = np.random.default_rng(seed)
    aggregates = [ensemble(random, f"aggregate{number}", aggregate_function=number) for number in range(4)]
    check(ml_model(*aggregates, ensemble(random, "three", 3, post_transform=3), version=5), seed)


def test_transforms_and_linear_models():
    random = np.random.default_rng(0)

    def linear(op_type, name, columns, **attributes):
        coefficients, intercepts = random.normal(size=columns * FEATURES).tolist(), random.normal(size=columns).tolist()
        return ml_node(op_type, name, "filled", coefficients=coefficients, intercepts=intercepts, **attributes)

    model = ml_model(
        ml_node("Imputer", "filled", imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=np.nan),
        ml_node("Imputer", "nonzero", imputed_value_floats=[7.0]),
        ml_node("Scaler", "scaled", offset=[1.0, 2.0, 3.0, 4.0], scale=[0.5, -1.0, 3.0, 0.0]),
        *(ml_node("Normalizer", norm, norm=norm) for norm in ["MAX", "L1", "L2"]),
        helper.make_node("ArrayFeatureExtractor", ["x", "indices"], ["picked"], domain="ai.onnx.ml"),
        linear("LinearRegressor", "line", 1),
        linear("LinearRegressor", "plane", 2, targets=2, post_transform="LOGISTIC"),
        linear("LinearClassifier", "plain", 1, classlabels_ints=[4, 2]),
        linear("LinearClassifier", "logistic", 1, classlabels_ints=[4, 2], post_transform="LOGISTIC"),
        linear("LinearClassifier", "softmax", 3, classlabels_ints=[4, 2, 9], post_transform="SOFTMAX", multi_class=1),
        stored=[numpy_helper.from_array(np.array([3, 0, 1]), "indices")],
    )
    x = random.choice(np.float32([0, 0, 0, np.nan, -2.5, -1, 0.3, 1.7]), (320, FEATURES))
    check_rows(model, x, onnx_runtime(model, {"x": x}))


@pytest.mark.ci
def test_where_onnx_runtime_departs_from_the_specification():
    random = np.random.default_rng(0)
    trees = trees_by_position(random, 3)
    both = classifier(random, "both", lambda tree: [0, 1])
    doubles = stump(nodes_values=None, nodes_values_as_tensor=tensor([0.1, 0, 0], np.float64))
    plain = ml_model(ml_node("TreeEnsemble", "sums", **trees), version=5)
    model = ml_model(
        ml_node("TreeEnsemble", "softmax", post_transform=1, **trees),
        ml_node("TreeEnsemble", "logistic", post_transform=2, **trees),
        ml_node("TreeEnsembleRegressor", "doubles", **doubles),
        both,
        version=5,
    )
    x = rows_on_cuts(model, 320, 0)
    powers, scores = np.exp(onnx_runtime(plain, {"x": x})["sums"]), onnx_runtime(ml_model(both), {"x": x})["both"]
    expected = {
        "softmax": powers / powers.sum(axis=1, keepdims=True),
        "logistic": powers / (1 + powers),
        "doubles": np.where(x[:, :1].astype(np.float64) <= 0.1, 1.0, 2.0),
        "both": scores,
        "both_label": np.array([5, -7])[scores.argmax(axis=1)],
    }
    check_rows(model, x, expected)
    assert len(read(model).notes) == 3


def test_string_labels_are_refused_only_as_an_output(tmp_path):
    node = classifier(np.random.default_rng(0), classlabels_int64s=None, classlabels_strings=["a", "b"])
    model = ml_model(node, ml_node("ZipMap", "map", "node", classlabels_strings=["a", "b"]))
    with pytest.raises(sofiegen.ModelError, match=r"'node'.*labels are strings.*--outputs"):
        sofiegen.generate(model, tmp_path)
    sofiegen.generate(model, tmp_path, outputs=["map"])


def test_retraining_keeps_the_signature():
    one, other = (classifier(np.random.default_rng(seed), f"name{seed}", low=-seed) for seed in (0, 1))
    assert signature(read(ml_model(one))) == signature(read(ml_model(other)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "tree 9, node 0: its true child .* cycle"),
        ({"nodes_falsenodeids": [13, 0, 0]}, "tree 9, node 0: its false child is out of range"),
        ({"nodes_featureids": [4, 0, 0]}, "tree 9, node 0: it uses feature 4"),
        ({"nodes_featureids": [-1, 0, 0]}, "tree 9, node 0: it uses feature -1"),
        ({"nodes_nodeids": [0, 1, 1]}, "tree 9, node 1: it is listed twice"),
        ({"nodes_modes": ["BRANCH_ODD", "LEAF", "LEAF"]}, "tree 9, node 0: its mode is unknown"),
        ({"target_ids": [0, 1]}, "tree 9, node 2: it adds to output 1"),
        ({"target_treeids": [9, 8]}, "tree 8, node 2: it has a weight, but does not exist"),
        ({"nodes_values": [0.5]}, "nodes_values has 1"),
        ({"nodes_values": [1, 2, 3]}, "must be of type FLOATS"),
        ({"nodes_values_as_tensor": tensor([1, 2, 3])}, "both nodes_values and"),
        ({"base_values": [1.0, 2.0]}, "2 base values for 1"),
        ({"n_targets": 2**40}, "1099511627776 targets"),
        ({"post_transform": "PROBIT"}, "PROBIT is not supported"),
        ({"aggregate_function": "MAX", "n_targets": 2}, "MAX needs a single target"),
        ({"shrinkage": 0.1}, "attribute 'shrinkage' is not supported"),
    ],
)
def test_refusals(changes, message, tmp_path):
    with pytest.raises(sofiegen.ModelError, match=f"node 'bdt': .*{message}"):
        sofiegen.generate(ml_model(ml_node("TreeEnsembleRegressor", "bdt", **stump(**changes))), tmp_path)


def test_other_operators_and_opsets_are_refused(tmp_path):
    with pytest.raises(sofiegen.ModelError, match=r"unsupported operators: ai\.onnx\.ml\.DictVectorizer"):
        sofiegen.generate(ml_model(ml_node("DictVectorizer")), tmp_path)
    for operator in ("Normalizer", "Binarizer"):
        with pytest.raises(sofiegen.ModelError, match=r"ai\.onnx\.ml opset 6"):
            sofiegen.generate(ml_model(ml_node(operator), version=6), tmp_path)


def test_an_unknown_ir_version_is_refused(tmp_path):
    model = ml_model(ml_node("Normalizer"))
    model.ir_version = onnx.IR_VERSION
    sofiegen.generate(model, tmp_path)
    model.ir_version = 99
    with pytest.raises(sofiegen.ModelError, match="its ir_version is 99"):
        sofiegen.generate(model, tmp_path)


def test_shapes_that_do_not_fit(tmp_path):
    scaler = ml_model(ml_node("Scaler", offset=[1.0, 2.0], scale=[3.0, 4.0]))
    with pytest.raises(sofiegen.ModelError, match=r"\[2\] does not broadcast to \[N, 1\]"):
        sofiegen.generate(scaler, tmp_path, shape={"x": ["N", 1]})
    forest = ml_model(ml_node("TreeEnsembleRegressor", **stump()))
    with pytest.raises(sofiegen.ModelError, match="the limit is 16777216"):
        sofiegen.generate(forest, tmp_path, shape={"x": ["N", 2**24 + 1]})


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_a_threshold_like_any_other_nan():
    thresholds = numpy_helper.from_array(np.uint32([0x7F80_0001, 0, 0]).view(np.float32))
    model = ml_model(ml_node("TreeEnsembleRegressor", **stump(nodes_values=None, nodes_values_as_tensor=thresholds)))
    x = np.zeros((2, FEATURES), np.float32)
    check_rows(model, x, onnx_runtime(model, {"x": x}))


def damage(node, random):
    attribute = node.attribute[random.integers(len(node.attribute))]
    values = attribute.ints or attribute.floats or attribute.strings
    odd = int(random.choice([-(2**63), -1, 0, 1, 2, 3, 7, 2**31, 2**63 - 1]))
    match random.integers(8):
        case 0:
            node.attribute.remove(attribute)
        case 1 if values:
            del values[random.integers(len(values))]
        case 2:
            attribute.type = int(random.integers(1, 9))
        case 3:
            random.choice([node.input.append, node.output.append])("extra")
        case _ if attribute.ints:
            values[random.integers(len(values))] = odd
        case _ if attribute.floats:
            values[random.integers(len(values))] = random.choice([np.nan, np.inf, -3e38])
        case _ if attribute.type == onnx.AttributeProto.TENSOR:
            attribute.t.data_type = int(random.integers(30))
        case _:
            attribute.i, attribute.s = odd, b"\xff"


@pytest.mark.parametrize("count", [200, pytest.param(5000, marks=pytest.mark.all)])
def test_a_damaged_node_is_read_or_refused_in_one_line(count, tmp_path):
    makers = [
        regressor,
        classifier,
        ensemble,
        lambda _: ml_node("LinearClassifier", coefficients=[1.0] * 8, intercepts=[1.0] * 2, classlabels_ints=[0, 1]),
        lambda _: ml_node("LinearRegressor", coefficients=[1.0] * 8, targets=2),
        lambda _: ml_node("Scaler", offset=[1.0] * 4, scale=[1.0] * 4),
    ]
    for seed in range(count):
        random = np.random.default_rng(seed)
        node = makers[seed % len(makers)](random)
        damage(node, random)
        try:
            sofiegen.generate(ml_model(node, version=5), tmp_path, weights="file")
        except sofiegen.ModelError as error:
            assert "\n" not in str(error) and "node" in str(error), seed


@pytest.mark.ci
def test_a_million_nodes_are_read_in_seconds():
    trees, ids = np.divmod(np.arange(1000 * 1023), 1023)
    is_leaf = ids >= 511
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": ids,
        "nodes_featureids": ids % FEATURES,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_values": ids / 7,
        "nodes_truenodeids": 2 * ids + 1,
        "nodes_falsenodeids": 2 * ids + 2,
        "target_treeids": trees[is_leaf],
        "target_nodeids": ids[is_leaf],
        "target_ids": 0 * ids[is_leaf],
        "target_weights": ids[is_leaf] / 3,
    }
    model = ml_model(ml_node("TreeEnsembleRegressor", n_targets=1, **{k: v.tolist() for k, v in lists.items()}))
    start = time.process_time()
    (forest,) = read(model).forests.values()
    assert time.process_time() - start < 15
    assert forest.arrays["leaves"].size == 512_000
