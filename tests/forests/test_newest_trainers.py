"""Runs the trainers' tests again with their newest releases, which .ci/install/trainers.sh keeps apart."""

import pytest

from support.models import QUICK_CXX
from support.tools import ROOT, run, tool


@pytest.mark.parametrize(
    "modules",
    [
        pytest.param(
            ["newest_trainers", "test_xgboost", "test_lightgbm", "test_scikit_learn"], marks=pytest.mark.ci, id="models"
        ),
        pytest.param(["test_onnx_ml_exports", "test_doubles"], marks=pytest.mark.all, id="exports"),
    ],
)
def test_newest_releases(modules, tmp_path):
    """What differs is the reading, so one instruction set will do."""
    files = [f"tests/forests/{module}.py" for module in modules]
    flags = ["--tier=ci", "--quiet", "--tb=short", f"--basetemp={tmp_path}", "-p", "no:cacheprovider"]
    env = {"PYTHONPATH": str(ROOT / "generator"), "CXX": QUICK_CXX}
    run(tool("trainers/bin/python"), "-m", "pytest", *flags, *files, cwd=ROOT, env=env)
