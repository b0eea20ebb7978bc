"""No rewrite loses accuracy: an output's error is bounded by the terms of its own sum, against a float64 evaluation.

Every kind of layer is followed by a bias and a batch normalisation, and meets hot cells, wide ranges, large means
and non-finite values. With weights of +1 and -1 the sum is exact, so only its own size may count.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from support.models import Builder, at_native_levels

BOUND = 1e-5
NODES, EDGES = 20, 90


class Dense:
    def __init__(self, *leading):
        self.shape, self.weights, self.axis = (*leading, 40), (18, 40), -1

    def add(self, b, x, w):
        return b.MatMul(x, b.Transpose(w))

    def read(self, x):
        """The values that the weights multiply."""
        return x

    def sums(self, values, w):
        return np.einsum("...i,oi->...o", values, w)


class OnEdges(Dense):
    """Of concat(x[i], x[j] - x[i]), behind a layer that rounds nothing."""

    ends = np.random.default_rng(0).integers(0, NODES, (2, EDGES))

    def __init__(self):
        self.shape, self.weights, self.axis = (NODES, 20), (18, 40), -1

    def add(self, b, x, w):
        x = b.Reshape(b.MatMul(b.Unsqueeze(x, [2]), np.ones((1, 1), "f")), self.shape)
        first, second = (b.Gather(x, end) for end in self.ends)
        return super().add(b, b.Concat(first, b.Sub(second, first), axis=1), w)

    def read(self, x):
        first, second = x[self.ends]
        return np.hstack([first, second - first])


class Conv:
    def __init__(self, inputs, outputs, kernel, groups=1, transposed=False):
        self.shape, self.weights, self.axis = (2, inputs, 14, 15), (outputs, inputs // groups, kernel, kernel), 1
        self.groups, self.transposed, self.pad = groups, transposed, kernel // 2

    def add(self, b, x, w):
        if not self.transposed:
            return b.Conv(x, w, pads=[self.pad] * 4, group=self.groups)
        reversed_taps = b.Slice(b.Transpose(w, perm=[1, 0, 2, 3]), [-1, -1], [-9, -9], [2, 3], [-1, -1])
        return b.ConvTranspose(x, reversed_taps, pads=[self.pad] * 4)

    def read(self, x):
        padded = np.pad(x, [(0, 0), (0, 0), (self.pad,) * 2, (self.pad,) * 2])
        return sliding_window_view(padded, self.weights[2:], (2, 3))

    def sums(self, windows, w):
        if self.groups > 1:
            return np.einsum("nchwij,cij->nchw", windows, w[:, 0])
        return np.einsum("nchwij,ocij->nohw", windows, w)


DENSE = {"tiles": Dense(37), "single": Dense(1), "rows": Dense(3, 7), "edges": OnEdges()}
CONVOLUTIONS = {
    "winograd": Conv(32, 32, 3),
    "winograd5": Conv(16, 17, 5),
    "transposed_winograd": Conv(32, 32, 3, transposed=True),
    "direct": Conv(3, 10, 3),
    "planar": Conv(3, 2, 3),
    "depthwise": Conv(10, 10, 3, groups=10),
    "scatter": Conv(3, 10, 3, transposed=True),
    "pointwise": Conv(12, 10, 1),
}


def differences(shape, random):
    """One +1 and one -1 for each output."""
    w = np.zeros((shape[0], np.prod(shape[1:])))
    for row in w:
        row[random.choice(row.size, 2, replace=False)] = 1, -1
    return w.reshape(shape)


def awkward_inputs(shape, random):
    usual = random.normal(size=shape)
    yield usual
    yield 3e5 + usual
    yield usual * 10 ** random.uniform(-6, 6, shape)
    yield usual * 10 ** random.uniform(-6, 6, (shape[0], *[1] * (len(shape) - 2), shape[-1]))
    for odd in (1e3, 1e6, 1e30, np.nan, np.inf):
        for background in (usual, 0 * usual):
            x = background.copy()
            x.flat[random.choice(x.size, 2)] = odd
            yield x


def check_layers(layers, exact, seed, **flags):
    b, parameters = Builder(seed=seed), {}
    random = b.random
    for name, layer in layers.items():
        w = (differences(layer.weights, random) if exact else random.normal(0, 0.2, layer.weights)).astype("f")
        shape = (len(w), 1, 1) if layer.axis == 1 else (len(w),)
        bias, mean, scale = random.normal(size=(3, *shape)).astype("f")
        if name == "edges" and exact:  # The graph takes the differences itself, and the layer reads only them.
            w[:, :20], w[:, 20:] = 0, random.normal(size=(18, 20))
        declared = ("N", *layer.shape[1:]) if name == "tiles" else layer.shape  # A batch makes it a chain.
        sums = layer.add(b, b.input(name, declared), b.constant(w))
        b.Mul(b.Sub(b.Add(sums, bias), mean), scale, output=f"{name}_y")
        parameters[name] = [values.astype("d") for values in (w, bias, mean, scale)]
    model = b.model(*(f"{name}_y" for name in layers))
    all_inputs = zip(*(awkward_inputs(layer.shape, random) for layer in layers.values()), strict=True)
    feeds = [dict(zip(layers, (x.astype("f") for x in inputs), strict=True)) for inputs in all_inputs]
    for compiled in at_native_levels(model, weights="file", **flags):
        for number, inputs in enumerate(feeds):
            outputs = compiled.run(inputs)
            for name, layer in layers.items():
                context = f"{name} at {compiled.isa}, for input {number}"
                compare(outputs[f"{name}_y"], layer, inputs[name].astype("d"), *parameters[name], exact, context)


def compare(actual, layer, x, w, bias, mean, scale, exact, context):
    with np.errstate(invalid="ignore"):
        sums, terms = layer.sums(layer.read(x), w), layer.sums(abs(layer.read(x)), abs(w))
        expected = (sums + bias - mean) * scale
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.where(finite, 0, actual), np.where(finite, 0, expected), context)
    size = abs(sums) if exact and not isinstance(layer, OnEdges) else terms
    allowed = BOUND * (size + abs(bias) + abs(mean)) * abs(scale)
    assert (abs(actual[finite] - expected[finite]) <= allowed[finite]).all(), context


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.all) for seed in range(1, 6))]


@pytest.mark.parametrize("seed", SEEDS)
def test_dense_layers(seed):
    for exact in (False, True):
        check_layers(DENSE, exact, seed)


@pytest.mark.ci
@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed):
    for exact in (False, True):
        check_layers(CONVOLUTIONS, exact, seed)


@pytest.mark.all
@pytest.mark.parametrize("flags", [{"backend": "blas"}, {"reproducible": True}], ids=str)
def test_other_flags(flags):
    for exact in (False, True):
        check_layers(DENSE | CONVOLUTIONS, exact, 0, **flags)


@pytest.mark.ci
@pytest.mark.parametrize("ignored", [0, 1e-9])
def test_a_pedestal_hides_no_hot_cell_from_the_outputs_that_ignore_it(ignored):
    b, layer = Builder(), CONVOLUTIONS["winograd"]
    w, x = b.random.normal(0, 0.2, layer.weights).astype("f"), b.random.uniform(0, 1e-3, layer.shape).astype("f")
    w[:16, 0] *= ignored
    x[:, 0] = x[0, 1, 5, 5] = 1e5
    for compiled in at_native_levels(b.model(layer.add(b, b.input("x", layer.shape), w)), weights="file"):
        (y,) = compiled.run(x).values()
        compare(y, layer, x.astype("d"), w.astype("d"), 0, 0, 1, False, compiled.isa)


def test_a_large_mean_that_the_graph_subtracts_exactly():
    b = Builder()
    mean, scale = (1e6 + b.random.integers(0, 99, 20)).astype("f"), b.random.uniform(0.2, 0.4, 20).astype("f")
    picked = b.MatMul(b.input("x", ["N", 3, 20]), np.eye(20, dtype="f"))
    model = b.model(b.Mul(b.Sub(picked, mean), scale, output="y"))
    x = (mean + b.random.normal(size=(5, 3, 20))).astype("f")
    for compiled in at_native_levels(model):
        np.testing.assert_array_equal(compiled.run(x)["y"], (x - mean) * scale)
