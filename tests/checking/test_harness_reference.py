"""The reference that `sofiegen test-source` compares with. Nothing here is compiled."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from sofiegen import ModelError
from sofiegen.checking.harness.program import read_subject
from sofiegen.checking.reference.evaluator import Evaluator
from sofiegen.checking.reference.npz import read_cases
from sofiegen.checking.reference.seeded import seeded_cases
from sofiegen.checking.reference.walk import leaves_reached
from sofiegen.options import Options
from support.models import Builder, assert_close, mlp, onnx_runtime
from support.tools import ROOT, folder_from_environment

TMVA = ROOT / "tests/data/tmva"


def read(model, **flags):
    subject = read_subject(model, Options(**flags))
    return subject.network, subject.interface.graph


def seeded(model, **flags):
    return seeded_cases(*read(model, **flags))


def agrees_with_onnx_runtime(model, **flags):
    cases = seeded(model, **flags)
    for case in cases:
        assert_close(case.outputs, onnx_runtime(model, case.inputs))
    return cases


def agrees_with_its_trainer(path):
    network, graph = read(path)
    evaluator = Evaluator(network, list(graph.outputs))
    for case in read_cases(path.with_name(f"{path.name}.ref.npz"), graph):
        values = evaluator.run(case.inputs)
        assert_close({name: values[name] for name in case.outputs}, case.outputs, 1e-5, str(path))


def test_the_walk_gives_tmvas_own_values():
    paths = sorted(TMVA.glob("*.xml.gz"))
    assert len(paths) > 30
    for path in paths:
        agrees_with_its_trainer(path)


@pytest.mark.ci
@pytest.mark.parametrize("pattern", ["*/CrvCosmic*.ubj", "*/XGBoost_Photon*.bin", "*/mvaID.onnx", "*/*.txt"])
def test_the_walk_gives_the_values_of_other_trainers(pattern):
    paths = sorted(folder_from_environment("SOFIE_MODELS").glob(pattern))
    assert paths
    for path in paths:
        agrees_with_its_trainer(path)


def training_data():
    x = np.random.default_rng(0).normal(size=(400, 4)).astype("f")
    x[:, 3] = np.floor(np.abs(x[:, 3]) * 4)
    return x, x[:, 0] * x[:, 1] + x[:, 2] + x[:, 3] % 2


@pytest.mark.ci
@pytest.mark.parametrize("options", [{}, {"linear_tree": True}, {"zero_as_missing": True}])
def test_lightgbm_agrees_on_the_seeded_rows(options):
    import lightgbm

    data = lightgbm.Dataset(*training_data(), categorical_feature=[3])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5} | options, data, 8)
    case = seeded(booster)[-1]
    assert_close(case.outputs, {"y": booster.predict(case.inputs["x"]).astype("f")[:, None]}, 1e-5)


@pytest.mark.ci
def test_onnx_runtime_agrees_on_the_seeded_rows_of_a_pipeline():
    from skl2onnx import to_onnx
    from sklearn import ensemble, impute, pipeline, preprocessing

    x, target = training_data()
    forest = ensemble.RandomForestClassifier(5, max_depth=4, random_state=0)
    steps = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), forest)
    steps.fit(x, np.digitize(target, [0, 1]))
    cases = agrees_with_onnx_runtime(to_onnx(steps, x, options={"zipmap": False}))
    assert set(cases[-1].outputs["label"]) == {0, 1, 2}
    x = cases[-1].inputs["X"]
    assert np.isnan(x).any()
    tree = forest.estimators_[0].tree_
    scaled = steps[:-1].transform(x[np.isfinite(x).all(axis=1)])
    assert np.isclose(scaled[:, tree.feature[0]], tree.threshold[0], 1e-6, 1e-6).any()


@pytest.mark.parametrize("name", ["grad", "transform_n", "transform_d_g", "transform_p", "subsets", "category"])
@pytest.mark.parametrize("dim", [{}, {"N": 4}])
def test_seeded_rows_reach_every_leaf_behind_any_transform(name, dim):
    network, graph = read(TMVA / f"tmva_{name}.weights.xml.gz", dim=dim)
    x = np.concatenate([case.inputs["x"] for case in seeded_cases(network, graph)])
    assert np.isnan(x).any() and np.isposinf(x).any() and np.isneginf(x).any()
    evaluator = Evaluator(network, ["y"])
    values = evaluator.run({"x": x})
    uses = [node.input for node in evaluator.nodes if node.op_type == "Forest"]
    assert uses
    for rows, key in uses:
        forest = network.forests[key]
        assert np.unique(leaves_reached(values[rows], forest)).size == len(forest.arrays["leaves"])


def test_seeded_rows_lie_on_every_cut_and_just_above_it():
    network, graph = read(TMVA / "tmva_grad.weights.xml.gz")
    x, arrays = seeded_cases(network, graph)[-1].inputs["x"], network.forests["forest"].arrays
    for cuts in (arrays["thresholds"], np.nextafter(arrays["thresholds"], np.float32(np.inf))):
        assert (x[:, arrays["features"]] == cuts).any(axis=0).all()


def test_old_forms_that_onnxs_evaluator_gets_wrong_are_put_right():
    b = Builder(opset=11)
    x = b.input("x", ["N", 3, 4])
    normalised = b.BatchNormalization(x, b.weight(3), b.weight(3), b.weight(3), [0.5, 1.0, 2.0], epsilon=0.01)
    agrees_with_onnx_runtime(b.model(normalised, b.Softmax(x), b.LogSoftmax(x, axis=0), b.Hardmax(x, axis=1)))


def test_functions_keep_their_defaults_and_branches_see_outer_tensors():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "own": 1]>
        main (float[N, 3] x, bool c) => (y) {
            leaked = own.Leaky(x)
            y = If(c) <then_branch = t () => (r) { r = Neg(leaked) },
                       else_branch = e () => (r) { k = Constant<value_float = 2.0>()  r = Mul(leaked, k) }>
        }
        <domain: "own", opset_import: ["": 21]>
        Leaky <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }
    """)
    for case in seeded(model):
        x = case.inputs["x"]
        np.testing.assert_array_equal(case.outputs["y"], np.where(x < 0, x / 2, x) * (-1 if case.inputs["c"] else 2))


