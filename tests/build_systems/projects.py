"""A tiny model with a program to run it, for the tests of both build systems."""

import re
import shutil
import tomllib

import numpy as np
import onnx
from onnx import helper, numpy_helper

import sofiegen
from sofiegen import __version__
from sofiegen.backends.session.embedding import LARGEST_AS_TEXT
from support.keras_files import SAVED
from support.tools import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"] | {"version": __version__}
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


def save_as(path, factor, **options):
    """The same under another name."""
    path.parent.mkdir(exist_ok=True)
    save_scaling_model(path.parent, factor, **options)
    (path.parent / "scale.onnx").rename(path)


def save_large_model(folder, factor):
    """As `save_scaling_model`, with weights so large that the assembler embeds them."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 17]>
        scale (float[N, 1] x) => (float[N, 1] y) { factor = ReduceMax <keepdims = 0> (factors)  y = Mul(x, factor) }""")
    model.graph.initializer.append(numpy_helper.from_array(np.full(LARGEST_AS_TEXT // 4, factor, "f"), "factors"))
    onnx.save(model, folder / "scale.onnx")


def save_forest(folder):
    """A LightGBM stump that gives 4 for an input of 1. Its format is told from its content, whatever its name."""
    header = "tree version=v4 num_class=1 num_tree_per_iteration=1 max_feature_idx=0 objective=regression"
    tree = "Tree=0 num_leaves=2 num_cat=0 split_feature=0 threshold=0.5 decision_type=2 left_child=-1 right_child=-2"
    lines = [*header.split(), "feature_names=pt", "", *tree.split(), "leaf_value=3 4", "", "end of trees", ""]
    (folder / "scale.onnx").write_text("\n".join(lines))


def save_custom_operators(folder):
    """Writes a scale.onnx whose factor is 2 from operators.toml, times 3 from reco.hxx, times 5 from reco.cxx."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["reco" : 1]>
        scale (float[N, 1] x) => (float[N, 1] y) { inner = reco.Expression(x)  y = reco.Function(inner) }""")
    onnx.save(model, folder / "scale.onnx")
    (folder / "operators.toml").write_text("""
        [[operator]]
        name = "reco.Expression"
        header = "reco.hxx"
        inputs = ["x"]
        expression = "2 * in_header() * x"
        [[operator]]
        name = "reco.Function"
        header = "reco.hxx"
        function = "in_library"
        inputs = ["float32[...]"]
        outputs = ["float32[...]"]""")
    declaration = "#include <cstddef>\nvoid in_library(std::size_t count, const float* x, float* y)"
    (folder / "reco.hxx").write_text(f"#pragma once\n{declaration};\nconstexpr float in_header() {{ return 3; }}\n")
    (folder / "reco.cxx").write_text(f"{declaration} {{ while (count--) y[count] = 5 * x[count]; }}\n")


def save_keras_files(folder):
    """Writes net.json.gz and net.h5.gz, and gives the weights file that they make."""
    shutil.copy(SAVED / "2.22/structure.json.gz", folder / "net.json.gz")
    shutil.copy(SAVED / "2.22/structure_weights.h5.gz", folder / "net.h5.gz")
    files = sofiegen.generate(folder / "net.json.gz", folder / "expected", initializers=folder / "net.h5.gz")
    return files.weights.read_bytes()


def save_torchscript(folder, factor):
    """Writes scale.pt, whose input is called `input`."""
    import torch

    layer = torch.nn.Linear(1, 1, bias=False).eval()
    torch.nn.init.constant_(layer.weight, factor)
    torch.jit.trace(layer, torch.ones(3, 1)).save(folder / "scale.pt")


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


def check_linked_loader(archive):
    """A model's static library has one copy of the weights loader, and the model's own object is not where it is."""
    symbols = run("nm", "--demangle", archive)
    assert sorted(re.findall(r" (\w) sofie_runtime::loader_\w+::open_with_linked_code", symbols)) == ["U", "W"]


def last_flag(words, prefix):
    return [word for word in words if word.startswith(prefix)][-1]
