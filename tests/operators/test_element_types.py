"""Element-wise operators on the types, and at the edges, that ONNX's own cases leave out."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import sofiegen
from support.models import Builder, at_native_levels, check

EDGES = [0.0, -0.0, 0.3, -0.7, 1.0, -1.0, 2.5, -3.5, 40.0, 1e5, -1e30, math.inf, -math.inf, math.nan]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def assert_gives(b, inputs, expected, tolerance=0.0):
    for compiled in at_native_levels(b.model(*expected)):
        for name, actual in compiled.run(inputs).items():
            assert (actual.dtype, actual.shape) == (expected[name].dtype, expected[name].shape), name
            if tolerance:
                np.testing.assert_allclose(actual, expected[name], tolerance, 0, err_msg=name)
            else:
                np.testing.assert_array_equal(actual, expected[name], name)


@pytest.mark.ci
@pytest.mark.parametrize("dtype", ["i4", *(pytest.param(t, marks=pytest.mark.all) for t in ("i1", "i8", "u1", "u8"))])
def test_integers_at_their_limits(dtype):
    limits = np.iinfo(dtype)
    values = [n for n in (limits.min, -7, -1, 0, 1, 2, 7, limits.max - 1, limits.max) if n >= limits.min]
    p, q = np.array(values, dtype)[:, None], np.array([n for n in values if n], dtype)
    b = Builder()
    x, y = b.input("x", ["N", 1], code(dtype)), b.input("y", ["M"], code(dtype))
    with np.errstate(over="ignore"):
        expected = {
            b.Mul(x, y): p * q,
            b.Mod(x, y): p % q,
            b.Mod(x, y, fmod=1): np.fmod(p, q),
            b.Sign(x): np.sign(p),
            b.Abs(x): np.abs(p),
            b.Max(x, y): np.maximum(p, q),
            b.Clip(x): p,
            b.Clip(x, np.array(1, dtype)): np.maximum(p, 1),
            b.Clip(x, "", np.array(2, dtype)): np.minimum(p, 2),
            b.Clip(x, np.array(7, dtype), np.array(2, dtype)): np.full_like(p, 2),
            b.Where(b.GreaterOrEqual(x, y), b.BitwiseNot(x), b.BitwiseXor(x, y)): np.where(p >= q, ~p, p ^ q),
        }
    assert_gives(b, {"x": p, "y": q}, expected)


def test_mixed_types():
    b = Builder(opset=12)
    whole, real = b.input("whole", [4], TensorProto.INT64), b.input("real", [4])
    n, r = np.array([3, -2, 0, 2**24 + 1]), np.float32([0.5, 3, 2, -1])
    square = b.Reshape(whole, [2, 2])
    expected = {
        b.Pow(whole, real): np.array([1, -8, 0, 0]),
        b.Pow(real, whole): np.float32([0.125, 1 / 9, 1, -1]),
        b.Pow(real, [2]): r * r,
        b.Pow(real, np.array([2.0])): r * r,
        b.Pow(whole, np.int32([39, 3, 0, 2])): n ** [39, 3, 0, 2],
        b.Erf(whole): np.array([0, 0, 0, 1]),
        b.Shrink(whole, bias=1.5, lambd=2.5): np.array([1, 0, 0, 2**24 - 1]),
        b.PRelu(whole, [3]): np.where(n < 0, 3 * n, n),
        b.Gemm(square, square, [1, 2], alpha=2.0, beta=-1.0, transB=1): 2 * n.reshape(2, 2) @ n.reshape(2, 2).T
        - [1, 2],
    }
    assert_gives(b, {"whole": n, "real": r}, expected)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float32, 1e-6), pytest.param(np.float64, 1e-14, marks=pytest.mark.all)]
)
def test_floats_at_the_edges(dtype, tolerance):
    b = Builder()
    x, v = b.input("x", ["N"], code(dtype)), np.array(EDGES, dtype)
    formulas = {
        name: getattr(np, name.lower())
        for name in ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Exp", "Log", "Sqrt", "Ceil", "Sign"]
    }
    formulas |= {f"A{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
    formulas |= {
        "Round": np.rint,
        "Erf": np.vectorize(math.erf),
        "Sigmoid": lambda a: 1 / (1 + np.exp(-a)),
        "Softplus": lambda a: np.logaddexp(a, 0),
        "LeakyRelu": lambda a: np.where(a < 0, a * np.float32(0.01), a),
        "Elu": lambda a: np.where(a < 0, np.expm1(a), a),
        "Clip": lambda a: np.clip(a, np.finfo(dtype).min, np.finfo(dtype).max),
    }
    with np.errstate(all="ignore"):
        expected = {getattr(b, name)(x): formula(v.astype("d")).astype(dtype) for name, formula in formulas.items()}
        expected[b.Mod(b.Unsqueeze(x, [1]), x)] = v[:, None] % v
    assert_gives(b, {"x": v}, expected, tolerance)


@pytest.mark.ci
def test_an_angle_does_not_depend_on_its_neighbours():
    b = Builder()
    x = b.input("x", ["N"])
    small = np.linspace(-4000, 4000, 64, dtype="f")
    mixed = np.where(np.arange(64) % 3, small, np.float32(1e20))
    for compiled in at_native_levels(b.model(b.Sin(x), b.Cos(x))):
        for alone, beside in zip(*(compiled.run({"x": v}).values() for v in (small, mixed)), strict=True):
            np.testing.assert_array_equal(alone[mixed == small], beside[mixed == small])


@pytest.mark.ci
def test_a_cast_to_16_bits_rounds_once():
    b = Builder()
    x, count = b.input("x", ["N"], TensorProto.DOUBLE), b.input("count", [3], TensorProto.INT32)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = (halves + np.append(halves[1:], 2**16)) / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [0, 1e-300, 1e300, np.inf]])
    values = np.concatenate([values, -values, [np.nan]])
    tie = 2**30 + 2**22
    model = b.model(b.Cast(x, to=TensorProto.FLOAT16), b.Cast(count, to=TensorProto.BFLOAT16))
    narrow, coarse = sofiegen.compile(model).run({"x": values, "count": [tie - 1, tie, tie + 1]}).values()
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(narrow, values.astype(np.float16), strict=True)
    assert coarse.astype(np.int64).tolist() == [2**30, 2**30, 2**30 + 2**23]


def test_bit_cast_of_every_16_bit_pattern():
    b = Builder(opset=26)
    bits = np.arange(2**16, dtype=np.uint16)
    inputs = {b.input("bits", [2**16], TensorProto.INT16): bits.view(np.int16)}
    expected = {b.BitCast("bits", to=TensorProto.UINT16): bits}
    for dtype in (np.float16, ml_dtypes.bfloat16):
        halves = b.BitCast("bits", to=code(dtype))
        with np.errstate(invalid="ignore"):
            expected[b.Cast(halves, to=TensorProto.FLOAT)] = bits.view(dtype).astype("f")
        expected[b.BitCast(halves, to=TensorProto.UINT16)] = bits
    assert_gives(b, inputs, expected)


@pytest.mark.all
def test_comparisons_of_nan_constants_and_empty_tensors():
    b = Builder()
    x = b.input("x", ["N"])
    column = b.Unsqueeze(x, [1])
    flags = [getattr(b, name)(column, EDGES) for name in ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")]
    either = b.Xor(b.Or(b.IsNaN(x), b.IsInf(x, detect_positive=0)), b.Not(b.And(b.IsInf(x), [True])))
    model = b.model(*flags, either, b.Where(either, x, 2.0), b.Where(flags[1], [1], [2]))
    check(model, [{"x": np.float32(EDGES)}, {"x": np.float32([])}])


def test_opset_6_aligns_a_comparison_with_any_axis():
    b = Builder(opset=6)
    x, v = b.input("x", [2, 3]), np.float32([[0, 1, 2], [3, 4, 5]])
    flags = b.And(b.Less(x, [2.0, 4.0], broadcast=1, axis=0), [False, True, True], broadcast=1)
    assert_gives(b, {"x": v}, {flags: np.array([[False, True, False], [False, False, False]])})


@pytest.mark.parametrize(
    ("opset", "node", "message"),
    [
        (6, lambda b, x: b.Add(x, np.ones((2, 3), "f"), broadcast=1, axis=1), "does not fit"),
        (22, lambda b, x: b.Mod(x, x, fmod=2), "must be 0 or 1"),
        (22, lambda b, x: b.Clip(x, [1.0, 2.0]), "must be one value"),
        (22, lambda b, x: b.Equal(x, [1]), "different types"),
        (22, lambda b, x: b.BitShift(np.uint8([1]), np.uint8([1]), direction="UP"), "'LEFT' or 'RIGHT'"),
        (22, lambda b, x: b.Gemm([[1]], [[1]], alpha=0.5), "int64 cannot hold"),
        (26, lambda b, x: b.BitCast(x, to=TensorProto.INT64), "differ in width"),
    ],
)
def test_refusals(opset, node, message):
    b = Builder(opset)
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(node(b, b.input("x", [2, 3]))))
