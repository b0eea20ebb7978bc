import os
import shutil

import numpy as np
import onnx
import pytest

import sofiegen
from sofiegen import readers
from sofiegen.cli import main
from sofiegen.readers.network import all_nodes
from support.models import mlp


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "real" / "model.onnx"
    path.parent.mkdir()
    onnx.save(mlp(), path, save_as_external_data=True, location="model data.bin", size_threshold=0)
    return path


def contents(source, folder):
    return [path.read_bytes() for path in sofiegen.generate(source, folder)]


@pytest.mark.usefixtures("without_source_hash")
def test_it_gives_the_same_files_as_one_file_does(model_path, tmp_path):
    assert contents(model_path, tmp_path / "a") == contents(mlp(), tmp_path / "b")


@pytest.mark.usefixtures("without_source_hash")
def test_behind_symbolic_links(model_path, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    for number, path in enumerate(list(model_path.parent.iterdir())):
        (links / path.name).symlink_to(shutil.move(path, tmp_path / f"blob{number}"))
    assert contents(links / "model.onnx", tmp_path / "a") == contents(mlp(), tmp_path / "b")


HASH, OTHER_HASH = "ab" * 32, "cd" * 32
# The last path of a chain holds the file, and each other one is a link to the next.
LAYOUTS = {
    "within_the_folder": ("a/net", "a/data a/version_2/data"),
    "sandbox": ("box/net source/net", "box/data source/data"),
    "only_the_model_is_a_link": ("a/net far/net", "a/data"),
    "copied_model_and_generated_data": ("box/net out/net source/net", "box/data out/data"),
    "hugging_face": (f"m/snapshots/1/net m/blobs/{HASH}", f"m/snapshots/1/data m/blobs/{OTHER_HASH}"),
    "blobs_that_models_share": (
        f"hub/m/snapshots/1/net hub/m/blobs/{HASH}",
        f"hub/m/snapshots/1/data hub/m/blobs/{OTHER_HASH} hub/blobs/cd/{OTHER_HASH}",
    ),
    "git_annex": ("r/a/net r/.git/annex/objects/1/k/k", "r/a/data r/.git/annex/objects/2/l/l"),
    "git_annex_in_a_sandbox": ("box/net r/a/net", "box/data r/a/data r/.git/annex/objects/2/l/l"),
    "dvc": ("r/a/net", "r/a/data r/.dvc/cache/files/md5/ab/cd"),
    "nix": (f"a/net nix/store/{HASH[:32]}-net/net", f"a/data nix/store/{OTHER_HASH[:32]}-data/data"),
}
LEAKS = {
    "link": ("a/net", "a/data home/key"),
    "link_to_a_link": ("a/net", "a/data a/inner/data home/key"),
    "folder_whose_name_starts_alike": ("a/net", "a/data ab/key"),
    "model_is_a_link_too": ("a/net a/inner/net", "a/data home/key"),
    "sandbox": ("box/net source/net", "box/data source/data home/key"),
    "sandbox_above_the_secret": ("net source/net", "data source/data home/key"),
    "out_of_a_store": (f"m/1/net m/blobs/{HASH}", f"m/1/data m/blobs/{OTHER_HASH} home/key"),
    "store_of_another_repository": ("a/net", "a/data r/.git/annex/objects/2/l/l"),
    "stored_file_by_its_plain_name": ("r/a/net", "r/a/data r/secret r/.git/annex/objects/2/l/l"),
}


def laid_out(folder, layout, location="data"):
    onnx.save(mlp(), folder / "saved", save_as_external_data=True, location="data", size_threshold=0)
    model = onnx.load(folder / "saved", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    data = (folder / "data").read_bytes()
    (folder / "data").unlink()
    for chain, content in zip(layout, (model.SerializeToString(), data), strict=True):
        paths = [folder / name for name in chain.split()]
        for path, target in zip(paths, [*paths[1:], None], strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(os.path.relpath(target, path.parent)) if target else path.write_bytes(content)
    return folder / layout[0].split()[0]


def assert_has_the_weights(network):
    for name, values in readers.read(mlp()).weights.items():
        np.testing.assert_array_equal(network.weights[name], values)


@pytest.mark.parametrize("name", LAYOUTS)
def test_sandboxes_and_stores(name, tmp_path):
    assert_has_the_weights(readers.read(laid_out(tmp_path, LAYOUTS[name])))


@pytest.mark.parametrize("name", LEAKS)
def test_a_link_out_of_the_folder_is_followed_only_on_request(name, tmp_path, capsys):
    arguments = ["generate", str(laid_out(tmp_path, LEAKS[name])), "-o", str(tmp_path / "generated")]
    assert main(arguments) == 1
    assert "outside the model's folder" in capsys.readouterr().err
    assert not (tmp_path / "generated").exists()
    assert main([*arguments, "--follow-links"]) == 0


@pytest.mark.ci
def test_onnx_runtime_is_given_the_data_behind_links(tmp_path):
    assert main(["verify", str(laid_out(tmp_path, LAYOUTS["hugging_face"]))]) == 0


def test_a_folder_that_is_a_link(tmp_path):
    path = laid_out(tmp_path, ("a/net", "home/key"), "inner/key")
    (tmp_path / "a/inner").symlink_to("../home")
    with pytest.raises(sofiegen.ModelError, match="outside the model's folder"):
        readers.read(path)


@pytest.mark.parametrize(
    ("make", "expected"), [(os.mkfifo, "not a regular file"), (lambda path: path.symlink_to(path), "cannot read")]
)
def test_data_that_could_never_be_read_to_its_end(make, expected, model_path):
    (data := model_path.with_name("model data.bin")).unlink()
    make(data)
    with pytest.raises(sofiegen.ModelError, match=expected):
        readers.read(model_path)


_SEVEN = "value = float[1] {7}"
_OTHERWISE = "else_branch = b () => (e) { e = Neg(x) }"


@pytest.mark.parametrize(
    ("nodes", "function"),
    [
        (f"k = Constant<{_SEVEN}>()", ""),
        (f"s = Shape(x) k = ConstantOfShape<{_SEVEN}>(s)", ""),
        (f"k = If(c) <then_branch = a () => (t) {{ t = Constant<{_SEVEN}>() }}, {_OTHERWISE}>", ""),
        ("k = own.f()", f'<domain: "own", opset_import: ["": 17]> f () => (k) {{ k = Constant<{_SEVEN}>() }}'),
    ],
    ids=["constant", "attribute", "subgraph", "function"],
)
@pytest.mark.usefixtures("without_source_hash")
def test_tensors_in_nodes_follow_the_same_rules(nodes, function, tmp_path):
    text = f"""<ir_version: 8, opset_import: ["": 17, "own": 1]>
        net (float[1] x, bool c) => (float[1] y) {{ {nodes} y = Add(x, k) }} {function}"""
    whole, model = (onnx.parser.parse_model(text) for _ in range(2))
    for node in all_nodes([*model.graph.node, *(n for f in model.functions for n in f.node)]):
        for tensor in (attribute.t for attribute in node.attribute if attribute.name == "value"):
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.float32([7])))
    (path := tmp_path / "a/model.onnx").parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0, convert_attribute=True)
    assert contents(path, tmp_path / "b") == contents(whole, tmp_path / "c")

    path.with_name("data").symlink_to(path.with_name("data").rename(tmp_path / "key"))
    with pytest.raises(sofiegen.ModelError, match="outside the model's folder"):
        sofiegen.generate(path, tmp_path / "d")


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
