"""How readers and operators are found, and what only lowering may do."""

import sys

import numpy as np
import pytest
from onnx import TensorProto

from sofiegen.ir.build import full, measure
from sofiegen.ir.dtypes import FLOAT32, INT64
from sofiegen.ir.recording import recording, require_equal
from sofiegen.ir.size import symbol
from sofiegen.ir.views import reshape
from sofiegen.lowering.lower import lower
from sofiegen.lowering.registry import own_operator
from sofiegen.readers.builder import Builder
from support.models import mlp, saved
from support.tools import run

N, T = symbol("N"), symbol("T")


@pytest.mark.parametrize(
    "needs_lowering",
    [
        lambda: require_equal(N, T, "they differ"),
        lambda: reshape(full((N, 2), 0, FLOAT32), (T,)),
        lambda: full((N,), 0, FLOAT32) + full((T,), 0, FLOAT32),
        lambda: measure(full((), 3, INT64)),
    ],
    ids=["check", "reshape", "broadcast", "measure"],
)
def test_a_pass_cannot_make_a_check_that_nobody_would_keep(needs_lowering):
    with pytest.raises(AssertionError, match="only lowering"):
        needs_lowering()
    with pytest.raises(AssertionError, match="only lowering"), recording(name="as a pass labels its tensors"):
        needs_lowering()


def test_a_pass_may_build_what_needs_no_check():
    with recording(name="flat"):
        assert reshape(full((N, 2), 0, FLOAT32), (2 * N,)).name == "flat"


def test_a_readers_cast_is_onnxs():
    builder = Builder()
    whole = builder.node("Cast", "x", to=TensorProto.INT64)
    assert lower(builder.network(3, whole, whole), ["y"], {}, {}).outputs["y"].dtype == np.int64


def test_an_operator_of_our_own_cannot_hide_one_of_onnxs():
    with pytest.raises(AssertionError, match="ONNX's Softmax"):
        own_operator("Softmax")


def test_a_model_imports_only_its_own_reader(tmp_path):
    script = "import sys, sofiegen; sofiegen.generate(*sys.argv[1:]); print(*sys.modules)"
    imported = set(run(sys.executable, "-c", script, saved(mlp(), tmp_path / "m.onnx"), tmp_path).split())
    others = ["readers.keras", "readers.xgboost", "readers.onnx_ml", "ir.verify"]
    assert "sofiegen.readers.onnx_file" in imported
    assert not {f"sofiegen.{name}" for name in others} & imported
