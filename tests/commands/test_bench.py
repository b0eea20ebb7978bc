import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from sofiegen.checking.harness.program import read_subject
from sofiegen.commands.calls import from_file
from sofiegen.commands.timing import seconds_per_call
from sofiegen.options import Options
from support import boosters, custom_operators
from support.devices import Build
from support.models import Builder, mlp, saved
from support.programs import ONE_ISA, STRICT, cxx
from support.tools import ROOT, run

CXX, PYTHON = "sofiegen, C++", "sofiegen, Python"


def bench(*arguments):
    """In a process of its own, since OpenVINO would leave a library in this one that SYCL's tests cannot use."""
    return json.loads(subprocess.check_output([sys.executable, "-m", "sofiegen", "bench", *arguments, "--json"]))


def timed(results):
    """The contenders that have a time at every batch size, without their versions."""
    times = [batch["microseconds_per_event"] for batch in results["batches"]]
    return [re.sub(r" \d.*", "", name) for name in times[0] if all(each[name] > 0 for each in times)]


def test_contenders_take_turns_and_one_slow_round_does_not_count():
    order = []

    def timer(name, seconds):
        def seconds_for(calls):
            order.append(name)
            return calls * seconds * (100 if order.count(name) == 13 else 1)

        return seconds_for

    assert seconds_per_call({"a": timer("a", 0.5), "b": timer("b", 0.125)}) == {"a": 0.5, "b": 0.125}
    assert "".join(order[-8:]) == "aabbaabb"


@pytest.mark.all
def test_a_missing_peer_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setitem(sys.modules, "openvino", None)
    b = Builder()
    model = saved(b.model(b.Relu(b.input("x", [8, 3]))), Path("net.onnx"))
    status, out, _ = command("bench", model, "--without", "profile", "--weights", "file")
    assert status == 0 and "pip install onnxruntime" in out and "The batch size is fixed" in out
    assert "\n       8  " in out and PYTHON not in out and "profile" not in out


def test_refusals_come_before_any_compiling(command, monkeypatch):
    os.environ["CXX"] = "no-such-compiler"
    model = saved(mlp(), Path("net.onnx"))
    assert "smaller --batches" in command("bench", model, "--batches", f"1,{2**40}").err
    assert ".png" in command("bench", model, "--plot", "net.onnx").err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert '".[bench]"' in command("bench", model, "--plot", "a.png").err
    with pytest.raises(SystemExit, match="2"):
        command("bench", model, "--batches", "0")


def doubling(shape):
    b = Builder()
    return saved(b.model(b.Mul(b.input("x", shape), 2.0)), Path("net.onnx"))


def calls_in(arrays, shape, batches=None):
    np.savez("events.npz", **arrays)
    graph = read_subject(str(doubling(shape)), Options()).interface.graph
    return [[call["x"].tolist() for call in calls] for _, calls in from_file(Path("events.npz"), graph, batches)]


def test_the_calls_in_a_file():
    rows = [[1, 2], [3, 4], [5, 6]]
    assert calls_in({"x": rows}, ["N", 2]) == [[rows]]
    assert calls_in({"x": rows}, [1, 2]) == [[[row] for row in rows]]
    cases = {"a/in/x": rows, "a/out/other": [0], "b/in/x": rows[:1], "c/in/x": rows[2:]}
    assert calls_in(cases, ["N", 2]) == [[rows[:1], rows[2:]], [rows]]
    singles, fours = calls_in({"x": rows}, ["N", 2], [1, 4])
    assert singles[:4] == [[row] for row in (rows * 2)[:4]] and fours[:2] == [(rows * 3)[:4], (rows * 3)[4:8]]


@pytest.mark.parametrize(
    ("arrays", "shape", "message"),
    [
        ({"y": [[1, 2]]}, ["N", 2], "inputs events.npz: the model has no input 'y'"),
        ({}, ["N", 2], "input 'x' is missing"),
        ({"a/in/x": [[1, 2, 3]]}, ["N", 2], "case 'a': input 'x' has shape [1, 3]"),
        ({"x": [[1, 2]]}, [1, "L"], "do not all start with one dynamic size"),
        ({"x": np.zeros((0, 2))}, ["N", 2], "no rows"),
    ],
)
def test_inputs_that_do_not_fit(command, arrays, shape, message):
    np.savez("events.npz", **arrays)
    assert message in command("bench", doubling(shape), "--inputs", "events.npz", "--batches", "4").err


@pytest.mark.ci
def test_every_contender_gets_the_inputs_of_a_file_and_openvino_reports_nothing():
    b = Builder()
    model = saved(b.model(b.Reshape(b.input("x", ["N"]), b.input("shape", [2], TensorProto.INT64))), Path("net.onnx"))
    np.savez("events.npz", x=np.arange(6), shape=[2, 3])  # No made-up shape would do.
    # This stands in front of the real package, so that a failure of the test reports nothing either.
    Path("openvino_telemetry.py").write_text("raise SystemExit('its telemetry was imported')")
    results = bench(model, "--inputs", "events.npz", "--without", "profile")
    assert timed(results) == [CXX, PYTHON, "ONNX Runtime", "OpenVINO"] and not results["notes"]
    assert [batch["sizes"] for batch in results["batches"]] == [{"N": 6}]


def test_ordinary_code_has_no_marks():
    assert "sofie_harness" not in sofiegen.generate(mlp(), "out").source.read_text()


