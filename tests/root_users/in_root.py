"""The checks of test_dataframe.py. The argument names one."""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import ROOT
from onnx import TensorProto

from sofiegen.root import declare

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS))

from support.models import Builder, mlp, onnx_runtime, read_reference  # noqa: E402

FOREST = TESTS / "data/tmva/tmva_grad.weights.xml.gz"


def values(frame, **expressions):
    """Each expression's value for every entry, in the order of the column `entry`."""
    for name, expression in expressions.items():
        frame = frame.Define(name, expression)
    columns = frame.AsNumpy(["entry", *expressions])
    return [columns[name][np.argsort(columns["entry"])] for name in expressions]


def entries(count, **options):
    return ROOT.RDataFrame(count, **options).Define("entry", "int(rdfentry_)")


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.ravel(expected), 1e-4, 1e-5)


def numbers_and_objects_in_threads():
    ROOT.EnableImplicitMT(4)
    (inputs, *_), (outputs, *_) = read_reference(FOREST)
    x, y = (np.tile(array, (50, 1)) for array in (inputs["x"], outputs["y"]))
    columns = {f"x{k}": x[:, k].astype("d" if k % 2 else "f") for k in range(4)}
    frame = ROOT.RDF.FromNumpy(columns | {"entry": np.arange(len(x))})
    assert frame.GetNSlots() > 1
    frame = frame.Define("many", "ROOT::RVecD(entry % 3, x0)")
    by_name = declare(FOREST)
    assert declare(FOREST) == by_name
    per_object = declare(FOREST, ["many", "x1", "x2", "x3"])
    frame = frame.Define("both", declare(FOREST, outputs=["margin", "y"]))
    number, objects, member, margin = values(
        frame, number=by_name, objects=per_object, member="both.out_y", margin="both.out_margin"
    )
    assert number.dtype == np.float32
    assert_close(number, y)
    assert_close(member, y)
    assert_close(np.where(y.ravel() == -999, -999, np.tanh(margin)), y)
    assert [len(each) for each in objects] == [entry % 3 for entry in range(len(x))]
    assert_close(np.concatenate([np.asarray(each, "f") for each in objects]), np.repeat(y, np.arange(len(x)) % 3))


def doubles_keep_their_digits():
    """The model gives 1 up to 1700000010.5, then 2 up to 1700000020.5. As floats, all these times are 1.7e9."""
    model = TESTS / "data/lightgbm/close_cuts.txt"
    frame = entries(3).Define("time", "1.7e9 + 10 + 6 * entry").Define("energy", "1.f")
    double, integer, single, objects = values(
        frame,
        as_double=declare(model),
        as_integer=declare(model, ["int(time)", "energy"]),
        as_float=declare(model, ["float(time)", "energy"]),
        objects=declare(model, ["ROOT::RVecD{time, time + 6}", "energy"]),
    )
    assert (list(double), list(integer), list(single)) == ([1, 2, 3], [1, 2, 3], [1, 1, 1])
    assert [list(each) for each in objects] == [[1, 2], [2, 3], [3, 3]]


