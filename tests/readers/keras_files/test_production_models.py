"""Keras files in $SOFIE_MODELS, against the references of the ONNX exports beside them."""

import re

import numpy as np
import pytest

import sofiegen
from sofiegen import readers
from support.keras_files import SAVED
from support.models import read_reference
from support.real_models import TOLERANCE, path_of

pytestmark = pytest.mark.ci


def three_layers():
    folder = path_of("three_layer_keras").parent
    return folder / "KERAS_3layer.json", folder / "KERAS_3layer_weights.h5"


def assert_as_export(compiled, export, suffix=""):
    for inputs, outputs in zip(*read_reference(path_of(export)), strict=True):
        (actual,) = compiled.run({name.removesuffix(suffix): x for name, x in inputs.items()}).values()
        np.testing.assert_allclose(actual, *outputs.values(), TOLERANCE, TOLERANCE, strict=True)


def test_deep_double_x(quick_compiler):
    export = "DeepDoubleX_102X_V02_BvL"
    assert_as_export(sofiegen.compile(path_of(export).with_suffix(".h5")), export)


def test_an_architecture_of_keras_2_0_with_its_weights(quick_compiler):
    architecture, weights = three_layers()
    assert_as_export(sofiegen.compile(architecture, initializers=weights), "three_layer_keras", "_0")


def test_dense_layers_reach_the_kernels_of_their_export(tmp_path):
    architecture, weights = three_layers()
    made = [sofiegen.generate(architecture, tmp_path, initializers=weights)]
    made.append(sofiegen.generate(path_of("three_layer_keras"), tmp_path, shape={"input_1_0": ["N", 16]}))
    ours, exported = (
        re.findall(r"\w*(?:[Dd]ense|[Cc]hain|Layer)\w*<[^;]*?>", each.source.read_text()) for each in made
    )
    assert len(ours) >= 4
    assert ours == exported


def test_the_weight_file_that_sofie_made_from_keras():
    (weights,) = path_of("TrkQual_ANN1_v2").parent.glob("*.dat")
    words = weights.read_text().split()
    stored = readers.read(SAVED / "2.22/perceptron.h5.gz", weights_path=weights).weights
    first = words.index("tensor_dense2kernel0") + 2
    np.testing.assert_array_equal(stored["dense_2/kernel:0"], np.array(words[first : first + 42], "f").reshape(7, 6))
