"""The saved files of older releases of Keras, and comparisons with what Keras computed."""

import gzip

import numpy as np

from sofiegen import readers
from sofiegen.checking.reference.evaluator import Evaluator
from support.tools import ROOT

SAVED = ROOT / "tests/data/keras"


def unpacked(name):
    return gzip.decompress((SAVED / f"{name}.gz").read_bytes())


def saved_reference(name):
    """The inputs by name, and the outputs in order."""
    with np.load(SAVED / f"{name}.npz") as file:
        arrays = dict(file)
    return arrays, [arrays.pop(key) for key in list(arrays) if key.startswith("arr_")]


def evaluated(path, inputs, weights=None):
    """By the reference evaluator, which takes no compiler."""
    network = readers.read(path, weights_path=weights)
    values = Evaluator(network, network.outputs).run(inputs)
    return {name: values[name] for name in network.outputs}


def assert_as_keras(actual, expected):
    """An event that is all masked has a mean of NaN."""
    for (name, values), wanted in zip(actual.items(), expected, strict=True):
        assert np.isfinite(wanted[0]).all()
        np.testing.assert_allclose(values, wanted, 3e-5, 3e-5, err_msg=name, strict=True)
