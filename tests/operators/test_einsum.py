"""Einsum and Det against NumPy."""

import numpy as np
import onnx
import pytest

import sofiegen
from support.models import Builder, assert_close, random_inputs

SHAPES = {"a": ["N", "L", 4], "b": ["N", 4, "L"], "s": ["N", "L", "L"], "v": [4], "u": [1, 1, 4], "m": [4, 4]}
QUICK = {"nij,njk->nki": "ab", "...ii->...i": "s", "nij, nji -> n": "ab", "...j,...j": "au"}
THOROUGH = {
    "nij,jk,k,nil->ln": "amvs",
    "ii": "m",
    "bA": "m",
    "i,j": "vv",
    "nij->": "a",
    "nij,nij->ijn": "au",
    "n...,j->...nj": "av",
    "nii,nij,njk->k": "sab",
}


@pytest.mark.parametrize("equations", [QUICK, pytest.param(THOROUGH, marks=pytest.mark.all)], ids=["quick", "thorough"])
@pytest.mark.ci
def test_equations_with_dynamic_and_empty_axes(equations):
    b = Builder()
    for name, shape in SHAPES.items():
        b.input(name, shape)
    model = b.model(*(b.Einsum(*names, equation=text, output=text) for text, names in equations.items()))
    compiled = sofiegen.compile(model)
    for batch, length in [(3, 5), (1, 1), (2, 0), (0, 2)]:
        inputs = random_inputs(model, N=batch, L=length)
        expected = {text: np.asarray(np.einsum(text, *map(inputs.get, names))) for text, names in equations.items()}
        assert_close(compiled.run(inputs), expected, 1e-4)


@pytest.mark.parametrize(
    "equation", ["ij", "ij,j,j", "ijk,j", "ij,j->k", "ij,j->ii", "i.j,j", "ii,i", "ij,i", "ij,j->->"]
)
def test_wrong_equations_are_refused(equation):
    b = Builder()
    with pytest.raises(sofiegen.ModelError):
        sofiegen.compile(b.model(b.Einsum(b.input("x", [2, 3]), b.weight(3), equation=equation)))


@pytest.mark.all
def test_determinants_of_any_order():
    b = Builder()
    compiled = sofiegen.compile(b.model(b.Det(b.input("x", ["N", "K", "K"], onnx.TensorProto.DOUBLE), output="y")))
    awkward = np.array([[[0, 1], [1, 0]], [[0, 1], [0, 2]], [[1e-20, 1], [1, 1]], [[1, 2], [2, 4]]])
    for x in [awkward, *(b.random.normal(size=(3, order, order)) for order in (0, 1, 3, 9)), np.ones((0, 2, 2))]:
        assert_close(compiled.run({"x": x}), {"y": np.linalg.det(x)}, 1e-12)
    with_nan = np.eye(3) + np.where(np.eye(9), np.nan, 0).reshape(9, 3, 3)
    assert np.isnan(compiled.run({"x": with_nan})["y"]).all()
