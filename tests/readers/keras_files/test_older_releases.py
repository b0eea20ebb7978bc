"""Files that Keras 2 and earlier releases of Keras 3 wrote. They need no Keras here."""

import io
import json
import re
import sys
import zipfile

import h5py
import numpy as np
import pytest

import sofiegen
from sofiegen import ModelError, readers, weights
from sofiegen.cli import main
from support.keras_files import SAVED, assert_as_keras, evaluated, saved_reference, unpacked
from support.programs import cxx
from support.tools import run

WHOLE_MODELS = sorted(
    str(path.relative_to(SAVED)).removesuffix(".gz")
    for path in SAVED.glob("*/*.gz")
    if ".json" not in path.name and "_weights" not in path.name
)
STRUCTURE, STRUCTURE_WEIGHTS = SAVED / "2.22/structure.h5.gz", SAVED / "2.22/structure_weights.h5.gz"


@pytest.mark.parametrize("name", WHOLE_MODELS)
def test_the_nodes_compute_what_keras_did(name):
    inputs, expected = saved_reference(name.rpartition(".")[0])
    assert_as_keras(evaluated(SAVED / f"{name}.gz", inputs), expected)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "2.22/sequential.h5" else pytest.mark.all) for name in WHOLE_MODELS]
)
def test_the_compiled_code_does_too(name, quick_compiler):
    inputs, expected = saved_reference(name.rpartition(".")[0])
    assert_as_keras(sofiegen.compile(SAVED / f"{name}.gz").run(inputs), expected)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.encode(),
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(text).encode(),
    ],
)
@pytest.mark.usefixtures("without_source_hash")
def test_an_architecture_with_a_weights_file(respell, tmp_path):
    (tmp_path / "net.json").write_bytes(respell(unpacked("2.22/structure.json").decode()))
    network = readers.read(tmp_path / "net.json", weights_path=STRUCTURE_WEIGHTS)
    assert weights.serialise(network) == weights.serialise(readers.read(STRUCTURE))
    assert network.files == [tmp_path / "net.json", STRUCTURE_WEIGHTS]


def test_layers_that_were_unfrozen_after_the_weights_were_saved(tmp_path):
    text = unpacked("2.22/structure.json").decode()
    assert '"trainable": false' in text
    (tmp_path / "net.json").write_text(text.replace('"trainable": false', '"trainable": true'))
    inputs, expected = saved_reference("2.22/structure")
    assert_as_keras(evaluated(tmp_path / "net.json", inputs, STRUCTURE_WEIGHTS), expected)


def test_the_weights_file_has_the_tensors_of_keras_under_their_names(tmp_path):
    (tmp_path / "net.h5").write_bytes(unpacked("2.22/recurrent.h5"))
    stored = readers.read(tmp_path / "net.h5").weights
    with h5py.File(tmp_path / "net.h5") as file:
        for role in ("kernel:0", "recurrent_kernel:0", "bias:0"):
            own = file[f"model_weights/encoder/encoder/lstm_cell/{role}"][()]
            np.testing.assert_array_equal(stored[f"encoder/{role}"], own, strict=True)


@pytest.mark.parametrize("name", ["attention", "sequential"])
@pytest.mark.usefixtures("without_source_hash")
def test_the_container_does_not_change_the_weights_file(name):
    old, new = (readers.read(SAVED / f"2.22/{name}.{suffix}.gz") for suffix in ("h5", "keras"))
    assert weights.serialise(old) == weights.serialise(new)


def test_the_signatures_stay_as_they_are():
    """Or else the weights files that users have would stop opening."""
    signatures = {name: weights.signature(readers.read(SAVED / f"{name}.gz")) for name in WHOLE_MODELS}
    assert signatures == json.loads((SAVED / "signatures.json").read_text())


@pytest.mark.parametrize(("version", "repeats"), [("2.2.4", True), ("2.2.4-tf", False)])
def test_what_bidirectional_gives_for_a_masked_step(version, repeats, tmp_path):
    (tmp_path / "net.h5").write_bytes(unpacked("2.22/masks.h5"))
    with h5py.File(tmp_path / "net.h5", "r+") as file:
        file.attrs["keras_version"] = version
    inputs, _ = saved_reference("2.22/masks")
    assert not inputs["tracks"][2, 3].any()
    steps = evaluated(tmp_path / "net.h5", inputs)["bidirectional"][2]
    assert steps[[2, 4]].all()
    np.testing.assert_array_equal(steps[3], np.r_[steps[2, :2], steps[4, 2:]] * repeats)


def test_names_and_dynamic_sizes(tmp_path):
    network = readers.read(SAVED / "2.22/recurrent.h5.gz")
    assert network.outputs[:2] == ["encoder", "encoder:1"]
    header = sofiegen.generate(SAVED / "2.22/recurrent.h5.gz", tmp_path, outputs=["encoder:2"]).header
    assert header.name == "recurrent.hxx"
    assert re.search(
        r"infer\(\s*std::size_t \w*N,\s+std::size_t \w*tracks_1,\s+const float\* \w*tracks\)", header.read_text()
    )


def test_an_archive_that_was_packed_again(tmp_path):
    (tmp_path / "old.keras").write_bytes(unpacked("2.22/sequential.keras"))
    with (
        zipfile.ZipFile(tmp_path / "old.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in sorted(old.namelist()):
            new.writestr(name, old.read(name))
    inputs, expected = saved_reference("2.22/sequential")
    assert_as_keras(evaluated(tmp_path / "new.keras", inputs), expected)


@pytest.mark.ci
def test_the_test_program_of_a_recurrent_model_passes(tmp_path):
    model = SAVED / "2.22/recurrent.h5.gz"
    source = sofiegen.generate(model, tmp_path, outputs=["lstm"]).source
    program = tmp_path / "test.cxx"
    assert main(["test-source", str(model), "--outputs", "lstm", "--include", "recurrent.hxx", "-o", str(program)]) == 0
    cxx("-O0", f"-I{tmp_path}", source, program, "-o", tmp_path / "test")
    assert "lstm" in run(tmp_path / "test")


@pytest.mark.ci
def test_neither_keras_nor_tensorflow_is_imported(tmp_path):
    script = "import sys, sofiegen; sofiegen.generate(*sys.argv[1:]); print(*sys.modules)"
    modules = run(sys.executable, "-c", script, SAVED / "2.22/sequential.keras.gz", tmp_path).split()
    assert {"onnx", "h5py", "keras", "tensorflow", "torch"}.intersection(modules) == {"onnx"}


def test_the_weights_of_a_whole_model_with_its_inputs_in_another_order_are_refused(tmp_path):
    trained = SAVED / "2.22/images.h5.gz"
    with h5py.File(io.BytesIO(unpacked("2.22/images.h5"))) as file:
        architecture = json.loads(file.attrs["model_config"]) | {"keras_version": file.attrs["keras_version"]}
    (tmp_path / "same.json").write_text(json.dumps(architecture))
    architecture["config"]["input_layers"].reverse()
    (tmp_path / "reversed.json").write_text(json.dumps(architecture))
    assert readers.read(tmp_path / "same.json", weights_path=trained).outputs == readers.read(trained).outputs
    with pytest.raises(ModelError, match="trained with the inputs 'in_1d', 'in_2d', 'in_3d', and the model has"):
        readers.read(tmp_path / "reversed.json", weights_path=trained)
