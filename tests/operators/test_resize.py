"""Resize, Upsample and the sampling operators, above all with dynamic sizes."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, check, random_inputs

TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@pytest.mark.all
def test_upsampling_keeps_sizes_comparable():
    b = Builder()
    x = b.input("x", ["N", 2, "H", 3])
    model = b.model(b.Add(b.Resize(x, "", [1.0, 1.0, 2.0, 1.0]), b.Concat(x, x, axis=2)))
    check(model, [random_inputs(model, N=n, H=h) for n, h in ((1, 1), (2, 5), (0, 2))])


@pytest.mark.all
def test_nearest_elements_for_every_pair_of_lengths():
    b = Builder()
    x, size = b.input("x", ["A"]), b.Shape(b.input("like", ["B"]))
    forms = itertools.product(TRANSFORMATIONS, ROUNDINGS)
    model = b.model(*(b.Resize(x, "", "", size, coordinate_transformation_mode=t, nearest_mode=r) for t, r in forms))
    check(model, [random_inputs(model, A=a, B=b) for a in range(1, 21) for b in range(1, 21)], 0)


@pytest.mark.ci
def test_interpolation_between_convolutions():
    b = Builder()
    x = b.Conv(b.input("x", ["N", 2, "H", 5]), b.weight(4, 2, 1, 1))
    x = b.Resize(x, "", [1.0, 1.0, 1.5, 2.0], mode="linear")
    model = b.model(b.Conv(x, b.weight(3, 4, 1, 1)))
    check(model, [random_inputs(model, N=2, H=3), random_inputs(model, N=1, H=8)])


@pytest.mark.all
def test_filters_with_dynamic_sizes():
    b = Builder()
    x, size = b.input("x", [2, 2, "H", "W"]), b.Shape(b.input("like", ["A", "B"]))
    forms = [
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
        {"mode": "linear", "antialias": 1, "exclude_outside": 1},
        {"mode": "cubic", "antialias": 1},
        {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
        {"mode": "linear", "keep_aspect_ratio_policy": "not_smaller"},
    ]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0, "mode": "linear"}
    model = b.model(
        *(b.Resize(x, "", "", size, axes=[2, 3], **form) for form in forms),
        b.Resize(x, [0.25, -0.3, 0.9, 1.2], "", size, axes=[2, 3], **crop),
        b.Resize(x, "", [1.0, 1.0, 0.7, 1.3], mode="cubic", coordinate_transformation_mode="half_pixel_symmetric"),
    )
    sizes = [(4, 5, 9, 7), (10, 11, 3, 4), (6, 3, 1, 8)]
    check(model, [random_inputs(model, **dict(zip("HWAB", each, strict=True))) for each in sizes])


@pytest.mark.all
@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_old_forms(opset):
    b = Builder(opset)
    x = b.input("x", [1, 2, "H", 5])

    def resized(mode):
        if opset == 7:
            return b.Upsample(x, scales=[1.0, 1.0, 2.5, 3.0], mode=mode)
        if opset == 9:
            sizes = b.Cast(b.Shape(x), to=TensorProto.FLOAT)
            return b.Upsample(x, b.Concat([1.0, 1.0], b.Slice(b.Div([12.0], sizes), starts=[2], ends=[4]), axis=0))
        if opset == 10:
            return b.Resize(x, [1.0, 1.0, 0.6, 1.7], mode=mode)
        empty = np.zeros(0, "f")
        return b.Resize(x, empty, empty, [1, 2, 7, 3], mode=mode, coordinate_transformation_mode="tf_half_pixel_for_nn")

    model = b.model(resized("nearest"), resized("linear"))
    check(model, [random_inputs(model, H=h) for h in (3, 8)])


@pytest.mark.all
@pytest.mark.parametrize("align_corners", [0, 1])
def test_grids(align_corners):
    b = Builder()
    x = b.input("x", ["N", 2, "H", 4])
    grid = b.AffineGrid(b.input("theta", ["N", 2, 3]), b.Shape(x), align_corners=align_corners)
    forms = itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"])
    model = b.model(*(b.GridSample(x, grid, mode=m, padding_mode=p, align_corners=align_corners) for m, p in forms))
    check(model, [random_inputs(model, N=3, H=5), random_inputs(model, N=2, H=2)], 1e-4)


@pytest.mark.all
@pytest.mark.parametrize("opset", [10, 16])
def test_regions(opset):
    b = Builder(opset)
    x, boxes = b.input("x", [2, 3, "H", 7]), b.input("boxes", ["R", 4])
    images, both = b.input("images", ["R"], TensorProto.INT64), b.input("both", ["R", 5])
    shape = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    model = b.model(
        *(b.RoiAlign(x, boxes, images, mode=m, sampling_ratio=n, **shape) for m in ("avg", "max") for n in (0, 2)),
        b.MaxRoiPool(x, both, pooled_shape=[2, 3], spatial_scale=0.5),
    )

    def inputs(regions, height):
        corners = b.random.uniform(-5, 20, (regions, 2, 2)).astype("f")
        corners, numbers = np.sort(corners, 1).reshape(-1, 4), b.random.integers(2, size=regions)
        corners[:1, 2:] = corners[:1, :2]
        image = b.random.normal(size=(2, 3, height, 7)).astype("f")
        return {x: image, boxes: corners, images: numbers, both: np.column_stack([numbers, corners]).astype("f")}

    check(model, [inputs(20, 6), inputs(1, 3), inputs(0, 4)])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: b.Resize(x), "either scales or sizes"),
        (lambda b, x: b.Resize(x, "", [1.0] * 4, [1] * 4), "either scales or sizes"),
        (lambda b, x: b.Resize(x, "", [2.0, 2.0]), "needs 4 numbers"),
        (lambda b, x: b.Resize(x, "", [1.0, 1.0, 0.0, 1.0]), "above 0"),
        (lambda b, x: b.Resize(x, "", [1.0, 1.0, np.nan, 1.0]), "finite"),
        (lambda b, x: b.Resize(x, "", "", [1, 2, -1, 3]), "negative size"),
        (lambda b, x: b.Resize(x, "", b.input("scales", [4])), "known when generating"),
        (lambda b, x: b.Resize(x, "", [2.0] * 4, mode="area"), "mode is 'area'"),
        (lambda b, x: b.Resize(x, "", [2.0] * 4, coordinate_transformation_mode="tf_crop_and_resize"), "roi and sizes"),
        (lambda b, x: b.Resize(b.Cast(x, to=TensorProto.UINT8), "", [2.0] * 4, mode="linear"), "interpolates uint8"),
        (lambda b, x: b.GridSample(x, x), "its grid has shape"),
        (lambda b, x: b.AffineGrid(b.weight(1, 2, 3), [1, 1, 1, 4], align_corners=1), "disagree"),
        (lambda b, x: b.RoiAlign(x, b.weight(2, 5), [0, 0]), "its rois has shape"),
        (lambda b, x: b.MaxRoiPool(x, b.weight(2, 5), pooled_shape=[2]), "pooled_shape is"),
    ],
)
def test_refusals(build, message):
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(build(b, b.input("x", [1, 2, 3, 3]))))