def several_inputs_and_outputs():
    b = Builder()
    tracks = b.ReduceSum(b.MatMul(b.weight(3, 2), b.input("tracks", ["N", 2, "n"])), [2], keepdims=0)
    kind = b.Gather(b.weight(200, 3), b.input("kind", ["N"], TensorProto.INT32))
    scores = b.Add(b.Add(tracks, kind), b.dense(b.Flatten(b.input("hits", ["N", 2, 2])), 4, 3), output="a.b")
    model = b.model(scores, b.ArgMax(scores, axis=1, keepdims=0, output="best"), b.NonZero(b.Relu(scores), output="at"))
    frame = entries(4).Define("pt", "ROOT::RVecF(entry, 1.5f)").Define("charge", "std::vector<int>(entry, -1)")
    frame = frame.Define("hits", "ROOT::RVecD{1., 2., 3., 1. * entry}")

    def call(**changes):
        return declare(model, {"kind": "entry", "hits": "hits", "tracks": ["pt", "charge"]} | changes)

    actual = values(frame.Define("y", call()), scores="y.out_a_b", best="y.out_best", at="y.out_at")
    assert actual[1].dtype == np.int64
    for entry in range(4):
        inputs = {
            "tracks": np.float32([[[1.5] * entry, [-1] * entry]]),
            "kind": np.int32([entry]),
            "hits": np.float32([[[1, 2], [3, entry]]]),
        }
        for column, expected in zip(actual, onnx_runtime(model, inputs).values(), strict=True):
            assert_close(np.ravel(column[entry]), expected)

    for changes, message in [
        ({"tracks": ["pt", "hits"]}, "collections of 0 and 4 elements"),
        ({"hits": "pt"}, r"input 'hits' of shape \[N, 2, 2\] needs 4 values, and its columns have 0"),
        ({"kind": "1ll << 32"}, "4294967296 does not fit the type of input 'kind'"),
        ({"kind": "200"}, "Gather"),
    ]:
        with pytest.raises(Exception, match=message):
            values(frame.Define("y", call(**changes)), best="y.out_best")
    with pytest.raises(Exception, match="error occurred during just-in-time compilation"):
        frame.Define("y", call(kind="0.5"))


def shapes():
    frame = entries(3).Define("a", "ROOT::RVecF(entry, 0.5f) + entry").Define("pair", "ROOT::RVecF{1, 2}")
    one, other, wide = mlp((2, 3), batch=1), mlp((2, 3), batch=1, seed=1), mlp((600, 2))
    b = Builder()
    padded = b.model(b.MatMul(b.input("x", ["N", 2, 3]), b.weight(3, 2)))
    *models, many, table = values(
        frame,
        one=declare(one, ["a", "entry"]),
        other=declare(other, ["a", "entry"]),
        many=declare(wide, [f"entry + {k % 7}" for k in range(600)]),
        table=declare(padded, ["pair", "entry", "-pair"]),
    )
    for entry in range(3):
        for model, column in zip((one, other), models, strict=True):
            row = onnx_runtime(model, {"x": np.float32([[entry + 0.5, entry]])})["y"]
            assert_close(column[entry], np.repeat(row, entry, axis=0))
        assert_close(many[entry], onnx_runtime(wide, {"x": np.float32([entry + np.arange(600) % 7])})["y"])
        (expected,) = onnx_runtime(padded, {"x": np.float32([[[1, entry, -1], [2, entry, -2]]])}).values()
        assert_close(table[entry], expected)
    with pytest.raises(Exception, match="takes 2 objects, and its columns have 0"):
        values(frame, table=declare(padded, ["a", "a", "a"]))


def jets(count=4):
    """Entry e has e jets, and its jet j has 2 * j tracks: one nested column, and one flat as in NanoAOD."""
    frame = entries(count).Define("n", "ROOT::RVecI n(entry); for (int j = 0; j < entry; ++j) n[j] = 2 * j; return n;")
    frame = frame.Define("pt", "ROOT::RVecD(n) + 0.5").Define("d0", "ROOT::RVecF(ROOT::VecOps::Range(Sum(n))) / 4")
    return frame.Define("z0", "return Map(n, [](int k) { return ROOT::RVecF(ROOT::VecOps::Range(k)) - 1; });")


def tracks_of(jet):
    return np.float32([[(jet * (jet - 1) + track) / 4, track - 1] for track in range(2 * jet)]).reshape(-1, 2)


