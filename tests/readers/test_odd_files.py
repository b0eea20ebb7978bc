"""Files as people save them give the same C++ as clean ones, and their text stays text."""

import codecs
import gzip
import json
import os
import shutil
from xml.etree import ElementTree

import onnx
import pytest

import sofiegen
from sofiegen.cli import main
from support.keras_files import SAVED, unpacked
from support.models import mlp
from support.programs import STRICT, cxx
from support.tmva_files import trained_text
from support.tools import ROOT, run

XGBOOST = ROOT / "tests/data/xgboost/1.5.2-parallel.json"
KERAS_WEIGHTS = {"initializers": SAVED / "2.22/structure_weights.h5.gz"}


def generated(content, path, **flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return [file.read_bytes() for file in sofiegen.generate(path, path.parent / "out", name="m", **flags)]


def as_on_windows(text):
    return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()


def reordered_json(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])), indent="\t")


def reordered_xml(text):
    root = ElementTree.fromstring(text)
    root[:] = root[::-1]
    for element in root.iter():
        element.attrib = dict(sorted(element.items()))
    ElementTree.indent(root, "\t")
    return ElementTree.tostring(root, "unicode")


@pytest.mark.parametrize(
    ("text", "rewrite", "name", "flags"),
    [
        (XGBOOST.read_text, reordered_json, "BDT.JSON", {}),
        (lambda: unpacked("2.22/structure.json").decode(), reordered_json, "NET.Json", KERAS_WEIGHTS),
        (lambda: trained_text("category"), reordered_xml, "BDT.WEIGHTS.XML", {}),
        (lambda: trained_text("mlp_tanh"), reordered_xml, "no suffix", {}),
    ],
    ids=["xgboost", "keras", "tmva_category", "tmva_mlp"],
)
@pytest.mark.usefixtures("without_source_hash")
def test_a_file_that_an_editor_has_saved(text, rewrite, name, flags, tmp_path):
    clean = generated(text().encode(), tmp_path / "clean/model", **flags)
    odd = as_on_windows(rewrite(text()))
    assert generated(odd, tmp_path / "mes modèles (2)" / name, **flags) == clean
    assert generated(gzip.compress(odd), tmp_path / "模型" / f"{name}.GZ", **flags) == clean


@pytest.mark.usefixtures("without_source_hash")
def test_feature_names_reach_cxx_unchanged(tmp_path):
    document = json.loads(XGBOOST.read_text())
    count = int(document["learner"]["learner_model_param"]["num_feature"])
    names = ["p T  [GeV] η 粒子", '"); exit(1); /* ??/ %s {0} @0', "*/\n#error \\", *map(str, range(count))][:count]
    assert count >= 3
    document["learner"]["feature_names"] = names
    escaped = generated(json.dumps(document).encode(), tmp_path / "escaped/m.json")
    assert generated(json.dumps(document, ensure_ascii=False).encode(), tmp_path / "m.json") == escaped
    (tmp_path / "main.cxx").write_text(
        '#include <cstdio>\n#include "out/m.hxx"\n'
        'int main() { for (const auto& name : sofie::m::Session::feature_names()) std::printf("%s|", name.c_str()); }\n'
    )
    cxx(*STRICT, "main.cxx", "out/m.cxx", "-DSOFIE_INSTRUCTION_SETS=baseline", "-o", "names", cwd=tmp_path)
    assert run(tmp_path / "names").split("|")[:-1] == names


def with_data_file(name, folder):
    onnx.save(mlp(), folder / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    model = onnx.load(folder / "m.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = name
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return shutil.move(folder / "data", folder / name)


def assert_make_follows(path, model, folder):
    assert main(["generate", model, "--name", "m", "-o", ".", "--depfile", "m.d"]) == 0
    (folder / "Makefile").write_text("include m.d\nm.hxx:\n\t@echo again\n")
    assert "again" not in run("make")
    os.utime(path, (2**32, 2**32))
    assert "again" in run("make")


@pytest.mark.ci
@pytest.mark.parametrize("name", ["$(shell touch harm).bin", "`touch harm` #1", "é: $x = 5%"])
def test_the_name_of_a_data_file_is_only_a_name_to_make(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_make_follows(with_data_file(name, tmp_path), "m.onnx", tmp_path)
    assert not (tmp_path / "harm").exists()


@pytest.mark.ci
def test_a_checkpoint_s_name_is_no_variable_to_make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(mlp(), "epoch=3.onnx")
    assert_make_follows("epoch=3.onnx", "epoch=3.onnx", tmp_path)


@pytest.mark.parametrize("name", ["a;touch harm", "a\n\ttouch harm", "a | b", "a\\"])
def test_a_name_that_no_depfile_can_hold(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with_data_file(name, tmp_path)
    assert main(["generate", "m.onnx", "-o", "out", "--depfile", "m.d"]) == 1
    assert "a depfile cannot name" in capsys.readouterr().err and not (tmp_path / "out").exists()
