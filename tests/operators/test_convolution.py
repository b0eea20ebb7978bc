"""Conv, ConvTranspose, DeformConv and Col2Im, with seeded random attributes."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import sofiegen
from support.models import Builder, assert_close, check, onnx_runtime, random_inputs


def random_layer(b, x, channels, rank, *, stored=True, dtype=np.float32, fixed=True):
    """A convolution of either kind that suits an image of at least 5 along each axis."""
    random = b.random

    def some(low, high, count=rank):
        return random.integers(low, high + 1, count).tolist()

    def values(*shape, low=-1):
        return random.uniform(low, 1, shape).astype(dtype)

    transposed = random.random() < 0.5
    group = int(random.choice([1, 1, *(n for n in (2, 3, channels) if channels % n == 0)]))
    outputs = group * int(random.choice([1, 2, 5] if group > 3 else [1, 3, 8, 17]))
    kernel, padding = some(1, 3), random.choice(["pads", "pads", "VALID", "SAME_UPPER", "SAME_LOWER"])
    attributes = {"group": group, "strides": some(1, 3), "dilations": some(1, 2)}
    if random.random() < 0.3:
        kernel, attributes = [3] * rank, {"group": group, "strides": [1] * rank, "dilations": [1] * rank}
    attributes |= {"pads": some(0, 2, 2 * rank)} if padding == "pads" else {"auto_pad": str(padding)}
    if padding.startswith("SAME"):
        # ONNX Runtime has no automatic padding with dilation.
        attributes |= {"dilations": [1] * rank, "strides": np.minimum(attributes["strides"], kernel).tolist()}
    if transposed and random.random() < 0.5:
        attributes["output_padding"] = [int(random.integers(stride)) for stride in attributes["strides"]]
    if transposed and padding == "VALID" and fixed:
        image = [dim.dim_value for dim in next(v for v in b.inputs if v.name == x).type.tensor_type.shape.dim[2:]]
        whole = (np.array(image) - 1) * attributes["strides"] + (np.array(kernel) - 1) * attributes["dilations"] + 1
        attributes |= {"auto_pad": "NOTSET", "output_shape": (whole - some(0, 3)).tolist()}
    shape = (channels, outputs // group, *kernel) if transposed else (outputs, channels // group, *kernel)
    weights = values(*shape) if stored else b.input(f"w{len(b.nodes)}", shape)
    y = (b.ConvTranspose if transposed else b.Conv)(x, weights, *[values(outputs)] * random.integers(2), **attributes)
    if random.random() < 0.5:
        y = b.BatchNormalization(y, values(outputs), values(outputs), values(outputs), values(outputs, low=0.5))
    return b.Relu(y) if random.random() < 0.5 else y


def check_random_layers(seed, count, *, fixed, **flags):
    b, outputs = Builder(seed=seed), []
    for number in range(count):
        rank, channels = 1 + (seed + number) % 3, int(b.random.choice([1, 3, 4, 6, 16]))
        image = b.random.integers(5, 10, rank).tolist() if fixed else ["H", 6, "W"][:rank]
        x = b.input(f"x{number}", [2 if fixed else "N", channels, *image])
        outputs.append(random_layer(b, x, channels, rank, stored=number % 4 != 3, fixed=fixed))
    model = b.model(*outputs)
    sizes = [{"N": 1, "H": 5, "W": 7}, {"N": 3, "H": 12, "W": 5}][: 1 if fixed else 2]
    check(model, [random_inputs(model, **each) for each in sizes], 1e-4, **flags)


@pytest.mark.ci
@pytest.mark.parametrize(("fixed", "backend"), [(False, "cpu"), (True, "blas")])
def test_random_layers(fixed, backend):
    check_random_layers(1, 4, fixed=fixed, backend=backend)


@pytest.mark.all
@pytest.mark.parametrize("seed", range(2, 5))
@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("backend", ["cpu", "blas"])
def test_many_random_layers(seed, fixed, backend):
    check_random_layers(seed, 12, fixed=fixed, backend=backend)


@pytest.mark.all
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-4), (np.float16, 2e-2)])
def test_other_floats_agree_with_float32(dtype, tolerance):
    def model_in(dtype):
        b, code = Builder(seed=5), helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        images = [b.input(f"x{number}", [2, 4, *[5] * (1 + number % 3)], code) for number in range(6)]
        return b.model(*(random_layer(b, x, 4, 1 + number % 3, dtype=dtype) for number, x in enumerate(images)))

    inputs = random_inputs(model_in(np.float32))
    expected = {name: y.astype(dtype) for name, y in onnx_runtime(model_in(np.float32), inputs).items()}
    actual = sofiegen.compile(model_in(dtype)).run({name: x.astype(dtype) for name, x in inputs.items()})
    assert_close(actual, expected, tolerance)


@pytest.mark.ci
@pytest.mark.parametrize("backend", ["cpu", pytest.param("blas", marks=pytest.mark.all)])
def test_empty_images(backend):
    b = Builder()
    x, ones, bias = b.input("x", ["N", 2, "L"]), np.ones((2, 2, 3), "f"), [1.0, 2.0]
    outputs = [
        b.Conv(x, ones, bias, pads=[1, 1]),
        b.Conv(x, ones, bias, auto_pad="SAME_UPPER", strides=[2]),
        b.ConvTranspose(x, ones, bias, pads=[1, 1]),
        b.Conv(x, ones, bias, pads=[2, 2]),
        b.ConvTranspose(x, ones, bias),
    ]
    compiled = sofiegen.compile(b.model(*outputs), backend=backend)
    assert [y.shape[::2] for y in compiled.run({"x": np.ones((0, 2, 4), "f")}).values()] == [
        (0, length) for length in (4, 2, 4, 6, 6)
    ]
    results = [y.tolist() for y in compiled.run({"x": np.ones((1, 2, 0), "f")}).values()]
    assert results == [[[[], []]]] * 3 + [[[[1, 1], [2, 2]]]] * 2


@pytest.mark.ci
def test_deformed_kernels_and_col2im_with_dynamic_sizes():
    b = Builder()
    x, offset, mask = (b.input(name, ["N", c, "H", 4]) for name, c in (("x", 4), ("offset", 24), ("mask", 12)))
    attributes = {"group": 2, "offset_group": 2, "pads": [1, 0, 1, 2], "dilations": [1, 2]}
    deformed = b.DeformConv(x, b.weight(6, 2, 3, 2), offset, b.weight(6), mask, **attributes)
    image = b.Col2Im(b.Reshape(mask, [0, 0, -1]), b.Shape(x, start=2), [3, 2], pads=[1, 0, 1, 2], dilations=[1, 2])
    model = b.model(deformed, image)

    def reference(model, inputs):
        return dict(zip((deformed, image), ReferenceEvaluator(model).run(None, inputs), strict=True))

    check(model, [random_inputs(model, N=2, H=3), random_inputs(model, N=1, H=2)], reference=reference)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: b.Conv(x, b.weight(2, 3, 3, 3)), "has 4 channels, and its weights take 3"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 3)), "need its rank"),
        (lambda b, x: b.Conv(x, b.weight(3, 2, 3, 3), group=2), "2 groups"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 3, 3), b.weight(3)), "its bias has shape"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 3, 3), strides=[0, 1]), "strides is"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 3, 3), pads=[1, 1]), "pads is"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 3, 3), pads=[1] * 4, auto_pad="VALID"), "only one of them"),
        (lambda b, x: b.Conv(x, b.weight(2, 4, 7, 7)), "does not fit"),
        (lambda b, x: b.ConvTranspose(x, b.weight(4, 2, 1, 1), pads=[3] * 4), "leaves -1 outputs"),
        (lambda b, x: b.ConvTranspose(x, b.weight(4, 2, 1, 1), strides=[2, 2], auto_pad="SAME_UPPER"), "disagree"),
        (lambda b, x: b.DeformConv(x, b.weight(2, 4, 3, 3), x), "its offset has shape"),
        (lambda b, x: b.Col2Im(x, [5, 5], [2, 2]), "does not hold"),
    ],
)
def test_refusals(build, message):
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(build(b, b.input("x", [1, 4, 5, 5]))))
