"""A dense network, a forest and a network of most other kernels, under the checks of under_load.cxx."""

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder
from support.programs import ONE_ISA, STRICT, cxx
from support.tmva_files import trained
from support.tools import ROOT, run

pytestmark = pytest.mark.ci


def dense():
    b = Builder()
    return b.model(b.dense(b.Tanh(b.dense(b.input("x", ["N", 4]), 4, 8)), 8, 1))


def mixed():
    """One number for each event. Its weights are far larger than its scratch memory."""
    b = Builder()
    hits, picks = b.input("hits", ["N", 4, "P"]), b.input("picks", ["M", 1], TensorProto.INT64)
    features = b.Relu(b.Conv(hits, b.weight(16, 4, 3), pads=[1, 1]))
    b.LSTM(b.Transpose(features, perm=[2, 0, 1]), b.weight(1, 32, 16), b.weight(1, 32, 8), hidden_size=8, output="all")
    scores = b.Softmax(b.Transpose(b.ReduceSum("all", [1, 3], keepdims=0)))
    leading = b.TopK(scores, [3], extra_outputs=["places"])
    picked = b.GatherElements(b.Add(scores, b.Cast(b.Mul(picks, 0), to=TensorProto.FLOAT)), picks, axis=1)
    table = b.Gather(np.ones((50_000, 2), "f"), b.ReduceSum("places", [1], keepdims=0))
    return b.model(b.dense(b.Concat(leading, picked, table, axis=1), 6, 1))


@pytest.mark.parametrize(
    ("compiler", "flags", "checks"),
    [
        ("g++", ["-O2"], ["thread_memory", "growth"]),
        ("g++", ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"], ["bad_calls", "no_memory"]),
        ("clang++", ["-O1", "-fsanitize=thread", "-DTHREAD_SANITIZER"], ["threads"]),
    ],
    ids=["memory", "address_sanitizer", "thread_sanitizer"],
)
def test_under_load(compiler, flags, checks, tmp_path):
    models = {"dense": dense(), "forest": trained("bagging"), "mixed": mixed()}
    sources = [sofiegen.generate(model, tmp_path, name=name).source for name, model in models.items()]
    program = ROOT / "tests/session/under_load.cxx"
    cxx(*STRICT, *flags, ONE_ISA, "-pthread", "-I.", program, *sources, "-o", "load", compiler=compiler, cwd=tmp_path)
    # Older sanitizers cannot start under a current kernel's address randomisation.
    assert run("setarch", "-R", "./load", *checks, cwd=tmp_path).split() == checks
