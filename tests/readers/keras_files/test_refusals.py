import gzip
import io
import json
import random
import re
import sys
import zipfile

import h5py
import numpy as np
import pytest

import sofiegen
from sofiegen import ModelError
from sofiegen.readers import keras as reader
from sofiegen.readers import signs
from sofiegen.readers.keras.hdf5 import Hdf5
from support.keras_files import SAVED, unpacked

KERNEL = "model_weights/score/score/kernel:0"


def edited(name, change):
    """`change` takes the open file."""
    content = io.BytesIO(unpacked(f"2.22/{name}.h5"))
    with h5py.File(content, "r+") as file:
        change(file)
    return content.getvalue()


def with_layer(name, layer_name, /, class_name=None, version=None, **config):
    def change(file):
        model = json.loads(file.attrs["model_config"])
        (layer,) = (each for each in model["config"]["layers"] if each["config"]["name"] == layer_name)
        layer["class_name"] = class_name or layer["class_name"]
        layer["config"] |= config
        file.attrs["model_config"] = json.dumps(model)
        file.attrs["keras_version"] = version or file.attrs["keras_version"]

    return edited(name, change)


def refused(content, message, weights=None):
    with pytest.raises(ModelError, match=message):
        reader.read(content, weights)


def test_a_lambda_is_named_with_its_file_and_the_way_round(tmp_path):
    (tmp_path / "net.h5").write_bytes(with_layer("sequential", "flatten", "Lambda", function=["4wEAAAA=", None, None]))
    with pytest.raises(ModelError, match=r"net\.h5: unsupported layers: Lambda \(layer 'flatten'\).*format=.onnx."):
        sofiegen.generate(tmp_path / "net.h5", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_all_unsupported_layers_are_listed_at_once():
    text = unpacked("2.22/structure.json").replace(b'"Dot"', b'"Fancy"').replace(b'"Subtract"', b'"Odd"')
    refused(text, r"Fancy \(3 layers, the first 'dot'\), Odd \(layer 'inner/subtract'\)")


def test_a_custom_class_with_the_name_of_a_built_in_one():
    text = unpacked("2.22/structure.json")
    refused(text.replace(b'"keras.layers", "class_name": "Dot"', b'"mine", "class_name": "Dot"'), "layers: Dot ")


@pytest.mark.parametrize(
    ("model", "layer", "config", "message"),
    [
        ("sequential", "score", {"novelty": 1}, "Dense layer 'score'.*'novelty'"),
        ("sequential", "score", {"activation": "my_gate"}, "activation 'my_gate' is not supported"),
        ("sequential", "score", {"activation": {"class_name": "function", "config": "relu"}}, "custom one"),
        ("sequential", "score", {"dtype": "float64"}, "dtype is 'float64'"),
        ("sequential", "score", {"lora_rank": 2}, "lora_rank set"),
        ("sequential", "score", {"units": 3}, r"kernel has the shape \(5, 2\).*should have \(None, 3\)"),
        ("sequential", "score", {"use_bias": False}, "'score' has 1 weights, and the weights file has 2"),
        ("sequential", "score", {"name": "flatten"}, "2 layers called 'flatten'"),
        ("sequential", "x", {"ragged": True}, "input 'x' is sparse, ragged"),
        ("sequential", "x", {"dtype": "string"}, "type is 'string'"),
        ("sequential", "x", {"batch_input_shape": None}, "keras.Input"),
        ("sequential", "x", {"version": "1.2.2"}, "from Keras '1.2.2'"),
        ("recurrent", "encoder", {"stateful": True}, "LSTM layer 'encoder'.*stateful.*initial_state"),
        ("recurrent", "encoder", {"time_major": True}, "time_major"),
        ("recurrent", "encoder", {"peepholes": True}, "'peepholes'"),
        ("images", "up_sampling2d", {"interpolation": "bicubic"}, "interpolation is 'bicubic'"),
        ("images", "conv2d", {"kernel_size": 3}, "Conv2D layer 'conv2d'.*not one that Keras writes"),
        ("attention", "multi_head_attention", {"attention_axes": [2]}, "attention_axes"),
    ],
)
def test_settings(model, layer, config, message):
    refused(with_layer(model, layer, **config), message)


def test_mixed_precision_gets_a_note():
    policy = {"class_name": "Policy", "config": {"name": "mixed_float16"}}
    (note,) = reader.read(with_layer("sequential", "score", dtype=policy), None).notes
    assert "mixed_float16" in note


def test_text_in_place_of_a_call():
    text = unpacked("2.22/structure.json").replace(b'"inbound_nodes": [[[', b'"inbound_nodes": ["x", [[')
    refused(text, "not one that Keras writes", unpacked("2.22/structure_weights.h5"))


def test_theano_mirrors_kernels():
    refused(edited("images", lambda file: file.attrs.modify("backend", "theano")), "Theano")


def test_uneven_padding_from_the_torch_back_end():
    def from_torch(name):
        return edited(name, lambda file: file.attrs.modify("backend", "torch"))

    refused(from_torch("images"), "Conv2DTranspose layer .* uneven")
    assert reader.read(from_torch("sequential"), None).outputs == ["score"]


def test_calls_that_keras_3_2_saves_under_one_number():
    content = (SAVED / "3.2/reuse.refused").read_bytes()
    refused(gzip.decompress(content), "called several times, and before Keras 3.3")


def test_a_mask_that_depends_on_an_unknown_release():
    with zipfile.ZipFile(io.BytesIO(unpacked("3.10/mask_routes.keras"))) as archive:
        refused(archive.read("config.json"), "releases of Keras differ on the mask", archive.read("model.weights.h5"))


def test_files_that_hold_half_a_model():
    refused(unpacked("2.22/structure_weights.h5"), "no Keras architecture.*--initializers")
    refused(unpacked("2.22/structure.json"), "without weights.*--initializers")
    refused(unpacked("2.22/structure.json"), "without weights", b"tensor_a 1\n1\n")
    refused(b'{"class_name": "MyModel", "config": {"name": "mine"}}', "'MyModel' is a class whose code is not in")


def test_the_weights_of_another_model():
    refused(
        unpacked("2.22/sequential.h5"),
        "has 3 layers with weights.*file has 9",
        unpacked("2.22/dense.h5"),
    )
    refused(unpacked("2.22/sequential.h5"), "'kinds': the weights file has no", unpacked("2.22/attention.keras"))
    refused(unpacked("2.22/sequential.h5"), "suit only Dense layers", b"tensor_a 1\n1\n")


@pytest.mark.parametrize("name", ["sequential.h5", "sequential.keras", "structure.json"])
def test_a_file_that_is_cut_short(name):
    content = unpacked(f"2.22/{name}")
    assert signs.is_keras(content[:-300])
    refused(content[:-300], "cut short")


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_no_other_file_is_read(way, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["kernel"] = np.ones((5, 2), "f")
    (tmp_path / "raw").write_bytes(np.ones((5, 2), "f").tobytes())
    content = tmp_path / "net.h5"
    content.write_bytes(unpacked("2.22/sequential.h5"))
    with h5py.File(content, "r+") as file:
        del file[KERNEL]
        if way == "link":
            file[KERNEL] = h5py.ExternalLink(tmp_path / "other.h5", "kernel")
        elif way == "storage":
            file.create_dataset(KERNEL, (5, 2), "f", external=[(tmp_path / "raw", 0, 40)])
        else:
            layout = h5py.VirtualLayout((5, 2), "f")
            layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "kernel", (5, 2))
            file.create_virtual_dataset(KERNEL, layout)
        assert file[KERNEL][()].sum() == 10
    refused(content.read_bytes(), "kept in another file")


def test_an_attribute_that_is_not_text():
    refused(edited("sequential", lambda file: file.attrs.create("model_config", 1.5)), "model_config is not text")


def test_a_small_file_that_declares_huge_weights():
    def enlarge(file):
        del file[KERNEL]
        file.create_dataset(KERNEL, (2**20, 2**20), "f", chunks=(8, 8))

    refused(edited("sequential", enlarge), "more than 1 GiB")


@pytest.mark.parametrize("state", ["optimizer_weights/adam/momentum", "optimizer/vars/2"])
def test_an_optimiser_s_state_does_not_count(state):
    content = edited("sequential", lambda file: file.create_dataset(state, (2**20, 2**20), "f", chunks=(8, 8)))
    assert state not in Hdf5(content).datasets


def test_a_member_that_declares_a_huge_size():
    content = bytearray(unpacked("2.22/sequential.keras"))
    entry = content.rindex(b"PK\1\2")
    content[entry + 24 : entry + 28] = (2**31).to_bytes(4, "little")
    refused(bytes(content), "more than 1 GiB")


def test_without_h5py(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    refused(unpacked("2.22/sequential.h5"), re.escape('pip install ".[keras]"'))


def test_other_formats_are_left_to_their_readers():
    files = [path for path in SAVED.with_name("xgboost").iterdir() if path.suffix in (".json", ".bin", ".npz")]
    assert files
    assert not any(signs.is_keras(path.read_bytes()) for path in files)


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 600), marks=pytest.mark.all)])
def test_any_value_anywhere_gives_a_network_or_a_refusal(seeds):
    text, weights = unpacked("2.22/structure.json"), unpacked("2.22/structure_weights.h5")

    def places(value):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(each, dict | list) and "initializer" not in str(key):
                yield from places(each)
            yield value, key

    refusals = 0
    for seed in seeds:
        document, chance = json.loads(text), random.Random(seed)
        holder, key = chance.choice(list(places(document)))
        holder[key] = chance.choice([None, -1, 2**70, 1.5, "shared", [], {}, [[1]], True])
        try:
            reader.read(json.dumps(document).encode(), weights)
        except ModelError:
            refusals += 1
    assert 0 < refusals < len(seeds)
