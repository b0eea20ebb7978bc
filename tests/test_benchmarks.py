"""That the benchmark runs, and compares before it times. Nothing here judges a time."""

import csv
import sys

import pytest

from support.models import mlp, saved
from support.tools import ROOT, run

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
    assert "cpu disagrees" in run(tmp_path / "dense_10x50/race", "other", other, 1, "warm", 1, succeeds=False)


def test_the_forest_races(tmp_path):
    output = run(sys.executable, "-m", "benchmarks.forests", "--quick", "--rounds", 1, "--out", tmp_path, cwd=ROOT)
    assert all(contender in output for contender in ("trainer", "plain loop", "ONNX Runtime", "linked", "binned"))
    assert (tmp_path / "forest_depths.png").read_bytes().startswith(b"\x89PNG")
