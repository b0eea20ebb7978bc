"""`run_each` on jagged Awkward arrays gives what ONNX Runtime or the trainer gives for each item."""

import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.jit.plugin import Plugin
from support.models import Builder, mlp, onnx_runtime
from support.tools import ROOT

pytestmark = pytest.mark.ci

JETS, TRACKS = [2, 0, 3, 1, 0], [3, 0, 1, 5, 3, 2]


@pytest.fixture
def ak():
    import awkward

    return awkward


def compiled(source, **flags):
    with mock.patch.dict("os.environ", CXX=str(ROOT / "tests/support/quick_cxx")):
        return sofiegen.compile(source, **flags)


def numbers(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f")


def approximately(expected):
    return list(map(approximately, expected)) if isinstance(expected, list) else pytest.approx(expected, 1e-4, 1e-5)


def assert_same(actual, expected, kind):
    assert str(actual.type) == kind
    assert actual.tolist() == approximately(expected)


def tagger(batch):
    b = Builder()
    jet, tracks = b.input("jet", [*(batch or [1]), 2]), b.input("tracks", [*batch, "L", 3])
    mask = b.Cast(b.Unsqueeze(b.input("mask", [*batch, "L"], TensorProto.BOOL), [-1]), to=TensorProto.FLOAT)
    x = b.Mul(b.Tanh(b.dense(tracks, 3, 2)), mask, output="origin")
    pairs = b.MatMul(x, b.Transpose(x, perm=[0, 2, 1] if batch else [1, 0]), output="pairs")
    return b.model(b.Add(jet, b.ReduceSum(x, [-2], keepdims=0), output="flavour"), x, pairs)


def tagger_inputs(ak):
    tracks = ak.unflatten(numbers(sum(TRACKS), 3), TRACKS)
    return {"jet": ak.Array(numbers(len(TRACKS), 2)), "tracks": tracks, "mask": tracks[:, :, 0] > -1}


@pytest.mark.parametrize(
    "batch", [["N"], pytest.param([1], marks=pytest.mark.all), pytest.param([], marks=pytest.mark.all)], ids=str
)
def test_jets_of_tracks(ak, batch):
    source, jets = tagger(batch), tagger_inputs(ak)
    model, expected = pickle.loads(pickle.dumps(compiled(source))), {"flavour": [], "origin": [], "pairs": []}
    for jet, tracks, mask in zip(*jets.values(), strict=True):
        rows = {"tracks": np.asarray(tracks), "mask": np.asarray(mask)}
        feeds = {"jet": np.asarray(jet)[None]} | {name: x[None] if batch else x for name, x in rows.items()}
        empty = {"flavour": feeds["jet"], "origin": np.empty([1] * len(batch) + [0])}
        found = onnx_runtime(source, feeds) if len(tracks) else empty | {"pairs": empty["origin"]}
        for name, y in found.items():
            expected[name].append((y[0] if batch or name == "flavour" else y).tolist())
    kinds = {"flavour": "2 * float32", "origin": "var * 2 * float32", "pairs": "var * var * float32"}
    events = {name: ak.unflatten(x, JETS) for name, x in jets.items()}
    record = ak.zip(dict(reversed(events.items())), depth_limit=2)
    tracks = events["tracks"]
    columns = events | {"tracks": ak.zip({name: tracks[..., k] for k, name in enumerate("cab")})}
    from_lists = {name: ak.Array(x.tolist()) for name, x in events.items()}
    optional = {name: ak.mask(x, np.ones(5, bool)) for name, x in events.items()}
    forms = [model.run_each(given) for given in (events, record, columns, from_lists, optional)]
    for name, kind in kinds.items():
        assert_same(model.run_each(jets | {"jet": np.asarray(jets["jet"])})[name], expected[name], f"6 * {kind}")
        by_event = ak.unflatten(ak.Array(expected[name]), JETS)
        for outputs in forms:
            assert_same(outputs[name], by_event.tolist(), f"5 * var * {kind}")
        for choice in ([3, 0, 0], np.s_[2:], np.s_[::-1, 1:], np.s_[:0], [1, 4], events["jet"][..., 0] > 0):
            chosen = by_event[choice]
            assert_same(model.run_each(record[choice])[name], chosen.tolist(), f"{len(chosen)} * var * {kind}")


def test_what_is_refused(ak):
    model, events = compiled(tagger(["N"])), {name: ak.unflatten(x, JETS) for name, x in tagger_inputs(ak).items()}
    jet, tracks, mask = events.values()
    for changes, message in [
        ({"mask": mask[:4]}, "input 'mask' has 4 entries, but input 'jet' has 5"),
        ({"mask": mask[:, :2]}, r"input 'mask' has 2 entries at \[2\], but input 'jet' has 3"),
        ({"mask": mask[:, :, :4]}, r"input 'mask' .* item \[2, 1\] has L = 4, but 5 in input 'tracks'"),
        ({"tracks": tracks[..., :2]}, r"input 'tracks' .* item \[0, 0\] has 2 entries in place of 3"),
        ({"tracks": ak.Array([[[[1, 2, 3], [1]], []], [], [[]] * 3, [[]], []])}, r"1 entries at \[0, 0, 1\] but 3"),
        ({"jet": ak.mask(jet, ak.num(tracks, 2) != 5)}, r"input 'jet' has None at \[2, 1\]"),
        ({"jet": ak.Array([[[1, 2], 3]])}, "input 'jet' mixes types"),
        ({"jet": numbers(2)}, "Both need the same axes in front"),
        ({"jet": {"a": jet[..., 0], "b": jet[..., 1]}}, "the model has no feature names"),
        ({"jet": ak.Array({"a": jet[..., 0], "b": np.ones(5)})}, "column 'b' of input 'jet' has 1 axes"),
        (
            {"jet": ak.Array({"a": jet[..., 0], "b": jet[:, :2, 0]})},
            r"column 'b' of input 'jet' has 2 entries at \[2\]",
        ),
        ({"mask": ak.ones_like(mask, dtype=int) * 2}, "input 'mask' takes bool"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.run_each(events | changes)
    with pytest.raises(ValueError, match=r"input 'jet' is jagged \(5 \* var \* 2 \* float32\). Give it to `run_each`"):
        model.run(events)
    with pytest.raises(ValueError, match="Use `run` for one dict"):
        model.run_each({"jet": numbers(1, 2), "tracks": numbers(1, 1, 3), "mask": [[True]]})


def test_shapes_are_asked_once_for_each_set_of_sizes(ak):
    model, jets = compiled(tagger(["N"])), {name: x[np.arange(600) % 6] for name, x in tagger_inputs(ak).items()}
    with mock.patch.object(Plugin, "output_shapes", autospec=True, side_effect=Plugin.output_shapes) as asked:
        model.run_each(jets)
    assert asked.call_count == len(set(TRACKS))


def test_a_forest_gives_its_trainers_answer_for_doubles(ak, monkeypatch):
    import lightgbm

    rows = np.stack([1.7e9 + 6 * np.arange(6), np.ones(6)], 1)  # As floats, these times are all the same.
    data = lightgbm.Dataset(np.tile(rows, (30, 1)), np.tile(np.arange(6), 30), feature_name=["time", "energy"])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 2)
    model, expected = compiled(booster), ak.unflatten(booster.predict(rows)[:, None], JETS).tolist()
    assert len(set(ak.ravel(expected))) == 6
    time, energy = (ak.unflatten(column, JETS) for column in rows.T)
    columns = {"other": np.arange(5), "energy": energy, "time": time}
    monkeypatch.setattr("sofiegen.jit.jagged_call._MOST_JOINED", 7)  # So that the last call is a shorter one.
    for given in (ak.unflatten(rows, JETS), columns, ak.Array(columns), ak.zip(columns), {"x": ak.zip(columns)}):
        assert_same(model.run_each(given)["y"], expected, "5 * var * 1 * float32")
    assert_same(model.run_each(ak.zip(columns)[:0])["y"], [], "0 * var * 1 * float32")
    with pytest.raises(ValueError, match="column 'time' is jagged"):
        model.run(columns)


def test_rows_that_affect_each_other_stay_in_their_event(ak):
    b = Builder()
    hits, edges = b.input("hits", ["N", 2]), b.input("edges", [2, "E"], TensorProto.INT64)
    shares = b.Softmax(hits, axis=0, output="shares")
    lengths = b.Sub(*(b.Gather(shares, b.Gather(edges, end)) for end in (0, 1)), output="lengths")
    source = b.model(shares, lengths, b.NonZero(b.Greater(hits, 0.0), output="at"))
    pairs = [[[0, 1, 2], [1, 2, 0]], [[], []], [[1], [0]]]
    events = {"hits": ak.unflatten(numbers(6, 2), [3, 1, 2]), "edges": ak.Array(pairs)}
    expected = [
        onnx_runtime(source, {"hits": np.asarray(x), "edges": np.array(pair, int)})
        for x, pair in zip(events["hits"], pairs, strict=True)
    ]
    model, ends = compiled(source), ak.zip({"start": events["edges"][:, 0], "end": events["edges"][:, 1]})
    for given in (events, events | {"edges": ends}):
        for name, kind in {
            "shares": "var * 2 * float32",
            "lengths": "var * 2 * float32",
            "at": "2 * var * int64",
        }.items():
            assert_same(model.run_each(given)[name], [each[name].tolist() for each in expected], f"3 * {kind}")
    assert str(model.run_each({name: x[:0] for name, x in events.items()})["at"].type) == "0 * 2 * var * int64"
    with pytest.raises(ValueError, match="leaves no axis in front to count the items"):
        model.run_each({name: x[0] for name, x in events.items()})


@pytest.mark.all
def test_a_first_axis_that_may_not_be_a_batch_is_never_taken_for_one(ak):
    b = Builder()
    source = b.model(b.Softmax(b.ReduceSum(b.input("x", ["N", "L", 3]), [1], keepdims=0), axis=0, output="y"))
    model, jets = compiled(source), tagger_inputs(ak)["tracks"]
    for given in (jets, ak.unflatten(jets, JETS)):
        with pytest.raises(ValueError, match=r"rows along N may affect each other.* dim=\{'N': 1\}"):
            model.run_each(given)
    padded = ak.unflatten(numbers(6, 4, 3), JETS)
    expected = [onnx_runtime(source, {"x": np.asarray(x)})["y"].tolist() if len(x) else [] for x in padded]
    assert_same(model.run_each(padded)["y"], expected, "5 * var * 3 * float32")
    assert_same(compiled(source, dim={"N": 1}).run_each(jets)["y"], [[1.0] * 3] * 6, "6 * 3 * float32")


@pytest.mark.all
def test_channels_first_with_two_lengths_and_unnamed_batches(ak):
    b = Builder()
    tracks, vertices = b.input("tracks", [None, 3, "L"]), b.input("vertices", [None, 2, "V"])
    parts = (b.ReduceSum(b.MatMul(b.weight(2, n), x), [2], keepdims=0) for n, x in [(3, tracks), (2, vertices)])
    source = b.model(b.Add(*parts, output="y"), b.Neg(tracks, output="negated"))
    rows = {"tracks": ak.unflatten(numbers(9, 3), [2, 4, 3]), "vertices": ak.unflatten(numbers(5, 2), [3, 1, 1])}
    items = [{name: np.asarray(x[k]).T[None] for name, x in rows.items()} for k in range(3)]
    records = {name: ak.zip({f"f{k}": x[..., k] for k in range(len(x[0, 0]))}) for name, x in rows.items()}
    arrays = {name: ak.Array([item[name][0].tolist() for item in items]) for name in rows}
    model = compiled(source)
    for name, kind in {"y": "2", "negated": "3 * var"}.items():
        expected = [onnx_runtime(source, item)[name][0].tolist() for item in items]
        for given in (records, arrays):
            assert_same(model.run_each(given)[name], expected, f"3 * {kind} * float32")


@pytest.mark.all
def test_a_column_for_each_input_and_a_seed_for_each_item(ak):
    b = Builder()
    model = compiled(b.model(b.Sub(b.input("pt", ["N", 1]), b.input("eta", ["N", 1]), output="y")))
    pt = ak.unflatten(numbers(6), JETS)
    found = model.run_each(ak.zip({"eta": pt * 3, "pt": pt}))["y"]
    assert_same(found, (pt * -2)[..., None].tolist(), "5 * var * 1 * float32")
    b = Builder()
    noisy = compiled(b.model(b.RandomNormalLike(b.input("x", ["N"]), output="y")))
    expected = [noisy.run(np.asarray(x), seed=4 + k)["y"].tolist() for k, x in enumerate(pt)]
    assert noisy.run_each(pt, seed=4)["y"].tolist() == expected


@pytest.mark.all
def test_awkward_is_not_imported_for_lists(tmp_path):
    (tmp_path / "m.onnx").write_bytes(mlp((1, 1)).SerializeToString())
    code = "import sys, sofiegen; sofiegen.compile('m.onnx').run_each([[[1]]]); assert 'awkward' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