def test_sizes_meet_the_models_needs_and_otherwise_differ():
    b = Builder()
    first, second, third = (b.input(name, ["N", f"{name}_length"]) for name in "abc")
    cases = agrees_with_onnx_runtime(b.model(b.Add(first, second), b.TopK(third, [12], extra_outputs=["at"])))
    assert [[x.shape for x in case.inputs.values()] for case in cases] == [
        [(1, 5), (1, 5), (1, 12)],
        [(67, 19), (67, 19), (67, 21)],
        [(67, 19), (67, 1), (67, 21)],
    ]


def test_inputs_narrow_until_the_model_accepts_them():
    b = Builder()
    x, index, divisor = b.input("x", ["N"]), *(b.input(name, ["N"], TensorProto.INT64) for name in ("i", "d"))
    for case in agrees_with_onnx_runtime(b.model(b.Log(x), b.Gather(b.weight(2), index), b.Div(index, divisor))):
        assert np.isfinite(case.outputs["Log0"]).all()


def test_indices_name_elements_that_exist_and_reach_the_last():
    b = Builder()
    hits, edges = b.input("hits", ["N", 3]), b.input("edges", [2, "E"], TensorProto.INT64)
    start, end = (b.Gather(hits, b.Gather(edges, side)) for side in (0, 1))
    kinds = b.Gather(b.weight(3, 2), b.Cast(b.input("kind", ["K"]), to=TensorProto.INT32))
    one, many = agrees_with_onnx_runtime(b.model(b.Sub(end, start), kinds))
    assert not one.inputs["edges"].any()
    assert len(many.inputs["hits"]) // 2 < many.inputs["edges"].max() < len(many.inputs["hits"])
    assert set(many.inputs["kind"].astype(int)) == {0, 1, 2}


def convolved(b, x):
    for _ in range(3):
        x = b.Conv(x, b.weight(1, 1, 9), strides=[8])
    return b.ReduceMean(x, [2])


def pooled_hits(b):
    return b.TopK(b.Concat(b.input("a", ["A"]), b.input("b", ["B"]), axis=0), [300], extra_outputs=["order"])


def positions_in_a_table(b):
    x = b.input("x", ["N", "L"])
    return b.Mul(x, b.Gather(b.weight(4), b.Range(0, b.Gather(b.Shape(x), 1), 1)))


NARROW_MODELS = {
    "least length": lambda b: convolved(b, b.input("x", ["N", 1, "L"])),
    "least sum of batches": pooled_hits,
    "multiple": lambda b: b.Reshape(b.input("x", ["N"]), [-1, 12]),
    "multiple above a least size": lambda b: b.Concat(
        b.TopK(b.input("x", ["N"]), [25], extra_outputs=["order"]),
        b.ReduceSum(b.Reshape("x", [-1, 12]), [1], keepdims=0),
        axis=0,
    ),
    "fixed product": lambda b: b.MatMul(b.Flatten(b.input("x", ["N", "H", "W"])), b.weight(28 * 28, 2)),
    "greatest length": positions_in_a_table,
    "scaled index": lambda b: b.Gather(b.input("x", ["N"]), b.Mul(b.input("i", ["E"], TensorProto.INT64), 100)),
    "least count from data": lambda b: b.TopK(
        b.Compress(b.input("x", ["N"]), b.input("keep", ["N"], TensorProto.BOOL)), [9], extra_outputs=["order"]
    ),
}