def jets_with_their_tracks():
    b = Builder()
    mask = b.Cast(b.Unsqueeze(b.input("mask", ["N", "L"], TensorProto.BOOL), [2]), to=TensorProto.FLOAT)
    x = b.Mul(b.dense(b.Tanh(b.dense(b.input("tracks", ["N", "L", 2]), 2, 3)), 3, 3), mask, output="origin")
    pooled = b.Add(b.ReduceSum(x, [1], keepdims=0), b.dense(b.input("jet", ["N", 2]), 2, 3), output="flavour")
    model = b.model(pooled, x)
    call = declare(model, {"jet": ["pt", "entry"], "tracks": ["d0", "z0"], "mask": "true"}, each={"L": "n"})
    flavour, origin = values(jets().Define("y", call), flavour="y.out_flavour", origin="y.out_origin")
    for entry in range(4):
        assert (len(flavour[entry]), len(origin[entry])) == (3 * entry, entry)
        for jet in range(entry):
            feeds = {"jet": np.float32([[2 * jet + 0.5, entry]]), "tracks": tracks_of(jet)[None]}
            expected = onnx_runtime(model, feeds | {"mask": np.ones((1, 2 * jet), bool)})
            assert_close(np.asarray(flavour[entry])[3 * jet : 3 * jet + 3], expected["flavour"])
            assert_close(list(origin[entry][jet]), expected["origin"])


def ragged_forms_and_mistakes():
    """Channels first through a shared layer, with no batch and a second length. Then an output that grows."""
    b = Builder()
    hidden = b.dense(b.Transpose(b.input("tracks", [2, "L"])), 2, 300)
    pooled = b.ReduceSum(b.Sin(b.dense(b.Softmax(hidden, axis=0), 300, 400)), keepdims=0)
    model = b.model(b.Add(pooled, b.ReduceSum(b.input("hits", ["H"]), keepdims=0), output="y"))
    b = Builder()
    growing = b.model(b.NonZero(b.input("x", ["L"])))
    frame = jets().Define("one", "ROOT::RVecI(entry, 1)")

    def call(tracks=("d0", "z0"), **each):
        return declare(model, {"tracks": tracks, "hits": "pt"}, each={"L": "z0", "H": "one"} | each)

    score, found = values(frame, score=call(), found=declare(growing, "z0", each={"L": "n"}))
    for entry in range(4):
        feeds = [{"tracks": tracks_of(jet).T.copy(), "hits": np.float32([2 * jet + 0.5])} for jet in range(entry)]
        expected = [onnx_runtime(model, each)["y"] if each["tracks"].size else 0.5 for each in feeds]
        np.testing.assert_allclose(list(score[entry]), expected, 1e-3)
        assert [list(each) for each in found[entry]] == [[k for k in range(2 * j) if k != 1] for j in range(entry)]
    for wrong, message in [
        (call(L="n + 1"), "column 0 of input 'tracks' .* has 0 values, where 1 are needed"),
        (call(L="Reverse(n)"), "column 1 of input 'tracks' .* has 0 values in item 0, where 2 are needed"),
        (call(L="n - 1"), "item 0 has a negative size"),
        (call(L="ROOT::RVecL(n) + (1l << 62)"), "the items are too large"),
        (call(H="ROOT::RVecI{1}"), "collections of 0 and 1 elements"),
    ]:
        with pytest.raises(Exception, match=message):
            values(frame, y=wrong)


def twice_on_a_dask_cluster():
    """The second run writes the library again, under a worker that has it loaded."""
    local_cluster = runpy.run_path(TESTS.parent / "examples/root/dataframe.py")["local_cluster"]
    model = mlp((2, 4, 3))
    expected = onnx_runtime(model, {"x": np.float32([[entry / 100, 1] for entry in range(200)])})["y"][:, 0].sum()
    with local_cluster() as cluster, cluster.get_client() as client:
        workers = client.run(os.getpid)
        frame = entries(200, executor=client, npartitions=2).Define("y", declare(model, ["entry / 100.", "1"]) + "[0]")
        for _ in range(2):
            assert frame.Sum("y").GetValue() == pytest.approx(expected, 1e-5)
        assert client.run(os.getpid) == workers


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print(sys.argv[1], "passed")
