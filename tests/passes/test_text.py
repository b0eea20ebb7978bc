"""The printer of graphs and programs, and `generate --show-passes`."""

import re

import pytest
from onnx import TensorProto

from sofiegen import passes
from sofiegen.backends import TARGETS
from sofiegen.cli import main
from sofiegen.ir.text import as_text
from sofiegen.lowering.lower import lower
from sofiegen.passes import TargetPasses, optimise
from sofiegen.readers import read
from support.models import Builder, mlp, saved


def graph_of(model):
    network = read(model)
    return lower(network, network.outputs, {}, {})


def test_a_program_shows_its_steps_with_their_nodes_and_memory():
    b = Builder()
    x, at = b.input("x", ["N", 4]), b.input("at", ["E"], TensorProto.INT64)
    hidden = b.Exp(b.MatMul(x, b.weight(4, 3, name="w"), output="product"), output="hidden")
    rows = b.Gather(hidden, at, output="rows")
    program = optimise(graph_of(b.model(b.Mul(rows, rows, output="y"))), TargetPasses())
    assert as_text(program) == [
        "input x: float32[N, 4]",
        "input at: int64[E]",
        "on load:",
        "  w: float32[4, 3] = Weight",
        "in each call:",
        "  slot 0: 3 * N floats",
        "  # MatMul node for 'product'",
        "  # Exp node for 'hidden'",
        "  hidden: float32[N, 3] in slot 0 = MatMul(",
        "    depth=4,",
        "    left=x[i0, k],",
        "    right=w[k, i1],",
        "    epilogue=exp(result),",
        "  )",
        "  # Gather node for 'rows'",
        "  # Mul node for 'y'",
        "  y: float32[E, 3] = Map(%1 * %1)",
        "    where %1 = hidden[checked(at[i0], N), i1]",
        "output y = y",
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_every_tensor_that_is_read_is_defined_in_loops_and_versions_too(target):
    b = Builder()
    steps = b.Add(b.input("x", ["T", 2, 3]), b.input("shift", ["S", 2, 3]))
    y = b.RNN(steps, b.weight(1, 4, 3), b.weight(1, 4, 4), hidden_size=4)
    text = "\n".join(as_text(optimise(graph_of(b.model(y)), TARGETS[target].lowering().passes)))
    assert "version 2:" in text and "loop for #step0 < T" in text and "guard T == S" in text
    read_names, defined = set(re.findall(r"([\w']+)\[", text)), set(re.findall(r"([\w']+): float32", text))
    assert read_names - defined == {"float32"}


def test_show_passes_prints_each_stage_and_writes_the_same_files(tmp_path, capsys):
    model, watchers = str(saved(mlp(), tmp_path / "m.onnx")), list(passes.watchers)
    assert main(["generate", model, "-o", str(tmp_path / "shown"), "--show-passes"]) == 0
    lines = capsys.readouterr().out.splitlines()
    headings = [line for line in lines if line.startswith("==")]
    assert headings[0] == "== after lowering" and headings[-1] == "== after planning"
    assert {"== after fuse", "== after distribute_products: no change"} <= set(headings)
    assert "  chain over [N]:" in lines and passes.watchers == watchers

    assert main(["generate", model, "-o", str(tmp_path / "plain")]) == 0
    assert not capsys.readouterr().out
    assert (tmp_path / "shown/m.cxx").read_text() == (tmp_path / "plain/m.cxx").read_text()


def test_a_name_cannot_forge_a_line(tmp_path, capsys):
    b = Builder()
    model = saved(b.model(b.Relu(b.input("x\n== after nothing\x1b[2J", [3]))), tmp_path / "m.onnx")
    assert main(["generate", str(model), "-o", str(tmp_path), "--show-passes"]) == 0
    out = capsys.readouterr().out
    assert "\x1b" not in out and "\n== after nothing" not in out and "after nothing" in out
