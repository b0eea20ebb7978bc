"""Metadata travels with the weights, whether those come from the program, a file or memory."""

import ctypes
import gzip
import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors
import safetensors.numpy

import sofiegen
from sofiegen import readers, weights
from sofiegen.jit.plugin import Plugin
from support.models import mlp, onnx_runtime
from support.programs import ONE_ISA, STRICT, cxx
from support.tools import ROOT, run

pytestmark = pytest.mark.xdist_group("metadata")

ORDINARY = {
    b"gnn_config": json.dumps({"inputs": ["pt", "η"], "path": "a\\b"}, ensure_ascii=False).encode(),
    b"": b"an empty key",
    b"empty": b"",
    b'"\\\n\0': b'*/ ??/ )" \0 \r\n@weights\n \x1f\x7f \xf0\x9f\x94\xac \xe2\x80\xa8 \\u0041 \\',
    b"__metadata__": b"{}",
    b"c0": b"the name of a weight",
    b"data_offsets": b"[0,0]",
}
AWKWARD = {b"sofie.format": b"9", b"sofie.metadata_keys": b"[]", b"author": b"M\xfcller", b"\xff\0": b"a key"}


def with_metadata(entries, seed=0):
    """Through Protobuf's own encoding, as its Python classes take only UTF-8."""

    def field(tag, content):
        length, size = b"", len(content)
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return tag + length + bytes([size]) + content

    fields = (field(b"\x72", field(b"\x0a", key) + field(b"\x12", value)) for key, value in entries)
    return onnx.ModelProto.FromString(b"".join([mlp(batch=1, seed=seed).SerializeToString(), *fields]))


def own_entries(model):
    return {
        b"sofie.feature_names": b"[]",
        b"sofie.generator_version": sofiegen.__version__.encode(),
        b"sofie.source_sha256": hashlib.sha256(model.SerializeToString()).hexdigest().encode(),
    }


def written(model, path):
    path.write_bytes(weights.serialise(readers.read(model)))
    return path


def header_of(path):
    with safetensors.safe_open(path, "np") as file:
        return file.metadata()


def parsed(line):
    result, *entries = line.split(" ")
    return float(result), [tuple(map(bytes.fromhex, entry.split("="))) for entry in entries]


def expected(model, entries):
    y = onnx_runtime(model, {"x": np.array([[1, -2, 3, -4, 5, -6]], "f")})["y"][0, 0]
    return pytest.approx(y, abs=1e-5), sorted((entries | own_entries(model)).items())


@pytest.fixture(scope="module")
def model():
    return with_metadata((ORDINARY | AWKWARD).items())


@pytest.fixture(scope="module")
def user(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("metadata")
    source = sofiegen.generate(model, folder, name="net").source
    (folder / "main.cxx").write_text(source.read_text() + Path(__file__).with_name("metadata_user.cxx").read_text())
    cxx(
        "-O0",
        ONE_ISA,
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "main.cxx",
        "-o",
        "user",
        cwd=folder,
    )
    return lambda *words: run(folder / "user", *words, cwd=folder).splitlines()


def test_any_text_comes_back_as_it_was(user, model):
    lines = [*user("file", "", "net.safetensors"), *user("memory", "net.safetensors")]
    assert list(map(parsed, lines)) == [expected(model, ORDINARY | AWKWARD)] * 3


def test_new_weights_bring_their_own_metadata(user, tmp_path):
    entries = {b"gnn_config": b'{"a":[1,2]},' * 20_000}
    retrained = with_metadata(entries.items(), seed=1)
    path = written(retrained, tmp_path / "new")
    assert [parsed(*user(door, path)) for door in ("file", "memory")] == [expected(retrained, entries)] * 2


def test_the_safetensors_library_reads_it_and_may_write_it_again(user, model, tmp_path):
    path = written(model, tmp_path / "first")
    found = header_of(path)
    assert {key.encode(): value.encode() for key, value in found.items()}.items() >= (
        ORDINARY | own_entries(model)
    ).items()
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), tmp_path / "again", found | {"note": "added"})
    assert user("file", tmp_path / "again") == user("file", path)


def test_what_does_not_fit_the_header_is_kept_too(user, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_LONGEST_HEADER", 20_000)
    entries = {b"large": b"\0" * 5000, b"small": b"text"}
    path = written(model := with_metadata(entries.items()), tmp_path / "w")
    assert "small" in header_of(path) and "large" not in header_of(path)
    assert parsed(*user("file", path)) == expected(model, entries)


@pytest.mark.all
@pytest.mark.parametrize("size", [99_900_000, 100_000_001])
def test_metadata_at_the_formats_own_limit(tmp_path, size):
    path = written(with_metadata([(b"large", b"x" * size)]), tmp_path / "w")
    assert ("large" in header_of(path)) == (size < 10**8)
    assert Plugin(plug_in(mlp(batch=1), tmp_path), str(path), "cpu").metadata["large"] == "x" * size


def test_a_missing_key(user, tmp_path):
    assert user("key", written(with_metadata([(b"a", b"1")]), tmp_path / "w")) == [
        "out of range: The model has no metadata 'absent'. "
        "Its keys are 'a', 'sofie.feature_names', 'sofie.generator_version', 'sofie.source_sha256'."
    ]


def test_a_file_from_before_metadata_has_none(user, tmp_path):
    path = written(mlp(batch=1), tmp_path / "new")
    old = {key: value for key, value in header_of(path).items() if "metadata" not in key}
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), tmp_path / "old", old)
    assert parsed(*user("file", tmp_path / "old"))[1] == []
    assert "too old to hold any" in user("key", tmp_path / "old")[0]