@pytest.mark.parametrize("limit", NARROW_MODELS)
def test_inputs_are_found_for_a_model_that_takes_few(limit):
    b = Builder()
    cases = agrees_with_onnx_runtime(b.model(NARROW_MODELS[limit](b)))
    assert all(y.size for case in cases for y in case.outputs.values())


def lstm(b, *lengths, **attributes):
    return b.LSTM(
        b.input("x", [4, "N", 3]), b.weight(1, 8, 3), b.weight(1, 8, 2), *lengths, hidden_size=2, **attributes
    )


WITHOUT_A_DEFAULT = {
    "draws random numbers": lambda b: b.RandomUniformLike(b.input("x", ["N"])),
    "'y' is empty or NaN": lambda b: b.Sqrt(b.Sub(b.input("x", ["N"]), 5.0), output="y"),
    "Gather node.*fails": lambda b: b.Gather(b.weight(3), b.Sub(b.input("i", ["N"], TensorProto.INT64), 100)),
    "division by zero": lambda b: b.Div(7, b.Div(b.input("i", ["N"], TensorProto.INT64), 100)),
    "LSTM node.*activations": lambda b: lstm(b, activations=["HardSigmoid", "Tanh", "Tanh"]),
    "LSTM node.*clip": lambda b: lstm(b, clip=0.5),
    "LSTM node.*sequence_lens": lambda b: lstm(b, "", b.input("n", ["N"], TensorProto.INT32)),
    "groups": lambda b: b.ConvTranspose(b.input("x", ["N", 2, 4]), b.weight(2, 1, 2), b.weight(2), group=2),
    "SAME_LOWER": lambda b: b.MaxPool(b.input("x", ["N", 2, 7]), kernel_shape=[2], auto_pad="SAME_LOWER"),
}


@pytest.mark.parametrize("cause", WITHOUT_A_DEFAULT)
def test_a_model_without_a_meaningful_default_asks_for_a_file(cause):
    b = Builder()
    with pytest.raises(ModelError, match=rf"{cause}.* Give a \.npz"):
        seeded(b.model(WITHOUT_A_DEFAULT[cause](b)))


def test_a_saturated_output_gets_a_note(caplog):
    seeded(mlp())
    assert not caplog.text
    b = Builder()
    seeded(b.model(b.Sigmoid(b.Add(b.input("x", ["N"]), 30.0), output="y")))
    assert "output 'y' hardly changes" in caplog.text


X, Y = np.ones((4, 6)), np.ones((4, 3))
BAD_FILES = {
    "it holds no arrays": {},
    "it has an array called 'x'": {"x": X},
    "case 'a': output 'y' is missing": {"a/in/x": X},
    "case 'a': input 'x' is missing": {"a/out/y": Y},
    "case 'a': the model has no input 'z'": {"a/in/x": X, "a/in/z": X, "a/out/y": Y},
    "case 'a': input 'x' has shape [6, 4], but the model takes [N, 6]": {"a/in/x": X.T, "a/out/y": Y},
    "case 'a': input 'x' has values that are not float32": {"a/in/x": X.astype(str), "a/out/y": Y},
    "output 'y' is empty or NaN in every case": {"a/in/x": X, "a/out/y": Y * np.nan, "b/in/x": X[:0], "b/out/y": Y[:0]},
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_file_that_does_not_fit_is_refused(message, tmp_path):
    np.savez(tmp_path / "r.npz", **BAD_FILES[message])
    with pytest.raises(ModelError, match=re.escape(f"r.npz: {message}")):
        read_cases(tmp_path / "r.npz", read(mlp())[1])


def test_a_file_is_never_unpickled_and_must_be_whole(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return (tmp_path / "mark").touch, ()

    graph = read(mlp())[1]
    np.savez(tmp_path / "objects.npz", **{"a/in/x": np.array([LeavesAMark()]), "a/out/y": Y})
    np.savez(tmp_path / "cut.npz", **{"a/in/x": X, "a/out/y": Y})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:-40])
    np.save(tmp_path / "one.npy", X)
    for name in ("objects.npz", "cut.npz", "one.npy"):
        with pytest.raises(ModelError, match=r"it is not a \.npz file, is damaged, or holds Python objects"):
            read_cases(tmp_path / name, graph)
    assert not (tmp_path / "mark").exists()
    with pytest.raises(ModelError, match="cannot read the file"):
        read_cases(tmp_path / "absent.npz", graph)


def test_a_trainers_predictions_fit_a_fixed_batch(tmp_path):
    x, y = np.arange(36.0).reshape(6, 6), np.arange(6.0)
    np.savez(tmp_path / "r.npz", **{"a/in/x": x, "a/out/y": y, "a/out/unused": y})
    cases = read_cases(tmp_path / "r.npz", read(mlp((6, 1)), dim={"N": 2})[1])
    assert [case.name for case in cases] == ["a, from row 0", "a, from row 2", "a, from row 4"]
    assert_close(cases[1].inputs | cases[1].outputs, {"x": x[2:4].astype("f"), "y": y[2:4, None].astype("f")})
