"""`sofiegen.root.declare` in real RDataFrames. Each function of in_root.py runs in ROOT's Python."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.models import onnx_runtime
from support.root import root_python
from support.tools import ROOT


@pytest.fixture
def in_root(tmp_path):
    def run(*arguments):
        env = {"CXX": str(ROOT / "tests/support/quick_cxx"), "SOFIE_CACHE_DIR": str(tmp_path / "a cache")}
        return root_python(*arguments, env=env, cwd=tmp_path, timeout=600)

    return run


@pytest.mark.parametrize(
    "check",
    [
        pytest.param("numbers_and_objects_in_threads", marks=pytest.mark.ci),
        pytest.param("doubles_keep_their_digits", marks=pytest.mark.ci),
        pytest.param("several_inputs_and_outputs", marks=pytest.mark.all),
        pytest.param("shapes", marks=pytest.mark.all),
        pytest.param("jets_with_their_tracks", marks=pytest.mark.ci),
        pytest.param("ragged_forms_and_mistakes", marks=pytest.mark.all),
        pytest.param("twice_on_a_dask_cluster", marks=pytest.mark.ci),
    ],
)
def test_in_root(in_root, check):
    assert f"{check} passed" in in_root(Path(__file__).with_name("in_root.py"), check)


@pytest.mark.all
@pytest.mark.parametrize("arguments", [[], ["--dask"]], ids=["threads", "dask"])
def test_example(in_root, arguments):
    output = in_root(ROOT / "examples/root/dataframe.py", *arguments)
    pt = np.repeat(20 + np.arange(100), np.arange(100) % 4)
    jets = np.float32([[each, each / 8, 7, 2.5] for each in pt])
    scores = onnx_runtime(onnx.load(ROOT / "examples/quickstart/tagger.onnx"), {"jets": jets})["score"]
    assert float(re.search(r"mean score: (\S+)", output)[1]) == pytest.approx(scores.mean(), abs=1e-4)
