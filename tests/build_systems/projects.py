"""A tiny model with a program to run it, for the tests of both build systems."""

import tomllib

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.tools import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
HOSTILE_FLAGS = ["-Ofast", "-ffast-math", "-Wall", "-Wextra", "-Werror"]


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


def save_forest(folder):
    """A LightGBM stump that gives 4 for an input of 1. Its format is told from its content, whatever its name."""
    header = "tree version=v4 num_class=1 num_tree_per_iteration=1 max_feature_idx=0 objective=regression"
    tree = "Tree=0 num_leaves=2 num_cat=0 split_feature=0 threshold=0.5 decision_type=2 left_child=-1 right_child=-2"
    lines = [*header.split(), "feature_names=pt", "", *tree.split(), "leaf_value=3 4", "", "end of trees", ""]
    (folder / "scale.onnx").write_text("\n".join(lines))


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
