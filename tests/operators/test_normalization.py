"""The normalisations, in the forms that ONNX's own cases lack."""

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, assert_close, check, random_inputs


def test_layer_normalization_of_values_far_from_zero():
    b = Builder()
    y = b.LayerNormalization(b.input("x", ["N", "L", 4]), [1.0, 1.0, 2.0, 2.0], epsilon=0.0)
    compiled = sofiegen.compile(b.model(y))
    assert compiled.run({"x": np.array([[[-2, 2, -2, 2]]], "f") + 1e6})[y].tolist() == [[[-1, 1, -2, 2]]]
    assert compiled.run({"x": np.zeros((2, 0, 4), "f")})[y].shape == (2, 0, 4)


@pytest.mark.ci
def test_dynamic_images_after_a_convolution():
    b = Builder(opset=23)
    x = b.Conv(b.input("x", ["N", 2, "H", 5]), b.weight(6, 2, 1, 1))
    model = b.model(
        b.InstanceNormalization(x, b.weight(6), b.weight(6)),
        b.GroupNormalization(x, b.weight(6), b.weight(6), num_groups=2),
        b.RMSNormalization(x, b.weight(5)),
        b.LRN(x, size=3, alpha=0.5),
    )
    check(model, [random_inputs(model, N=2, H=3), random_inputs(model, N=1, H=8)])


@pytest.mark.all
def test_other_dynamic_forms_in_opset_18():
    b = Builder(opset=18)
    x = b.input("x", ["N", 6, "H", 5])
    statistics = [b.weight(6), b.weight(6), b.weight(6), b.Abs(b.weight(6))]
    model = b.model(
        b.LayerNormalization(x, b.input("scale", ["H", 5]), axis=2, extra_outputs=["mean", "inverse"]),
        b.BatchNormalization(x, *statistics, training_mode=1, extra_outputs=["running_mean", "running_variance"]),
        b.MeanVarianceNormalization(x, axes=[2, 3]),
        b.LpNormalization(x, axis=2, p=1),
        b.LogSoftmax(x, axis=2),
        *("mean", "inverse", "running_mean", "running_variance"),
    )
    check(model, [random_inputs(model, N=2, H=3), random_inputs(model, N=1, H=8)])


@pytest.mark.all
def test_old_forms():
    b = Builder(opset=7)
    x = b.input("x", ["N", 2, 3])
    statistics = [b.weight(2, 3), b.weight(2, 3), b.weight(2, 3), b.Abs(b.weight(2, 3))]
    model = b.model(b.BatchNormalization(x, *statistics, spatial=0), b.Softmax(x), b.LogSoftmax(x, axis=0))
    check(model, [random_inputs(model, N=2)])


@pytest.mark.all
def test_mixed_types_and_parameters_by_group():
    b = Builder(opset=18)
    half, double = b.input("half", [1, 4], TensorProto.FLOAT16), b.input("double", [1, 4], TensorProto.DOUBLE)
    ones = np.ones(4)
    expected = {
        b.BatchNormalization(half, *[ones.astype("f")] * 2, ones * 300, ones * 1e6): np.float16([0.4, 1, 1.2, 1.8]),
        b.GroupNormalization(double, np.array([1.0, 2]), np.array([0.0, 10]), num_groups=2): np.double([-1, 1, 8, 12]),
        # The squares of these do not fit in float16.
        b.LayerNormalization(half, ones.astype(np.float16)): np.float16([-1.4, -0.2, 0.2, 1.4]),
        b.Softmax(double): np.double([0, 0, 0, 1]),
    }
    x = np.array([[-300, 300, 500, 1100]])
    actual = sofiegen.compile(b.model(*expected)).run({half: x.astype(np.float16), double: x.astype("d")})
    assert_close(actual, {name: y[None] for name, y in expected.items()}, 1e-3)


@pytest.mark.parametrize(
    ("opset", "build", "message"),
    [
        (22, lambda b, x: b.LayerNormalization(x, b.weight(3), axis=3), "axis 3 does not exist"),
        (22, lambda b, x: b.LayerNormalization(x, b.weight(4)), "does not broadcast"),
        (22, lambda b, x: b.LayerNormalization(x, b.weight(3), stash_type=7), "must be a float"),
        (22, lambda b, x: b.InstanceNormalization(x, b.weight(3), b.weight(4)), "does not suit"),
        (22, lambda b, x: b.GroupNormalization(x, b.weight(4), b.weight(4), num_groups=3), "into 3 groups"),
        (22, lambda b, x: b.GroupNormalization(x, b.weight(4), b.weight(4), num_groups=0), "into 0 groups"),
        (22, lambda b, x: b.LRN(x, size=0), "size is 0"),
        (22, lambda b, x: b.MeanVarianceNormalization(x), "axis 3 does not exist"),
        (9, lambda b, x: b.BatchNormalization(x, *[b.weight(4)] * 4, extra_outputs="abcd"), "training mode"),
        (6, lambda b, x: b.BatchNormalization(x, *[b.weight(4)] * 4), "training mode"),
    ],
)
def test_refusals(opset, build, message):
    b = Builder(opset)
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(build(b, b.input("x", [2, 4, 3]))))
