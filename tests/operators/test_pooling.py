"""The pools, and the values that other tools have got wrong with windows."""

import numpy as np
import pytest
from onnx import TensorProto

import sofiegen
from support.models import Builder, check, random_inputs


def test_known_pitfalls_of_windows():
    b = Builder()
    square, line = b.input("square", [1, 1, 5, 5]), b.input("line", [1, 1, 6])
    ones, halving = np.ones((1, 1, 3, 3), "f"), {"kernel_shape": [2, 2], "strides": [2, 2]}
    largest = [[7, 9, 10], [17, 19, 20], [22, 24, 25]]
    expected = {
        b.MaxPool(square, ceil_mode=1, **halving): largest,
        b.AveragePool(line, kernel_shape=[3], strides=[2], ceil_mode=1): [2, 4, 5.5],
        b.AveragePool(line, kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1): [2, 4, 5.5],
        # Both pads of 0,1,0,1 belong to the columns.
        b.MaxPool(square, pads=[0, 1, 0, 1], **halving): [[6, 8, 10], [16, 18, 20]],
        b.AveragePool(square, pads=[0, 1, 0, 1], **halving): [[3.5, 5, 7], [13.5, 15, 17]],
        b.Conv(square, ones, pads=[2, 0, 0, 1], strides=[3, 3]): [[6, 9], [108, 87]],
        b.Conv(square, ones, dilations=[2, 2]): [[117]],
    }
    image = np.arange(1, 26, dtype="f")
    results = sofiegen.compile(b.model(*expected)).run({square: image.reshape(1, 1, 5, 5), line: image[None, None, :6]})
    assert {name: y[0, 0].tolist() for name, y in results.items()} == expected


def random_pool(b, x, rank, kind):
    def some(low, high):
        return b.random.integers(low, high + 1, rank)

    kernel, padding = some(1, 3), b.random.choice(["pads", "pads", "pads", "VALID", "SAME_UPPER", "SAME_LOWER"])
    attributes = {"kernel_shape": kernel, "strides": np.minimum(some(1, 3), kernel), "auto_pad": str(padding)}
    if padding == "pads":
        pads = b.random.integers(np.tile(kernel, 2))
        attributes = {"kernel_shape": kernel, "strides": some(1, 3), "pads": pads, "ceil_mode": b.random.integers(2)}
        if kind != "padded average":
            attributes["dilations"] = some(1, 2)
    if kind == "indices":
        places = f"places{len(b.nodes)}"
        return [b.MaxPool(x, extra_outputs=[places], storage_order=b.random.integers(2), **attributes), places]
    if kind == "norm":
        return [b.LpPool(x, p=b.random.integers(1, 4), **attributes)]
    if kind == "largest":
        return [b.MaxPool(x, **attributes)]
    return [b.AveragePool(x, count_include_pad=int(kind == "padded average"), **attributes)]


def check_random_pools(seed, ranks, image):
    b = Builder(seed=seed)
    images = {rank: b.input(f"x{rank}", ["N", 3, *image[:rank]]) for rank in ranks}
    kinds = ["largest", "indices", "average", "padded average", "norm"]
    model = b.model(*(y for rank, x in images.items() for kind in kinds for y in random_pool(b, x, rank, kind)))
    feeds = [random_inputs(model, N=2, H=5, W=8), random_inputs(model, N=1, H=9, W=6)]
    check(model, [*feeds, {name: x.round() for name, x in feeds[0].items()}])  # The last has ties.


@pytest.mark.ci
def test_random_pools():
    check_random_pools(0, [2], ["H", 7])


@pytest.mark.all
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("image", [[5, 6, 7], ["H", 7, "W"]], ids=["fixed", "dynamic"])
def test_many_random_pools(seed, image):
    check_random_pools(seed + 10 * (image[0] == "H"), [1, 2, 3], image)


@pytest.mark.all
def test_pools_between_convolutions():
    b = Builder(opset=11)
    x = b.Relu(b.Conv(b.input("x", ["N", 3, 8, 6]), b.weight(5, 3, 3, 3), pads=[1] * 4))
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    restored = b.MaxUnpool(b.MaxPool(x, extra_outputs=["places"], **window), "places", **window)
    x = b.Conv(b.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), b.weight(4, 5, 2, 2))
    model = b.model(restored, b.GlobalMaxPool(x), b.GlobalAveragePool(x), b.GlobalLpPool(x, p=3))
    check(model, [random_inputs(model, N=n) for n in (1, 3)])


@pytest.mark.ci
def test_special_values_and_sizes():
    b = Builder()
    x, small = b.input("x", [1, 1, "L"]), b.input("small", [1, 1, 2], TensorProto.INT8)
    window = {"kernel_shape": [2], "pads": [1, 0]}
    outputs = [b.MaxPool(x, extra_outputs=["places"], **window), "places", b.MaxPool(small, **window)]
    compiled = sofiegen.compile(b.model(*outputs, b.GlobalMaxPool(x), b.AveragePool(x, kernel_shape=[2], pads=[1, 0])))

    def run(*values):
        inputs = {"x": np.array([[values]], "f"), "small": np.array([[[-128, -3]]], np.int8)}
        return [y[0, 0].tolist() for y in compiled.run(inputs).values()]

    inf, nan = np.inf, np.nan
    np.testing.assert_equal(run(-inf, 1, nan), [[-inf, 1, nan], [0, 1, 2], [-128, -3], [nan], [-inf, -inf, nan]])
    assert run() == [[], [], [-128, -3], [-inf], []]


@pytest.mark.all
def test_errors_at_the_call():
    b = Builder()
    x, places = b.input("x", [1, 1, "L"]), b.input("places", [1, 1, "L"], TensorProto.INT64)
    compiled = sofiegen.compile(b.model(b.MaxPool(x, kernel_shape=[3]), b.MaxUnpool(x, places, kernel_shape=[1])))
    with pytest.raises(ValueError, match="MaxPool"):
        compiled.run({"x": np.ones((1, 1, 1), "f"), "places": np.array([[[0]]])})
    with pytest.raises((ValueError, IndexError), match="MaxUnpool"):
        compiled.run({"x": np.ones((1, 1, 3), "f"), "places": np.array([[[0, 1, 3]]])})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: b.MaxPool(x, kernel_shape=[2, 2]), "its kernel has 2 axes"),
        (lambda b, x: b.MaxPool(x, kernel_shape=[0]), "kernel_shape is"),
        (lambda b, x: b.MaxPool(x, kernel_shape=[2], auto_pad="SAME"), "auto_pad is 'SAME'"),
        (lambda b, x: b.LpPool(x, kernel_shape=[2], p=0), "p is 0"),
        (lambda b, x: b.GlobalMaxPool(b.Reshape(x, [-1])), "without a batch and channels"),
        (lambda b, x: b.MaxUnpool(x, [[[0, 1]]], kernel_shape=[2]), "does not broadcast"),
        (
            lambda b, x: b.AveragePool(
                x, kernel_shape=[2], strides=[2], dilations=[2], ceil_mode=1, count_include_pad=1
            ),
            "disagree",
        ),
    ],
)
def test_refusals(build, message):
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(build(b, b.input("x", [1, 2, 6]))))