def test_no_cut_or_changed_byte_gives_other_metadata(user, model, tmp_path):
    content = written(model, tmp_path / "whole").read_bytes()
    variants = [content[:length] for length in range(0, len(content), 7)]
    variants += [content[:i] + bytes([content[i] ^ 1 << i % 7]) + content[i + 1 :] for i in range(len(content))]
    for number, variant in enumerate(variants):
        (tmp_path / str(number)).write_bytes(variant)
    lines = user("memory", *(tmp_path / str(number) for number in range(len(variants))))
    assert len(lines) == len(variants) and any("its metadata is damaged" in line for line in lines)
    assert {line for line in lines if not line.startswith("refused weights in memory: ")} <= set(user("file", ""))


def test_wrong_bytes_never_stand_for_the_embedded_weights(user, tmp_path):
    (tmp_path / "empty").touch()
    empty, foreign = user("memory", tmp_path / "empty", ROOT / "tests/data/format_2.safetensors")
    assert "not a safetensors file" in empty and "another architecture" in foreign
    assert ["its address is null" in line for line in user("null", 0, 100)] == [True, True]


def test_a_repeated_key_means_what_it_does_to_onnx_runtime(tmp_path, caplog):
    model = with_metadata([(b"a", b"first"), (b"b", b"same"), (b"a", b"last"), (b"b", b"same")])
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).get_modelmeta().custom_metadata_map
    assert header_of(sofiegen.generate(model, tmp_path).weights).items() >= theirs.items() and len(theirs) == 2
    assert "'a' has several values" in caplog.text and "'b'" not in caplog.text


def test_a_model_cannot_replace_our_entries(tmp_path, caplog):
    model = with_metadata([(b"sofie.feature_names", b"theirs"), (b"model.sofie.feature_names", b"taken")])
    found = header_of(sofiegen.generate(model, tmp_path).weights)
    assert [found["model." * n + "sofie.feature_names"] for n in range(3)] == ["[]", "taken", "theirs"]
    assert "is under 'model.model.sofie.feature_names'" in caplog.text


def test_metadata_changes_no_code_that_it_need_not(model, tmp_path):
    def code(model, **flags):
        files = sofiegen.generate(model, tmp_path, **flags)
        return files.header.read_text(), files.source.read_text()

    other = with_metadata([(b"a", b"b")], seed=1)
    assert code(model, weights="file") == code(other, weights="file")
    assert code(model, label="tagger")[0] == code(other, label="tagger")[0]


def test_a_forests_features_and_source(tmp_path):
    path = ROOT / "tests/data/tmva/tmva_grad.weights.xml.gz"
    found = header_of(written(path, tmp_path / "w"))
    assert json.loads(found["sofie.feature_names"]) == ["x0", "x1", "x2", "x3"]
    assert found["sofie.source_sha256"] == hashlib.sha256(gzip.decompress(path.read_bytes())).hexdigest()


def test_the_sources_hash_covers_its_external_data(tmp_path):
    onnx.save(mlp(), tmp_path / "net.onnx", save_as_external_data=True, location="data", size_threshold=0)
    both = (tmp_path / "net.onnx").read_bytes() + (tmp_path / "data").read_bytes()
    assert readers.read(tmp_path / "net.onnx").source_sha256 == hashlib.sha256(both).hexdigest()


def plug_in(model, folder, **flags):
    source = sofiegen.generate(model, folder, name="net", **flags).source
    cxx(*STRICT, "-O0", ONE_ISA, "-DSOFIE_PLUGIN", "-fPIC", "-shared", source, "-o", "libnet.so", cwd=folder)
    return folder / "libnet.so"


def test_the_c_interface(model, tmp_path):
    plugin = Plugin(plug_in(model, tmp_path), "", "cpu")
    as_bytes = [tuple(text.encode(errors="surrogateescape") for text in entry) for entry in plugin.metadata.items()]
    assert as_bytes == expected(model, ORDINARY | AWKWARD)[1]

    descriptor, session, count = plugin.library.sofie_plugin().contents, ctypes.c_void_p(), ctypes.c_size_t()
    content = weights.serialise(readers.read(with_metadata([(b"a", b"new")])))
    with pytest.raises(ValueError, match="cut short"):
        plugin.check(descriptor.open_bytes(content, len(content) - 1, ctypes.byref(session)))
    plugin.check(descriptor.open_bytes(content, len(content), ctypes.byref(session)))
    first = descriptor.metadata(session, ctypes.byref(count))[0]
    assert (count.value, ctypes.string_at(first.key), ctypes.string_at(first.value)) == (4, b"a", b"new")
    descriptor.close(session)
