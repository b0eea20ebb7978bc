"""The weights file, as the safetensors library and the C++ loader see it."""

import shutil

import numpy as np
import onnx
import pytest
import safetensors
import safetensors.numpy

import sofiegen
from sofiegen.readers.pytorch.renaming import rename
from support.models import Builder, mlp, onnx_runtime
from support.programs import ONE_ISA, Program, cxx
from support.tools import ROOT, run

MAIN = """
#include <cstdio>
#include "net.hxx"
int main(int count, char** paths) {
  const float x[] = {1, -2, 3, -4, 5, -6};
  for (int i = 1; i < count; ++i) {
    try {
      std::printf("%.9g\\n", sofie::net::Session(paths[i]).infer(x)[0]);
    } catch (const std::exception& error) {
      std::printf("refused %s\\n", error.what());
    }
  }
}
"""

pytestmark = pytest.mark.xdist_group("weights")


def expected(seed):
    x = np.array([[1, -2, 3, -4, 5, -6]], "f")
    return pytest.approx(onnx_runtime(mlp(seed=seed), {"x": x})["y"][0, 0], rel=1e-5)


def metadata_of(path):
    with safetensors.safe_open(path, "np") as file:
        return file.metadata()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    files = sofiegen.generate(mlp(batch=1), folder, name="net", weights="file")
    (folder / "main.cxx").write_text(MAIN + files.source.read_text())
    cxx("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "main.cxx", "-o", "open", cwd=folder)
    return folder


def opened(folder, *paths):
    return run(folder / "open", *paths, cwd=folder).splitlines()


def test_it_holds_the_models_own_tensors(folder):
    stored = safetensors.numpy.load_file(folder / "net.safetensors")
    own = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in mlp().graph.initializer}
    np.testing.assert_equal(stored, own)


def test_no_path_means_the_file_of_the_models_name(folder, tmp_path):
    assert float(*opened(folder, "")) == expected(0)
    moved = shutil.copy(folder / "open", tmp_path)
    assert run(moved, "", cwd=tmp_path).startswith("refused net.safetensors: No such file or directory.")


def test_retrained_weights_from_other_flags(folder, tmp_path):
    files = sofiegen.generate(mlp(seed=1), tmp_path, backend="blas", outputs=["Relu2"], dim={"N": 7})
    assert float(*opened(folder, files.weights)) == expected(1)


def test_a_file_written_again_by_the_safetensors_library(folder, tmp_path):
    path = folder / "net.safetensors"
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(path), tmp_path / "w", metadata_of(path) | {"note": 'é"\x01'}
    )
    assert float(*opened(folder, tmp_path / "w")) == expected(0)


def test_wrong_files(folder, tmp_path):
    path = folder / "net.safetensors"
    tensors, metadata = safetensors.numpy.load_file(path), metadata_of(path)
    other = mlp()
    other.graph.node[2].op_type = "Tanh"
    safetensors.numpy.save_file(tensors, tmp_path / "foreign")
    safetensors.numpy.save_file({f"tensor_{name}": values for name, values in tensors.items()}, tmp_path / "roots")
    safetensors.numpy.save_file(tensors, tmp_path / "future", metadata | {"sofie.format": "3"})
    safetensors.numpy.save_file(tensors | {"c0": tensors["c0"].reshape(9, 6)}, tmp_path / "reshaped", metadata)
    (tmp_path / "flipped").write_bytes(path.read_bytes()[:-1] + b"\x7f")
    (tmp_path / "short").write_bytes(path.read_bytes()[:-1])
    causes = {
        sofiegen.generate(other, tmp_path).weights: "another architecture",
        tmp_path / "foreign": "not written by sofiegen",
        tmp_path / "roots": "ROOT's SOFIE. Convert it with sofiegen weights MODEL --initializers",
        tmp_path / "future": "format version",
        tmp_path / "reshaped": "tensor 'c0' has the wrong type or shape",
        tmp_path / "flipped": "checksum",
        tmp_path / "short": "cut short",
        tmp_path / "net.dat": "--initializers",
        tmp_path: "Is a directory",
        folder / "net.hxx": "not a safetensors file",
    }
    for (path, cause), line in zip(causes.items(), opened(folder, *causes), strict=True):
        assert line.startswith(f"refused {path}: ") and cause in line


