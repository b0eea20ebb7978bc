"""examples/stack: models installed with Meson run in a CMake project that has only their installation."""

import shutil

import numpy as np
import onnx
import pytest

from support.models import onnx_runtime
from support.tools import ROOT, run

pytestmark = pytest.mark.ci

MODELS = ROOT / "examples/stack/models"


def expected_summary():
    """What reco.cxx computes, by ONNX Runtime and LightGBM."""
    import lightgbm

    seeds = np.array([event + 17 * jet for event in range(10000) for jet in range(event % 6)])
    jets = np.stack([20 + seeds % 131, 4 + seeds % 13, 2 + seeds % 11, 0.25 * (seeds % 29)], 1).astype(np.float32)
    scores = onnx_runtime(onnx.load(MODELS / "tagger.onnx"), {"jets": jets})["score"][:, 0]
    assert np.abs(scores - 0.7).min() > 1e-5, "Rounding could decide whether a jet is tagged."
    tagged = jets[scores >= 0.7]
    return len(tagged), np.mean(tagged[:, 0] * lightgbm.Booster(model_file=MODELS / "calibration.txt").predict(tagged))


def test_the_stack(meson, tmp_path):
    prefix = tmp_path / "prefix"
    meson.copy_example("stack/models")
    meson.configure(f"--prefix={prefix}", "--libdir=lib", "--buildtype=release", "-Dsofie:instruction_sets=baseline")
    meson.run("install", "-C", "build")
    shutil.rmtree(meson.folder)

    assert sorted(str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()) == [
        "include/calibration.hxx",
        "include/tagger.hxx",
        "lib/libcalibration.so",
        "lib/libtagger.so",
        "lib/pkgconfig/calibration.pc",
        "lib/pkgconfig/tagger.pc",
        "share/sofie/tagger.safetensors",
    ]
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "--static", "tagger", env=search).split()
    assert flags == [f"-I{prefix}/include", f"-L{prefix}/lib", "-ltagger"]

    (tmp_path / "bin").mkdir()
    for name in ("cmake", "make", "pkg-config", "c++", "as", "ld"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name, path="/usr/bin"))
    no_python = {"cwd": shutil.copytree(ROOT / "examples/stack/reco", tmp_path / "reco")}
    no_python["env"] = {"PATH": str(tmp_path / "bin")}
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", **no_python)
    run("cmake", "--build", "build", **no_python)
    count, mean_pt = (float(line.split(": ")[1]) for line in run("build/reco", **no_python).splitlines())

    expected_count, expected_mean_pt = expected_summary()
    assert count == expected_count
    assert mean_pt == pytest.approx(expected_mean_pt, abs=2e-4)
