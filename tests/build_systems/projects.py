"""Scratch copies of the checkout, and a tiny model with a program to run it."""

import shutil
import tomllib

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.tools import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
HOSTILE_FLAGS = ["-Ofast", "-ffast-math", "-Wall", "-Wextra", "-Werror"]


def copy_checkout(destination):
    """What the build systems read, without what a developer's own builds left behind."""
    leftovers = shutil.ignore_patterns("__pycache__", "build", "bazel-*", "*.lock", ".wraplock")
    for folder in ("bazel", "generator", "meson", "runtime", "examples/bazel"):
        shutil.copytree(ROOT / folder, destination / folder, ignore=leftovers)
    (destination / "examples/meson/subprojects").mkdir(parents=True)
    example = [path.relative_to(ROOT) for path in (ROOT / "examples/meson").iterdir() if path.is_file()]
    for file in (".bazelignore", "MODULE.bazel", "meson.build", "examples/meson/subprojects/sofie.wrap", *example):
        shutil.copy(ROOT / file, destination / file)
    return destination


def save_scaling_model(folder, factor, *, external=False):
    """Writes scale.onnx, which multiplies by the factor. If external, only scale.data depends on the factor."""
    weight = numpy_helper.from_array(np.array([factor], np.float32), "factor")
    if external:
        (folder / "scale.data").write_bytes(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, "scale.data")
        weight.ClearField("raw_data")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Mul", ["x", "factor"], ["y"])], "scale", [x], [y], [weight])
    (folder / "scale.onnx").write_bytes(helper.make_model(graph).SerializeToString())


def change_external_factor(folder, factor):
    (folder / "scale.data").write_bytes(np.float32(factor).tobytes())


def save_scaling_program(folder, namespace="sofie::scale"):
    """Writes main.cxx, which prints the factor."""
    (folder / "main.cxx").write_text(f"""
#include <cstdio>

#include "scale.hxx"

#if __has_include(<sofie/cpu.hxx>) || defined(__OPTIMIZE__)
#error "The model's include path or flags reached its user."
#endif

int main() {{
  const float one = 1;
  std::printf("factor %g\\n", {namespace}::Session().infer(1, &one)[0]);
}}
""")


def last_flag(words, prefix):
    return [word for word in words if word.startswith(prefix)][-1]
