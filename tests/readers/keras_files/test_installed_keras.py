"""Models that the installed Keras 3 builds, saves and runs."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import sofiegen
from sofiegen import ModelError, readers, weights
from support import keras_models
from support.keras_files import assert_as_keras, evaluated
from support.keras_models import reference, trained
from support.tools import ROOT, run

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")]

# Their results depend on the release of Keras, which its JSON does not give.
NOT_AS_JSON = (
    keras_models.masks,
    keras_models.mask_routes,
    keras_models.attention,
    keras_models.conversions,
    keras_models.dicts,
)
COMPILED_IN_CI = (keras_models.images, keras_models.masks, keras_models.attention)


def saved(model, folder, name="net.keras"):
    model.save(folder / name)
    return folder / name


@pytest.mark.parametrize("make", keras_models.MODELS)
@pytest.mark.usefixtures("without_source_hash")
def test_every_container_gives_the_same_network(make, keras, tmp_path):
    model = trained(make, keras)
    inputs, expected = reference(model)
    assert_as_keras(evaluated(saved(model, tmp_path), inputs), expected)
    whole = weights.serialise(readers.read(tmp_path / "net.keras"))
    assert weights.serialise(readers.read(saved(model, tmp_path, "net.h5"))) == whole

    (tmp_path / "net.json").write_text(model.to_json())
    model.save_weights(tmp_path / "net.weights.h5")
    if make in NOT_AS_JSON:
        with pytest.raises(ModelError, match="release"):
            readers.read(tmp_path / "net.json", weights_path=tmp_path / "net.weights.h5")
    else:
        assert weights.serialise(readers.read(tmp_path / "net.json", weights_path=tmp_path / "net.weights.h5")) == whole


@pytest.mark.parametrize(
    "make",
    [pytest.param(make, marks=[] if make in COMPILED_IN_CI else pytest.mark.all) for make in keras_models.MODELS],
)
def test_the_compiled_code(make, keras, tmp_path, quick_compiler):
    model = trained(make, keras)
    inputs, expected = reference(model)
    assert_as_keras(sofiegen.compile(saved(model, tmp_path)).run(inputs), expected)


@pytest.mark.all
def test_sizes_that_only_the_call_knows(keras, tmp_path):
    def make(keras):
        layers, x = keras.layers, keras.Input((None, None, 4), name="x")
        after = [
            layers.Conv2D(2, 3, strides=2, padding="same"),
            layers.Conv2DTranspose(2, 3, strides=2, padding="same"),
            layers.MaxPooling2D(2, padding="same"),
            layers.UpSampling2D(2),
            layers.Cropping2D(1),
            layers.GroupNormalization(2),
            layers.Reshape((-1, 2)),
            layers.TimeDistributed(layers.GRU(2)),
        ]
        return keras.Model(x, [layer(x) for layer in after])

    model = trained(make, keras)
    compiled = sofiegen.compile(saved(model, tmp_path))
    for shape in [(2, 5, 4, 4), (1, 4, 7, 4)]:
        x = np.random.default_rng(0).normal(size=shape).astype("f")
        assert_as_keras(compiled.run({"x": x}), [y.detach().numpy() for y in model(x)])
    assert {len(y) for y in compiled.run({"x": x[:0]}).values()} == {0}


@pytest.mark.usefixtures("without_source_hash")
def test_retraining_changes_only_the_weights_file(keras, tmp_path):
    files = []
    for seed in (0, 1):
        model = trained(keras_models.sequential, keras, seed)
        made = sofiegen.generate(saved(model, tmp_path), tmp_path / str(seed), weights="file")
        files.append((made.source.read_bytes(), made.weights.read_bytes()))
    assert files[0][0] == files[1][0]
    assert files[0][1] != files[1][1]

    first = saved(trained(keras_models.sequential, keras), tmp_path, "first.h5")
    assert weights.serialise(readers.read(first, weights_path=tmp_path / "net.keras")) == files[1][1]


def test_a_model_that_got_its_shape_and_an_optimiser_from_training(keras, tmp_path):
    model = keras.Sequential([keras.layers.Dense(3), keras.layers.Dropout(0.1), keras.layers.Dense(1, name="score")])
    model.compile("adam", "mse", metrics=["mae"])
    x = np.random.default_rng(0).normal(size=(8, 2)).astype("f")
    model.fit(x, x[:, :1], batch_size=4, verbose=0)
    for name in ("net.keras", "net.h5"):
        (declared,) = readers.read(saved(model, tmp_path, name)).inputs
        assert declared.type.tensor_type.shape.dim[0].dim_param == "N"
        assert_as_keras(evaluated(tmp_path / name, {declared.name: x}), [model.predict(x, verbose=0)])


def test_dicts_and_a_layer_that_two_inner_models_share(keras, tmp_path):
    def make(keras):
        shared, a, b = keras.layers.Dense(3), keras.Input((3,), name="a"), keras.Input((3,), name="b")
        left, right = (keras.Sequential([keras.Input((3,)), shared, keras.layers.Dense(2)], name=n) for n in "lr")
        return keras.Model({"b": b, "a": a}, {"z": left(a), "y": right(b[..., :3])})

    model = trained(make, keras)
    inputs = keras_models.inputs_for(model)
    expected = model.predict(inputs, verbose=0)
    for name in ("net.keras", "net.h5"):
        actual = evaluated(saved(model, tmp_path, name), inputs)
        assert list(actual) == ["r", "l"]
        assert_as_keras(actual, [expected["y"], expected["z"]])


def test_what_is_refused(keras, tmp_path):
    layers = keras.layers

    class Dense(layers.Layer):
        def call(self, x):
            return 2 * x

    def namesakes(x):
        other, shared = (layers.Dense(2, name="p") for _ in range(2))
        for name, inner in {"other": other, "first": shared, "same": shared}.items():
            x = keras.Sequential([keras.Input((3, 2)), inner], name=name)(x)
        return x

    cases = {
        r"Lambda \(layer 'double'\)": lambda x: layers.Lambda(lambda x: 2 * x, name="double")(x),
        r"Dense \(layer 'mine'\)": lambda x: Dense(name="mine")(x),
        "activation '<lambda>'|activation '__lambda__'": lambda x: layers.Activation(lambda x: 2 * x)(x),
        "Dropout layer.*training=True": lambda x: layers.Dropout(0.5)(x, training=True),
        "Multiply layer.*has a mask": lambda x: layers.Multiply()([layers.Masking()(x), x]),
        "MultiHeadAttention layer.*attention_mask": lambda x: layers.MultiHeadAttention(1, 2)(layers.Masking()(x), x),
        "Rescaling layer.*'int32'": lambda x: layers.Rescaling(2.5, dtype="int32")(x),
        "Flatten layer.*'int64'": lambda x: layers.Flatten(dtype="int64")(x),
        "ReLU layer.*of integers": lambda x: layers.ReLU(0.5)(keras.ops.greater(x, 0)),
        "Add layer.*types of its inputs": lambda x: layers.Add()([keras.ops.greater(x, 0), keras.ops.less(x, 1)]),
        "'same/p' is shared.*'other/p' or 'first/p'": namesakes,
        "order in which Keras runs them": lambda x: [
            keras.Sequential([keras.Input((3, 2)), layers.Dense(2)])(x, mask=x[:, :, 0] > 0),
            layers.GlobalAveragePooling1D()(x),
        ],
        r"ops\.Cumsum": lambda x: keras.ops.cumsum(x, axis=1),
    }
    for message, build in cases.items():
        x = keras.Input((3, 2))
        with pytest.raises(ModelError, match=message):
            readers.read(saved(keras.Model(x, build(x)), tmp_path))


def test_doubles_are_not_compared_as_float32(keras, tmp_path):
    x = keras.Input((3,), dtype="float64")
    with pytest.raises(ModelError, match="another type than float32"):
        readers.read(saved(keras.Model(x, keras.ops.greater(x, 0.1)), tmp_path))


def test_the_example(keras, tmp_path, quick_compiler):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = run(ROOT / "examples/keras/run", tmp_path, env={"PATH": path})
    ours, theirs = ([float(x) for x in re.findall(rf"{label} +(\S+)", output)] for label in (r"C\+\+", "Keras"))
    assert ours == pytest.approx(theirs, abs=2e-4)
    assert ours[0] < 0.5 < ours[1]
