"""Quantised dense layers and casts on vectors, against NumPy's integers. Every result must have the very same bits."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from sofiegen.backends.cpu.primitives import Extremes, WholeDense
from sofiegen.ir.expression import Product
from sofiegen.ir.primitives import MatMul
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.emulator import run_with_avx512
from support.models import NATIVE_LEVELS, Builder, assert_close, at_native_levels, check, program_of, random_inputs
from support.programs import CXX, SANITIZE, STRICT, Program, cxx
from support.tools import ROOT, run

BYTES = (np.int8, np.uint8)


def exact(model, inputs):
    outputs = ReferenceEvaluator(model).run(None, inputs)
    return {declared.name: values for declared, values in zip(model.graph.output, outputs, strict=True)}


class Quantised(Builder):
    """Scales are powers of two and sums are short, so float32 evaluates the graph as written without any rounding."""

    def bytes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def typed(self, name, shape, dtype):
        return self.input(name, shape, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def requantised(self, x, dtype, scale):
        zero = self.bytes(dtype)
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)

    def matrix(self, dtype, *shape, axis=None):
        lines = () if axis is None else (shape[axis],)
        scale = np.asarray(2.0 ** self.random.integers(-10, -7, lines), "f")
        return self.DequantizeLinear(self.bytes(dtype, *shape), scale, self.bytes(dtype, *lines), axis=axis or 0)


def network():
    """Static, dynamic and integer layers in a row."""
    b = Quantised(21)
    x = b.requantised(b.input("x", ["N", 3, 7]), np.int8, 2.0**-5)
    bias = b.DequantizeLinear(b.random.integers(-999, 999, 70, np.int32), 2.0**-12)
    hidden = b.Gemm(b.Reshape(x, [-1, 21]), b.matrix(np.int8, 70, 21, axis=0), bias, transB=1)
    hidden = b.MatMul(b.requantised(b.Relu(hidden), np.uint8, 2.0**-5), b.matrix(np.uint8, 70, 32))
    steps = b.DynamicQuantizeLinear(hidden, extra_outputs=["scale", "zero"])
    sums = b.MatMulInteger(steps, b.bytes(np.int8, 32, 5), "zero", b.bytes(np.int8, 5))
    return b.model(hidden, b.Mul(b.Cast(sums, to=TensorProto.FLOAT), "scale"))


def network_feeds():
    return [{"x": np.random.default_rng(n).normal(size=(n, 3, 7)).astype("f")} for n in (1, 2, 33)]


def every_form():
    b = Quantised(21)
    outputs = []
    for number, (left, right) in enumerate(itertools.product(BYTES, BYTES)):
        x, rows = b.typed(f"x{number}", [2, "N", 19], left), b.typed(f"rows{number}", [2, "N", 1], left)
        width = (1, 16, 17, 67)[number]
        outputs += [b.MatMulInteger(x, b.bytes(right, 19, width), rows, b.bytes(right, width))]
        factors = [x, 0.5, b.bytes(left), b.bytes(right, 19, width), 0.25, b.bytes(right)]
        outputs += [b.QLinearMatMul(*factors, 64.0, b.bytes(right))]
    x = b.input("x", ["N", 6])
    dequantised = b.requantised(x, np.int8, 0.125)
    by_row = b.DequantizeLinear(b.typed("fixed", [3, 6], np.uint8), [0.5, 1.0, 2.0], b.bytes(np.uint8, 3), axis=0)
    image = b.typed("image", [2, 6, 5, 4], np.int8)
    filter_and_result = [b.bytes(np.uint8, 18, 6, 3, 3), 0.25, b.bytes(np.uint8), 128.0, b.bytes(np.int8)]
    window = {"pads": [2, 0, 1, 1], "dilations": [1, 2], "strides": [2, 1]}
    square = b.MatMul(dequantised, b.matrix(np.int8, 6, 6))
    outputs += [
        b.MatMul(b.matrix(np.int8, 5, 6), b.Transpose(dequantised)),
        b.MatMul(dequantised, b.DequantizeLinear(b.bytes(np.int8, 6), 0.5)),
        b.Gemm(by_row, b.matrix(np.uint8, 6, 9, axis=1), b.constant(np.ones((3, 1), "f")), alpha=2.0),
        b.Gemm(b.Slice(dequantised, [0], [3], [1]), b.matrix(np.int8, 3, 4)),
        b.Add(square, dequantised),
        b.Greater(b.Cast(b.MatMulInteger("x0", b.bytes(np.int8, 19, 3)), to=TensorProto.DOUBLE), np.array(0.0)),
        b.ConvInteger(image, b.bytes(np.int8, 5, 6, 2, 3), b.bytes(np.int8), b.bytes(np.int8), pads=[1, 2, 0, 1]),
        b.QLinearConv(
            image, 0.5, b.bytes(np.int8), *filter_and_result, np.arange(-9, 9, dtype="i") * 999, strides=[2, 1]
        ),
        b.Conv(b.DequantizeLinear(image, 0.5, b.bytes(np.int8)), b.matrix(np.int8, 17, 6, 3, 2, axis=0), **window),
        b.Conv(b.DequantizeLinear(image, 0.5), b.matrix(np.uint8, 3, 6, 1, 1), np.ones(3, "f"), strides=[2, 2]),
        b.MatMulInteger(b.typed("vector", [300], np.uint8), b.bytes(np.int8, 300, 3)),
    ]
    return b.model(*outputs)


def every_form_feeds(model):
    b = Quantised()

    def values(declared, rows):
        shape = [each.dim_value or rows for each in declared.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        return b.random.normal(0, 8, shape).astype("f") if dtype == np.float32 else b.bytes(dtype, *shape)

    return [{x.name: values(x.type.tensor_type, rows) for x in model.graph.input} for rows in (0, 1, 29)]


def steps_of(model, kind, backend="cpu"):
    tensors = program_of(model, backend).graph.tensors()
    return [tensor.primitive for tensor in tensors if isinstance(tensor.primitive, kind)]


def test_a_network_runs_on_integers_and_requantises_in_its_epilogues():
    layers = steps_of(network(), WholeDense)
    assert [layer.epilogue.dtype for layer in layers] == [np.uint8, np.float32, np.float32]
    assert not any(isinstance(layer.epilogue, Product) for layer in layers)
    check(network(), network_feeds(), 0, exact)


@pytest.mark.ci
@pytest.mark.parametrize("backend", ["cpu", pytest.param("blas", marks=pytest.mark.all)])
def test_every_type_zero_point_and_order_of_factors(backend):
    model = every_form()
    assert len(steps_of(model, WholeDense, backend=backend)) == len(model.graph.output) * (backend == "cpu")
    check(model, every_form_feeds(model), 0, exact, backend=backend)


@pytest.mark.all
def test_layers_of_both_kinds_in_a_loop_under_sanitizers(tmp_path):
    b = Quantised(21)
    shape, hidden = [2, 5], "state"
    for _ in range(2):
        hidden = b.MatMul(b.requantised(b.Add(hidden, "row"), np.int8, 0.125), b.matrix(np.int8, 5, 5))
    doubled = b.MatMul(b.Cast(hidden, to=TensorProto.DOUBLE), b.bytes(np.int8, 5, 5) / 256)
    state = b.Cast(b.Relu(doubled), to=TensorProto.FLOAT)
    declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("state", "row", state)]
    body, b.nodes = helper.make_graph(b.nodes, "body", declared[:2], declared[2:]), []
    model = b.model(b.Scan(b.input("first", shape), b.input("rows", ["T", *shape]), body=body, num_scan_inputs=1))
    inputs = random_inputs(model, T=3)
    program = Program(model, [inputs], tmp_path, CXX, SANITIZE)
    assert translate(model, Options(), "model.hxx", "").source.count("_dense<") == 3
    for level in NATIVE_LEVELS:
        assert_close(program.run(level)[0], exact(model, inputs), 0)


def test_what_integers_would_get_wrong_stays_in_floats():
    b = Quantised(21)
    x, long = b.typed("x", [2, 8], np.int8), b.typed("long", [1, 33026], np.uint8)
    plain, image = b.DequantizeLinear(x, 0.5), b.typed("image", [1, 2, 9], np.int8)
    products = [
        b.MatMul(plain, b.matrix(np.int8, 8, 3, axis=0)),
        b.MatMul(b.DequantizeLinear(x, b.weight(8), axis=1), b.matrix(np.int8, 8, 3)),
        b.MatMul(plain, b.DequantizeLinear(b.bytes(np.int8, 8, 3), b.weight(2, 3), axis=0, block_size=4)),
        b.MatMul(b.DequantizeLinear(b.typed("wide", [2, 8], np.int16), 0.5), b.matrix(np.int8, 8, 3)),
        b.MatMul(b.Sub(b.Cast(x, to=TensorProto.FLOAT), 0.5), b.matrix(np.int8, 8, 3)),
        b.Conv(b.DequantizeLinear(image, b.weight(2), axis=1), b.matrix(np.int8, 16, 2, 3)),
        b.Conv(b.DequantizeLinear(image, 0.5), b.matrix(np.int8, 16, 2, 3, axis=1)),
        b.MatMul(b.DequantizeLinear(long, 0.5), b.matrix(np.uint8, 33026, 1)),
    ]
    for product in products:
        assert not steps_of(b.model(product), WholeDense)
    assert len(steps_of(b.model(*products), MatMul, backend="blas")) == len(products)


def test_a_long_chain_of_differences_is_not_searched_for_a_factor():
    b = Builder()
    x, y = b.input("x", [2, 4]), b.input("y", [2, 4])
    for _ in range(60):
        x, y = b.Sub(x, y), x
    assert not steps_of(b.model(b.MatMul(x, b.weight(4, 3))), WholeDense)


@pytest.mark.ci
def test_positions_after_a_layer_and_a_constant_image():
    b = Quantised(21)
    sums = b.MatMulInteger(b.typed("x", ["N", "T", 4], np.uint8), b.bytes(np.int8, 4, 5))
    shape = b.Shape(sums)
    positions = b.Expand(b.Unsqueeze(b.Range(0, b.Gather(shape, 1), 1), [1]), shape)
    image = b.DequantizeLinear(b.bytes(np.int8, 1, 2, 5), b.input("scale", []))
    model = b.model(
        b.Add(b.Cast(sums, to=TensorProto.FLOAT), b.Cast(positions, to=TensorProto.FLOAT)),
        b.Conv(image, b.matrix(np.int8, 16, 2, 3)),
    )
    check(model, [{"x": b.bytes(np.uint8, 2, 3, 4), "scale": np.array(2, "f")}], 0, exact)


@pytest.mark.ci
def test_scales_far_from_one():
    b = Quantised(21)
    x, weights = b.typed("x", [2, 40], np.uint8), np.full((40, 2), 255, np.uint8)
    left = b.DequantizeLinear(x, b.input("first", []))
    model = b.model(b.MatMul(left, b.DequantizeLinear(weights, b.constant(np.array([1e-36, 1e-9], "f"))), output="y"))
    rows = np.array([[255] * 40, [0] * 40], np.uint8)
    for compiled in at_native_levels(model):
        for first in np.array([1e36, 1e-8], "f"):
            expected = rows * np.float64(first) @ (weights * np.array([1e-36, 1e-9], "f").astype(float))
            np.testing.assert_allclose(compiled.run({"x": rows, "first": np.array(first)})["y"], expected, 3e-7)


@pytest.mark.ci
def test_casts_saturate_round_and_take_nan_for_zero():
    b = Quantised(21)
    x, types = b.input("x", ["N", 2]), (*BYTES, np.int32)
    casts = [b.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))) for dtype in types]
    back = [b.Cast(b.Transpose(each), to=TensorProto.FLOAT) for each in casts]
    model = b.model(*casts, *back, b.QuantizeLinear(x, 3.0, np.int8(-7)))
    special = [np.nan, np.inf, 2**31, 2**31 - 128, 1e30, 0, 0.9, 127.5, 128, 255.5, 256, 1.5, 4.5, 7.5, 2**24 + 2]
    values = np.array([[each, -each] for each in [*special, *np.linspace(0, 500, 22)]], "f")

    def reference(_, inputs):
        def saturated(numbers, dtype):
            return np.nan_to_num(numbers.astype(float)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

        whole = [saturated(inputs["x"], dtype) for dtype in types]
        results = [*whole, *(each.T.astype("f") for each in whole), saturated(np.rint(inputs["x"] / 3) - 7, np.int8)]
        return {declared.name: each for declared, each in zip(model.graph.output, results, strict=True)}

    check(model, [{"x": values}, {"x": values[:1]}, {"x": values[:0]}], 0, reference)
    check(model, [{"x": values[2:]}], 0, reference, quiet=True)


@pytest.mark.ci
def test_both_extremes_in_one_pass():
    b = Builder()
    x = b.input("x", ["N"])
    model = b.model(b.ReduceMax(x), b.ReduceMin(x))
    assert len(steps_of(model, Extremes)) == len(steps_of(network(), Extremes)) == 1
    special = [-np.nan, -np.inf, -2, -1e-40, -0.0, 0.0, 1e-40, 2, np.inf, np.nan]
    rows = [[a] * 18 + [c] + [a] * after for a, c in itertools.product(special, special) for after in (0, 20)]
    for compiled in at_native_levels(model):
        for row in [*rows, [], [-3], b.random.normal(size=50) - 9, b.random.normal(size=50) + 9]:
            values = np.array(row, "f")
            highest, lowest = compiled.run({"x": values}).values()
            np.testing.assert_equal([*highest, *lowest], [*_extremes(values)])


def _extremes(values):
    if np.isnan(values).any():
        return np.float32([np.nan, np.nan])
    in_order = sorted(values, key=lambda value: (value, not np.signbit(value)))
    return (in_order[-1], in_order[0]) if in_order else (-np.inf, np.inf)


def kernels(folder, *flags, compiler=CXX):
    cxx(*STRICT, *flags, ROOT / "tests/kernels/integer_kernels.cxx", "-o", folder / "kernels", compiler=compiler)
    return folder / "kernels"


@pytest.mark.ci
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ["-O2"]),
        *(pytest.param(*each, marks=pytest.mark.all) for each in [("clang++", ["-O2"]), ("g++", SANITIZE)]),
    ],
)
def test_each_kernel_on_random_shapes(compiler, flags, tmp_path):
    program, has_vnni = kernels(tmp_path, *flags, compiler=compiler), "avx512_vnni" in Path("/proc/cpuinfo").read_text()
    for level in NATIVE_LEVELS:
        assert run(program, env={"SOFIE_ISA": level}).split() == [level, *["vnni"] * (has_vnni and level == "avx512")]


@pytest.mark.all
def test_kernels_in_the_emulators(tmp_path):
    assert run("qemu-aarch64", kernels(tmp_path, "-O2", "-static", compiler="aarch64-linux-gnu-g++")) == "baseline\n"
    kernels(tmp_path, "-O2", "-static")
    run_with_avx512(tmp_path, "./kernels > out/results")
    assert (tmp_path / "out/results").read_text().split() in (["avx512"], ["avx512", "vnni"])


@pytest.mark.parametrize(
    "compiler",
    [pytest.param("aarch64-linux-gnu-g++", marks=pytest.mark.ci), pytest.param("clang++", marks=pytest.mark.all)],
)
def test_the_same_bits_from_other_compilers(compiler, tmp_path):
    model, feeds, is_arm = network(), network_feeds(), compiler.startswith("aarch64")
    program = Program(model, feeds, tmp_path, compiler, ["-O2", "-static"], reproducible=True)
    for level in ["baseline"] if is_arm else NATIVE_LEVELS:
        for inputs, outputs in zip(feeds, program.run(level, ["qemu-aarch64"] * is_arm), strict=True):
            assert_close(outputs, exact(model, inputs), 0)
