"""How readers and operators are found, and what only lowering may do."""

import json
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


_WHAT_IS_IMPORTED = """
import json, sys, sofiegen
from sofiegen.lowering import registry

sofiegen.generate(*sys.argv[1:])
imported, homes = list(sys.modules), {}


class Noting(dict):
    def setdefault(self, name, versions):
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>":
            frame = frame.f_back
        homes.setdefault(name, []).append(frame.f_globals["__name__"])
        return super().setdefault(name, versions)


for name in [name for name in imported if name.startswith("sofiegen.ops")]:
    del sys.modules[name]
registry._OPERATORS = Noting()
registry.operator_names()
print(json.dumps([imported, homes]))
"""


def test_a_model_imports_only_its_own_reader_and_families(tmp_path):
    output = run(sys.executable, "-c", _WHAT_IS_IMPORTED, saved(mlp(), tmp_path / "m.onnx"), tmp_path)
    imported, homes = json.loads(output)
    others = ["readers.keras", "readers.xgboost", "readers.onnx_ml", "ops.recurrent", "ops.resize", "ir.verify"]
    assert "sofiegen.readers.onnx_file" in imported
    assert not {f"sofiegen.{name}" for name in others} & set(imported)
    # Otherwise the meaning of a node could depend on which families happen to be imported.
    assert len(homes) > 150 and not {name: families for name, families in homes.items() if len(set(families)) > 1}