@pytest.mark.ci
def test_the_profile_finds_the_dear_layers_inside_an_optimised_chain():
    os.environ["CXX"] = "c++ -DSOFIE_INSTRUCTION_SETS=baseline"
    results = bench(saved(mlp((4, 128, 384, 384, 4)), Path("net.onnx")), "--without", "peers", "--batches", "1,64")
    assert results["steps"][0]["kind"] == "chain" and timed(results) == [CXX]
    profile = results["batches"][1]["profile"]
    shares = [share for share, step in zip(profile["shares"], results["steps"], strict=True) if step["kind"] == "dense"]
    # The four layers have 0.3, 25, 74 and 0.8 per cent of the multiply-adds.
    assert shares == pytest.approx([0.003, 0.25, 0.74, 0.008], abs=0.12) and profile["samples"] > 100
    assert profile["kinds"]["dense"] == pytest.approx(sum(shares))
    assert sum(profile["kinds"].values()) == pytest.approx(sum(profile["shares"]))


@pytest.mark.all
def test_the_profile_looks_inside_a_loop_and_the_plot_takes_any_name():
    b = Builder()
    steps = b.input("steps", [50, 1, 1])
    model = b.model(b.RNN(steps, b.weight(1, 128, 1), b.weight(1, 128, 128), hidden_size=128, name="$\\broken{\x1b"))
    results = bench(saved(model, Path("$^^$.onnx")), "--without", "peers", "--plot", "plots/net.svg")
    _, dearest = max(zip(results["batches"][0]["profile"]["shares"], results["steps"], strict=True), key=lambda x: x[0])
    assert (dearest["kind"], dearest["depth"]) == ("dense", 1)
    assert "share of the C++ time" in Path("plots/net.svg").read_text()


@pytest.mark.all
def test_custom_operators_are_timed_without_the_peer():
    flags = "--operators", custom_operators.write_operators(Path()), "--batches", "4", "--without", "profile"
    results = bench(saved(custom_operators.every_use()[0], Path("net.onnx")), *flags, "--header-only")
    assert timed(results) == [CXX] and "ONNX Runtime" in results["notes"][0]


@pytest.mark.parametrize(
    "trainer", [pytest.param("XGBoost", marks=pytest.mark.ci), pytest.param("LightGBM", marks=pytest.mark.all)]
)
def test_a_forest_beside_its_trainer_and_its_converters(trainer):
    import lightgbm
    import xgboost

    x, target = boosters.training_data(0)
    if trainer == "XGBoost":
        booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(x, target), 4)
        booster.set_attr(best_iteration="2")
        Path("trees").write_bytes(booster.save_raw())
    else:
        lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, target), 4).save_model("trees")
    np.savez("events.npz", x=x)
    # Made-up rows lie on the cuts, where oneDAL parts from LightGBM.
    inputs = ["--inputs", "events.npz"] * (trainer == "LightGBM")
    arguments = "bench", "trees", "--batches", "64", "--without", "profile", "--json", *inputs
    process = subprocess.run([sys.executable, "-m", "sofiegen", *arguments], capture_output=True, text=True, check=True)
    results = json.loads(process.stdout)
    assert timed(results) == [CXX, PYTHON, trainer, "tl2cgen", "oneDAL"] and not results["notes"]
    assert process.stderr.count("stopping at its best_iteration") == (trainer == "XGBoost")


@pytest.mark.all
def test_keras_and_pytorch_beside_onnx_runtime():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras
    import torch

    keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, "tanh")]).save("net.keras")
    torch.jit.trace(torch.nn.Linear(3, 4).eval(), torch.randn(5, 3)).save("net.pt")
    for tool, *model in ("Keras", "net.keras"), ("PyTorch", "net.pt", "--shape", "input=N,3"):
        results = bench(*model, "--batches", "64", "--without", "profile")
        assert timed(results) == [CXX, PYTHON, tool, "ONNX Runtime", "OpenVINO"] and not results["notes"]


@pytest.mark.all
def test_sycl_beside_openvino():
    with Build("sycl").environment():
        results = bench(saved(mlp(), Path("net.onnx")), "--backend", "sycl", "--batches", "4")
    assert timed(results) == [CXX, PYTHON, "ONNX Runtime", "OpenVINO"] and results["isa"].startswith("sycl")


@pytest.mark.ci
def test_the_example():
    out = run(ROOT / "examples/commands/run", env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})
    assert "Gemm 'dense1' + Relu 'relu1'" in out and "PASSED" in out and "note:" not in out
    assert "sofiegen, Python  ONNX Runtime" in out and "1 event  256 events  steps  kind" in out
    assert Path("tagger.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.ci
def test_a_graph_networks_edges_stay_inside_every_batch(command):
    b = Builder()
    model = saved(
        b.model(b.Gather(b.input("hits", ["N", 3]), b.input("edges", ["E"], TensorProto.INT32))), Path("g.onnx")
    )
    assert timed(bench(model, "--batches", "1,5", "--without", "profile")) == [CXX, PYTHON, "ONNX Runtime", "OpenVINO"]
    command("generate", model, "-o", ".")
    command("benchmark-source", model, "-o", "time.cxx", "--include", "g.hxx")
    cxx(*STRICT, ONE_ISA, "time.cxx", "g.cxx", "-o", "timer")
    assert "N = 4096, E = 4096" in run("./timer")
