import shutil

import onnx
import pytest

import sofiegen
from sofiegen.cli import main
from support.models import mlp


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "real" / "model.onnx"
    path.parent.mkdir()
    onnx.save(mlp(), path, save_as_external_data=True, location="model data.bin", size_threshold=0)
    return path


def contents(source, folder):
    return [path.read_bytes() for path in sofiegen.generate(source, folder)]


def test_it_gives_the_same_files_as_one_file_does(model_path, tmp_path):
    assert contents(model_path, tmp_path / "a") == contents(mlp(), tmp_path / "b")


def test_behind_symbolic_links(model_path, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    for number, path in enumerate(list(model_path.parent.iterdir())):
        (links / path.name).symlink_to(shutil.move(path, tmp_path / f"blob{number}"))
    assert contents(links / "model.onnx", tmp_path / "a") == contents(mlp(), tmp_path / "b")


def test_the_depfile_lists_it_and_the_generator(model_path, tmp_path):
    assert main(["generate", str(model_path), "-o", str(tmp_path), "--depfile", str(tmp_path / "m.d")]) == 0
    rule = (tmp_path / "m.d").read_text()
    assert rule.startswith(f"{tmp_path}/model.hxx:")
    assert all(name in rule for name in (str(model_path), "real/model\\ data.bin", "sofiegen/cli.py"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [(None, "cannot read its data file"), (b"12345", "cut short"), (b"version https://git-lfs" + b" " * 999, "LFS")],
)
def test_missing_or_incomplete(content, expected, model_path, tmp_path):
    data = model_path.with_name("model data.bin")
    data.unlink()
    if content:
        data.write_bytes(content)
    with pytest.raises(sofiegen.ModelError, match=f"initializer 'c0': .*{expected}"):
        sofiegen.generate(model_path, tmp_path)


@pytest.mark.parametrize("location", ["../real/model data.bin", "{folder}/model data.bin"])
def test_it_cannot_leave_the_folder(location, model_path, tmp_path):
    model = onnx.load(model_path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(folder=model_path.parent)
    model_path.write_bytes(model.SerializeToString())
    with pytest.raises(sofiegen.ModelError, match="outside the model's folder"):
        sofiegen.generate(model_path, tmp_path)


def test_a_proto_without_its_data(model_path, tmp_path):
    with pytest.raises(sofiegen.ModelError, match="Give the model's path"):
        sofiegen.generate(onnx.load(model_path, load_external_data=False), tmp_path)
