"""What a C++ program sees of a forest."""

import onnx
import pytest
from onnx import helper

import sofiegen
from support.doubles import close_cuts
from support.programs import CXX, ONE_ISA, SANITIZE, STRICT, cxx
from support.tools import ROOT, run

TMVA = ROOT / "tests/data/tmva"


def stump():
    """Label 7 if x < 0, else label 9."""
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_int64s=[7, 8, 9],
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_modes=["BRANCH_LT", "LEAF", "LEAF"],
        nodes_featureids=[0, 0, 0],
        nodes_values=[0.0, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        class_treeids=[0, 0],
        class_nodeids=[1, 2],
        class_ids=[0, 2],
        class_weights=[1.0, 2.0],
    )
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", 1])
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    return helper.make_model(
        helper.make_graph([node], "stump", [x], outputs), opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)]
    )


def test_labels_and_scores_come_as_a_tuple_even_where_subnormals_are_flushed(tmp_path):
    """The cut of x < 0 is the subnormal number below 0, and linking with -Ofast makes that compare equal to 0."""
    sofiegen.generate(stump(), tmp_path, header_only=True)
    (tmp_path / "main.cxx").write_text("""
        #include "model.hxx"
        int main() {
          const float x[] = {-1, 0};
          const auto [labels, scores] = sofie::model::Session().infer(2, x);
          static_assert(std::is_same_v<decltype(labels), const std::vector<std::int64_t>>);
          std::printf("%d %d %g", static_cast<int>(labels[0]), static_cast<int>(labels[1]), scores[5]);
        }""")
    run(*CXX.split(), "-std=c++17", *STRICT, "-c", "main.cxx", cwd=tmp_path)
    run(*CXX.split(), "-Ofast", "main.o", "-o", "user", cwd=tmp_path)
    assert run("./user", cwd=tmp_path) == "7 9 2"


@pytest.mark.ci
def test_feature_names_threads_and_a_weights_file_of_each_format(tmp_path):
    """Never write those files again. They are tmva_grad's, and the embedded weights must agree with them."""
    source = sofiegen.generate(TMVA / "tmva_grad.weights.xml.gz", tmp_path).source
    (tmp_path / "main.cxx").write_text("""
        #include <cmath>
        #include <cstdio>
        #include <thread>
        #include "tmva_grad.hxx"
        int main(int, char** arguments) {
          using sofie::tmva_grad::Session;
          for (const auto& name : Session::feature_names()) std::printf("%s ", name.c_str());
          std::vector<float> x(4 * 300);
          for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i));
          const Session kept(arguments[1]);
          const auto expected = Session().infer(300, x.data());
          std::vector<std::thread> threads;
          for (std::size_t count : {1, 2, 9, 40, 64, 129, 257, 300}) {
            threads.emplace_back([&, count] {
              const auto y = kept.infer(count, x.data());
              std::fputs(std::equal(y.begin(), y.end(), expected.begin()) ? "=" : "!", stdout);
            });
          }
          for (auto& thread : threads) thread.join();
        }""")
    cxx("-fsanitize=thread", "-pthread", "main.cxx", source, "-o", "user", compiler="clang++", cwd=tmp_path)
    for version in (1, 2):
        output = run("setarch", "-R", "./user", ROOT / f"tests/data/format_{version}_forest.safetensors", cwd=tmp_path)
        assert output == "x0 x1 x2 x3 ========"


def test_onnx_trees_that_declare_doubles_are_refused_and_not_rounded(tmp_path):
    model = stump()
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    with pytest.raises(sofiegen.ModelError, match=r"holds float64.*the trainer's own model"):
        sofiegen.generate(model, tmp_path)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (CXX, ["-O0"]),
        pytest.param("clang++", ["-O3", "-march=native"], marks=pytest.mark.ci),
        pytest.param("g++", ["-O3", "-march=native"], marks=pytest.mark.all),
        pytest.param("clang++", SANITIZE, marks=pytest.mark.all),
    ],
)
def test_doubles(compiler, flags, tmp_path):
    """The file of format 1 is the first release's. Never write it again."""
    source, weights = close_cuts(tmp_path)
    user = ROOT / "tests/forests/doubles_user.cxx"
    cxx(*STRICT, ONE_ISA, *flags, "-I.", user, source, "-o", "user", compiler=compiler, cwd=tmp_path)
    run("./user", *weights, cwd=tmp_path)
