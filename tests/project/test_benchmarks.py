"""That the benchmark runs, and compares before it times. Nothing here judges a time."""

import csv
import sys

import numpy as np
import onnx
import pytest

from benchmarks.inputs import normal_inputs, write_inputs
from benchmarks.networks.cases import REAL_MODELS
from benchmarks.race import Race
from support.models import Builder, mlp, onnx_runtime, saved
from support.tools import ROOT, folder_from_environment, run

pytestmark = pytest.mark.ci


def test_the_sofie_experiment(tmp_path):
    run(sys.executable, "-m", "benchmarks", "dense_10x50", "--rounds", 1, "--out", tmp_path, cwd=ROOT)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert {(int(row["batch"]), row["cache"], row["contender"]) for row in rows} == {
        (2**power, cache, contender)
        for power in range(11)
        for cache in ("warm", "flushed")
        for contender in ("cpu", "blas", "onnxruntime")
    }
    assert (tmp_path / "dense_10x50.png").read_bytes().startswith(b"\x89PNG")

    other = saved(mlp((100, 10)), tmp_path / "other.onnx")
    program, inputs = tmp_path / "dense_10x50/race", tmp_path / "dense_10x50/inputs_1"
    assert "cpu disagrees" in run(program, other, inputs, "warm", 1, 1, succeeds=False)


def several_inputs_and_outputs(last_scale=2.0):
    b = Builder()
    jets, tracks = b.input("jets", [None, 5]), b.input("tracks", [None, "tracks", 3])
    weights, hits = b.input("weights", [None, "tracks", 1]), b.input("hits", [None, 2, None])
    return b.model(b.dense(jets, 5, 4), b.Mul(tracks, weights), b.Mul(hits, last_scale))


def test_a_race_passes_every_size_and_compares_every_output(tmp_path):
    model = saved(several_inputs_and_outputs(), tmp_path / "model.onnx")
    race = Race(model, tmp_path, with_blas=False)
    inputs = write_inputs(normal_inputs(model, 3, {"tracks": 7, "hits_2": 11}), tmp_path / "inputs")
    _, times = race.run(inputs, "warm", rounds=10**9, seconds=0)
    assert list(times) == ["cpu", "onnxruntime"]

    other = saved(several_inputs_and_outputs(last_scale=3.0), tmp_path / "other.onnx")
    assert "output 2 of cpu disagrees" in run(tmp_path / "race", other, inputs, "warm", 1, 1, succeeds=False)


def test_the_table_of_networks_goes_on_after_a_failure(tmp_path):
    saved(mlp(), tmp_path / REAL_MODELS["LSTM_d10_L20_h8_B1"].file)
    options = ("--models", tmp_path, "--rounds", 1, "--out", tmp_path)
    output = run(sys.executable, "-m", "benchmarks.networks", "conv3d", "lstm", *options, cwd=ROOT, succeeds=False)
    header, _, row = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    assert len(row) == len(header) and all(row)
    assert row[0] == "LSTM_d10_L20_h8_B1"
    assert "Geometric mean over 1 of the 9" in output
    assert "Failed: Conv3d_d32_L4_B1." in output


@pytest.mark.parametrize("case", REAL_MODELS.values(), ids=REAL_MODELS)
def test_the_inputs_of_a_real_network_are_valid(case):
    model = folder_from_environment("SOFIE_MODELS") / case.file
    outputs = onnx_runtime(onnx.load(model), case.inputs(model))
    assert all(np.isfinite(values).all() and values.any() and len(values) == 1 for values in outputs.values())


def test_the_bounds(tmp_path):
    output = run(sys.executable, "-m", "benchmarks.bounds", "trkqual", "--seconds", 0, "--out", tmp_path, cwd=ROOT)
    header, _, row = (line.strip("| ").split(" | ") for line in output.splitlines())
    assert len(row) == len(header) and row[:2] == ["TrkQual_ANN1_v2", "1"] and all(float(x) > 0 for x in row[-3:])


def test_the_growth_of_the_generator():
    output = run(sys.executable, "-m", "benchmarks.scaling", "--scales", 1, cwd=ROOT)
    assert [line.split(" | ")[1] for line in output.splitlines()[2:]] == ["1,000", "1,000", "12"]


def test_the_forest_races(tmp_path):
    output = run(sys.executable, "-m", "benchmarks.forests", "--quick", "--rounds", 1, "--out", tmp_path, cwd=ROOT)
    assert all(contender in output for contender in ("trainer", "plain loop", "ONNX Runtime", "linked", "binned"))
    assert (tmp_path / "forest_depths.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.all
def test_the_device_race(tmp_path):
    options = ("Linear_64", "--pytorch", "cpu", "--batches", 3, "--rounds", 1, "--out", tmp_path)
    output = run(sys.executable, "-m", "benchmarks.devices", *options, cwd=ROOT)
    header, _, row = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    assert header[2:] == ["sycl", "sycl, oneMKL", "cpu", "PyTorch", "ONNX Runtime"]
    assert len(row) == len(header) and all(row)
