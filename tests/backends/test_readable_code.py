"""The generated code as a reviewer meets it."""

import re

import numpy as np
import pytest

import sofiegen
from sofiegen.backends import TARGETS
from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.text import string
from sofiegen.backends.cpp.wrapping import wrapped
from support.models import Builder
from support.programs import cxx
from support.tools import folder_from_environment, run

LONGEST_LINE = 160


def long_lines(files):
    """Embedded weights are lines of one string."""
    lines = [line for path in (files.header, files.source) for line in path.read_text().splitlines()]
    return [line for line in lines if len(line) > LONGEST_LINE and not re.fullmatch(r'"(\\.|[^"\\])*",?', line)]


@pytest.mark.parametrize("backend", TARGETS)
def test_no_line_is_long_however_long_the_names_and_formulas(tmp_path, backend):
    b = Builder()
    stem = "a name that goes on " * 12
    parts = [b.input(f"{stem}{number}", ["N", f"{stem}particles {number}", 8]) for number in range(9)]
    x = b.Concat(*parts, axis=1)
    pairs = b.Softmax(b.MatMul(x, b.Transpose(x, perm=[0, 2, 1])))
    model = b.model(b.Add(b.MatMul(pairs, x), b.Concat(*parts[::-1], axis=1)))
    for node in model.graph.node:
        node.name = "x" * 300
    assert long_lines(sofiegen.generate(model, tmp_path, backend=backend)) == []


@pytest.mark.ci
@pytest.mark.parametrize("backend", ["cpu", "sycl"])
@pytest.mark.parametrize("name", ["particletransformer_AK4_model", "DeepFlavourV04_12X_training_DeepJet_Run3_122X"])
def test_production_models_have_no_long_line(tmp_path, name, backend):
    (path,) = folder_from_environment("SOFIE_MODELS").glob(f"*/{name}.onnx")
    assert long_lines(sofiegen.generate(path, tmp_path, backend=backend)) == []


def test_a_wrapped_string_keeps_its_bytes(tmp_path):
    random = np.random.default_rng(0)
    alphabets = [range(256), b'"\\? ,/017(', b"\0\\", b"ab "]
    texts = [bytes(random.choice(list(each), size).tolist()) for each in alphabets for size in (99, 130, 2000)]
    lines = wrapped(f"  std::fwrite({string(text)}, 1, {len(text)}, file);" for text in texts)
    assert max(map(len, lines)) <= 120
    opening = ["#include <cstdio>", "int main() {", 'std::FILE* file = std::fopen("out", "wb");']
    (tmp_path / "main.cxx").write_text("\n".join([*opening, *lines, "}"]))
    cxx("-trigraphs", "main.cxx", "-o", "write", cwd=tmp_path)
    run("./write", cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == b"".join(texts)


def test_a_wrapped_comment_stays_a_comment():
    lines = wrapped(["  // " + "ends in a backslash\\ " * 30 + "\\" * 400 + "."])
    assert len(lines) > 5 and all(line.startswith("  // ") and not line.endswith("\\") for line in lines)


def test_a_long_name_loses_whole_words():
    name = Names().new("t", "/InputProcess/cpf_conv1/bn1/BatchNormalization_output_0")
    assert name == "t_cpf_conv1_bn1_BatchNormalization"


@pytest.mark.parametrize(
    ("first", "second", "kernels"),
    [
        ({"alpha": 0.5}, {"alpha": 0.5}, 1),
        ({"alpha": 0.5}, {"alpha": 0.25}, 2),
        ({"alpha": 0.0}, {"alpha": -0.0}, 2),
    ],
)
def test_steps_share_a_function_only_if_they_do_the_same(tmp_path, first, second, kernels):
    b = Builder()
    outputs = b.Elu(b.input("a", ["N", "P"]), **first), b.Elu(b.input("b", ["N", "Q"]), **second)
    assert sofiegen.generate(b.model(*outputs), tmp_path).source.read_text().count("rt::map<") == kernels
