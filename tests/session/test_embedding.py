"""Weights inside the program: as text, and through the assembler once they are large."""

import shutil
import sys

import numpy as np
import onnx
import pytest

import sofiegen
from sofiegen import pipeline
from sofiegen.backends.session.embedding import LARGEST_IN_PLACE
from sofiegen.runtime import include_dir
from support.models import Builder, saved
from support.programs import ONE_ISA, STRICT, cxx
from support.tools import run

MAIN = """
#include <cstdio>
#include <stdexcept>
#include "net.hxx"
int main() {
  const std::int64_t last = -1;
  try {
    std::printf("%g", sofie::net::Session().infer(1, &last)[0]);
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
}
"""

PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def table(values):
    b = Builder()
    return b.model(b.Gather(values, b.input("places", ["N"], 7), output="y"))


@pytest.mark.parametrize("size", [110_001, LARGEST_IN_PLACE + 1])
def test_every_byte_survives_as_text(size):
    """Over several lines, and a length that is no multiple of four."""
    values = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    values[:16] = [0] * 8 + [255] * 8
    np.testing.assert_array_equal(sofiegen.compile(table(values)).run(np.arange(values.size))["y"], values)


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_large_weights_move_with_the_source_and_are_never_those_of_another_training(compiler, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "LARGEST_AS_TEXT", 0)
    for last in (2, 3):
        sofiegen.generate(table(np.float32([1, last])), tmp_path / str(last), name="net").weights.unlink()
    folder = (tmp_path / "2").rename(tmp_path / "moved here")
    (folder / "main.cxx").write_text(MAIN)

    def answer():
        sources = ["moved here/main.cxx", "moved here/net.cxx"]
        cxx(*STRICT, ONE_ISA, *sources, "-o", "user", compiler=compiler, cwd=tmp_path)
        (folder / "net.cxx.weights").unlink()
        return run("./user", cwd=tmp_path)

    assert answer() == "2"
    shutil.copy(tmp_path / "3/net.cxx.weights", folder)
    assert "another training's .weights file" in answer()
    onnx.helper.set_model_props(relabelled := table(np.float32([1, 2])), {"run": "2"})
    sofiegen.generate(relabelled, tmp_path / "relabelled", name="net").weights.rename(folder / "net.cxx.weights")
    assert "another training's .weights file" in answer()


@pytest.mark.ci
def test_the_same_large_weights_twice_under_link_time_optimisation(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "LARGEST_AS_TEXT", 0)
    sources = [sofiegen.generate(table(np.float32([1, 2])), tmp_path, name=name).source for name in ("net", "twin")]
    (tmp_path / "main.cxx").write_text(MAIN)
    cxx(ONE_ISA, "-flto", "main.cxx", *sources, "-o", "user", compiler="g++", cwd=tmp_path)
    assert run("./user", cwd=tmp_path) == "2"


@pytest.mark.all
def test_building_takes_less_than_four_times_the_weights(tmp_path):
    """Beyond what it takes with next to none."""

    def peaks(count):
        saved(table(np.random.default_rng(0).random(count, "f")), tmp_path / "net.onnx")
        generate = [sys.executable, "-m", "sofiegen", "generate", "net.onnx"]
        commands = {
            "generate": [*generate, "-o", "."],
            "generate again": [*generate, "-o", "."],
            "generate a header": [*generate, "-o", "alone", "--header-only"],
            "compile from Python": [sys.executable, "-c", "import sofiegen; sofiegen.compile('net.onnx')"],
            **{
                name: [name, "-std=c++17", ONE_ISA, f"-I{include_dir()}", "-c", "net.cxx"]
                for name in ("g++", "clang++")
            },
        }
        env = {"SOFIE_CACHE_DIR": str(tmp_path / "cache")}
        return {
            name: int(run(sys.executable, "-c", PEAK, *command, cwd=tmp_path, env=env))
            for name, command in commands.items()
        }

    size = 100 * 10**6
    least, most = peaks(1), peaks(size // 4)
    assert {name: most[name] for name in most if most[name] - least[name] >= 4 * size} == {}