def test_no_truncation_or_changed_byte_gives_another_number(folder, tmp_path):
    content = (folder / "net.safetensors").read_bytes()
    variants = [content[:length] for length in range(len(content))]
    variants += [content[:i] + bytes([content[i] ^ 1 << i % 7]) + content[i + 1 :] for i in range(len(content))]
    for number, variant in enumerate(variants):
        (tmp_path / str(number)).write_bytes(variant)
    lines = run(folder / "open", *range(len(variants)), cwd=tmp_path).splitlines()
    assert len(lines) == len(variants)
    assert {line for line in lines if not line.startswith("refused")} <= set(opened(folder, ""))


def test_weights_that_an_exporter_has_numbered_anew(folder, tmp_path):
    """Each name is now that of another weight."""
    model = mlp(seed=1)
    model.opset_import[0].version = 13
    names = [tensor.name for tensor in model.graph.initializer]
    rename(model.graph, dict(zip(names, [*names[1:], 'é"\n'], strict=True)))
    assert float(*opened(folder, sofiegen.generate(model, tmp_path).weights)) == expected(1)


def test_inputs_or_their_axes_in_another_order(tmp_path):
    def training(folder, names=("pt", "eta"), shape=(2, 3)):
        b = Builder()
        total = b.ReduceSum(b.Concat(*(b.Flatten(b.input(name, [1, *shape])) for name in names), axis=1))
        return sofiegen.generate(b.model(b.Mul(total, 2.0)), tmp_path / folder, name="net")

    (tmp_path / "main.cxx").write_text(MAIN.replace("infer(x)", "infer(x, x)") + training("").source.read_text())
    cxx(ONE_ISA, "main.cxx", "-o", "open", cwd=tmp_path)
    others = [training("a", names=("eta", "pt")), training("b", shape=(3, 2)), training("c", shape=(5, 3))]
    inputs, axes, longer = opened(tmp_path, *(files.weights for files in others))
    assert "other inputs, features" in inputs and "axes of an input in another order" in axes and longer == "-12"


def test_a_file_of_each_format_still_opens(tmp_path):
    """Never write these files again: they stand for those that users keep."""
    b = Builder(opset=17)
    x = b.Gemm(b.Reshape(b.input("x", [6]), [1, 6]), np.zeros((1, 6), "f"), b.Constant(value_float=0.0), transB=1)
    files = sofiegen.generate(b.model(b.LeakyRelu(x, alpha=0.25)), tmp_path, name="net")
    (tmp_path / "main.cxx").write_text(MAIN + files.source.read_text())
    cxx("main.cxx", "-o", "open", cwd=tmp_path)
    # Their weights are 1 to 6 and their bias 0.5.
    kept = [ROOT / f"tests/data/format_{version}.safetensors" for version in (1, 2)]
    assert opened(tmp_path, *kept, "") == [str(0.25 * (-21 + 0.5))] * 2 + ["0"]


def test_a_weight_that_decides_a_shape_may_not_change(tmp_path):
    def upsampling(factor):
        b = Builder()
        return b.model(b.Resize(b.input("x", [2]), "", [factor]))

    same, other = (sofiegen.generate(upsampling(factor), tmp_path / str(factor)).weights for factor in (2.0, 3.0))
    Program(upsampling(2.0), [{"x": np.ones(2, "f")}], tmp_path, flags=["-O0"])
    run("./program", "calls", "results", same, cwd=tmp_path)
    assert "decides a shape" in run("./program", "calls", "results", other, cwd=tmp_path, succeeds=False)
