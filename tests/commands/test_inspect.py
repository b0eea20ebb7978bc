import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import sofiegen
from support.models import Builder, mlp, saved
from support.tools import ROOT

HOSTILE = "a\x1b[2J\x9b\x07\u202e\nPASSED"


@pytest.fixture
def facts(command):
    def of(model, *flags, status=0):
        path = model if isinstance(model, Path) else saved(model, Path("net.onnx"))
        result = command("inspect", path, "--json", *flags)
        assert result.status == status, result
        return json.loads(result.out)

    return of


def test_a_dense_network(facts, command):
    found = facts(mlp((6, 20, 3)), "--namespace", "reco::tagger")
    assert found["inputs"] == [{"name": "x", "type": "float32", "shape": ["N", 6]}]
    assert found["outputs"] == [{"name": "y", "type": "float32", "shape": ["N", 3]}]
    assert found["parameters"] == {"tensors": 4, "values": 6 * 20 + 20 + 20 * 3 + 3, "bytes": 4 * 203}
    assert found["operators"] == {"MatMul": 2, "Add": 2, "Relu": 2, "Softmax": 1}
    assert [(call["sizes"], call["multiply_adds"]) for call in found["calls"]] == [
        ({"N": 1}, 180),
        ({"N": 256}, 256 * 180),
    ]
    fused = [[node.split()[0] for node in step["nodes"]] for step in found["steps"] if step["kind"] == "dense"]
    assert fused == [["MatMul", "Add", "Relu"]] * 2
    assert found["unsupported"] == {} and found["refusal"] is None

    header = sofiegen.generate("net.onnx", "out", namespace="reco::tagger").header.read_text()
    assert len(found["signatures"]) == 3 and all(each.removesuffix(";") in header for each in found["signatures"])
    text = command("inspect", "net.onnx").out
    assert "MatMul 'MatMul0' + Add 'Add1' + Relu 'Relu2'" in text and "203 in 4 tensors, 812 bytes" in text


@pytest.mark.parametrize("backend", ["cpu", "blas", "sycl"])
def test_the_work_of_convolutions_and_loops(facts, backend):
    b = Builder()
    image = b.Conv(b.input("image", [2, 4, 9, 9]), b.weight(6, 2, 3, 3), group=2)
    states = b.RNN(b.input("steps", [7, 1, 3]), b.weight(1, 5, 3), b.weight(1, 5, 5), hidden_size=5)
    (call,) = facts(b.model(image, states), "--backend", backend)["calls"]
    assert call["multiply_adds"] == 2 * 6 * 7 * 7 * (2 * 3 * 3) + 7 * 5 * (3 + 5)


def test_operations_and_scratch_memory(facts):
    b = Builder()
    rows = b.Exp(b.Neg(b.input("x", ["N", 100])))
    calls = facts(b.model(b.ReduceSum(rows, [1]), b.ReduceMax(rows, [1])))["calls"]
    # Both reductions read the one tensor that is in memory. It takes whole cache lines, for a block of 48 rows.
    assert [(call["other_operations"], call["scratch_bytes"]) for call in calls] == [(400, 448), (102400, 19200)]


def test_work_that_depends_on_the_data_is_not_guessed(facts, command):
    b = Builder()
    x = b.input("x", [8])
    (call,) = facts(b.model(b.Exp(b.Compress(x, b.Greater(x, 0.0)))))["calls"]
    assert call["other_operations"] is None
    assert "varies" in command("inspect", "net.onnx").out


def test_a_forest(facts):
    found = facts(ROOT / "tests/data/xgboost/1.0.2-logistic.json", "--rounds", "2")
    (forest,) = found["forests"]
    assert forest["trees"] == 2 and forest["leaves"] == forest["splits"] + 2
    assert [step["kind"] for step in found["steps"]] == ["forest", "map"]
    assert facts(ROOT / "tests/data/tmva/tmva_grad.weights.xml.gz")["features"] == ["x0", "x1", "x2", "x3"]


def test_every_unsupported_operator_at_once(facts, command):
    b = Builder()
    inner = b.dense(b.input("x", ["N", 3]), 3, 2)
    model = b.model(b.StringNormalizer(b.Mine(b.Mine(inner, domain="reco"), domain="reco"), output="y"))
    found = facts(model, status=1)
    assert found["unsupported"] == {"StringNormalizer": ["y"], "reco.Mine": ["Mine2", "Mine3"]}
    assert found["inputs"][0]["shape"] == ["N", 3] and found["parameters"]["values"] == 8 and found["steps"] is None
    status, text, _ = command("inspect", "net.onnx")
    assert status == 1 and "reco.Mine         2 nodes" in text and "--operators" in text
    assert facts(model, "--outputs", inner).keys() == found.keys()


def test_another_refusal_still_shows_what_is_known(facts):
    b = Builder()
    found = facts(b.model(b.Add(b.input("x", None), np.arange(3))), status=1)
    assert "--shape" in found["refusal"] and found["operators"] == {"Add": 1} and found["inputs"][0]["name"] == "x"
    assert facts(mlp(), "--outputs", "misspelt", status=1)["parameters"] is None


@pytest.mark.parametrize("arguments", [["inspect"], ["inspect", "--json"], ["generate", "-o", "out"]])
def test_a_model_cannot_drive_the_terminal(command, arguments):
    b = Builder()
    x = b.Relu(b.input(HOSTILE, [f"{HOSTILE}N", 2]), name=HOSTILE, output=f"{HOSTILE}y")
    supported = b.model(x)
    b.nodes.append(onnx.helper.make_node(HOSTILE, [x], ["z"], domain=HOSTILE))
    printed = ""
    for model in supported, b.model("z"):
        _, out, err = command(*arguments, saved(model, Path("net.onnx")))
        printed += out + err
    assert "[2J" in printed and printed.replace("\n", "").isprintable() and "\nPASSED" not in printed
