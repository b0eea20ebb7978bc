"""examples/framework: an event loop that opens the plug-ins which its configuration names."""

import re
import shutil

import numpy as np
import onnx
import pytest

from support.models import onnx_runtime
from support.tools import ROOT, run

pytestmark = pytest.mark.ci

EXAMPLE = ROOT / "examples/framework"
CALIBRATION = ROOT / "examples/stack/models/calibration.txt"


def expected_summary(number, tagger, columns):
    """What event_loop.cxx computes for a run, by ONNX Runtime and LightGBM."""
    import lightgbm

    events = range(2500 * (number - 1), 2500 * number)
    seeds = np.array([event + 17 * jet for event in events for jet in range(event % 6)])
    jets = np.stack([20 + seeds % 131, 4 + seeds % 13, 2 + seeds % 11, 0.25 * (seeds % 29)], 1).astype(np.float32)
    scores = onnx_runtime(onnx.load(EXAMPLE / "models" / tagger), {"jets": jets[:, columns]})["score"][:, 0]
    assert np.abs(scores - 0.7).min() > 1e-5, "Rounding could decide whether a jet is tagged."
    tagged = jets[scores >= 0.7]
    return len(tagged), np.mean(tagged[:, 0] * lightgbm.Booster(model_file=CALIBRATION).predict(tagged))


def test_the_event_loop(cmake):
    cmake.copy_example("framework")
    shutil.copytree(CALIBRATION.parent, cmake.folder / "../stack/models")
    cmake.configure(*cmake.quickly)
    cmake.build()
    program, job = cmake.out / "event_loop", cmake.out / "job.cfg"

    found = re.findall(r"run (\d): (\d+) tagged jets, .* of (\S+)", run(program, job, cwd="/"))
    assert len(found) == 4
    for number, count, mean_pt in found:
        training = ("tagger.onnx", [0, 1, 2, 3]) if int(number) < 3 else ("retrained.onnx", [3, 0, 2, 1])
        assert (int(count), float(mean_pt)) == pytest.approx(expected_summary(int(number), *training), abs=2e-4)

    job.write_text(job.read_text().replace("jets  score  retrained", "jet  score  retrained"))
    assert "it has no input 'jet'. It takes 'jets' float32 [N, 4]." in run(program, job, succeeds=False)
