"""Matrices over all pairs are made a block of rows at a time, and top-k gives just what a stable sort does."""

import numpy as np
import pytest
from onnx import TensorProto

from sofiegen.ir.program import Repeat
from support.exceptions import run_with_exceptions
from support.models import Builder, at_native_levels, check, program_of, random_inputs
from support.plans import largest_slot
from support.programs import check_sanitized_and_on_aarch64


def distances(b, x, y):
    """Of [..., points, features]."""
    differences = b.Sub(b.Unsqueeze(x, [-2]), b.Unsqueeze(y, [-3]))
    return b.ReduceSum(b.Pow(differences, 2.0), [-1], keepdims=0)


def nearest(b, matrix, k, name, **attributes):
    return b.TopK(matrix, [k], output=f"{name}_values", extra_outputs=[name], **attributes), name


def gravnet(b):
    x = b.input("x", ["N", 3])
    values, indices = nearest(b, distances(b, x, x), 2, "near", largest=0)
    return [b.Mul(b.Gather(x, indices), b.Unsqueeze(b.Exp(b.Neg(values)), [2])), indices]


def particle_net(b):
    x = b.input("x", ["B", 5, "N"])
    squares = b.ReduceSum(b.Mul(x, x), [1])
    inner = b.Mul(b.MatMul(b.Transpose(x, perm=[0, 2, 1]), x), -2.0)
    return nearest(b, b.Sub(b.Sub(b.Neg(squares), inner), b.Transpose(squares, perm=[0, 2, 1])), 2, "near")


def closest_centre(b):
    return [b.ArgMin(b.Sqrt(distances(b, b.input("x", ["N", 3]), b.input("y", ["M", 3]))), axis=1)]


def along_columns(b):
    return nearest(b, distances(b, b.input("x", ["N", 3]), b.input("y", ["M", 3])), 2, "near", axis=0)


def density(b):
    x = b.input("x", ["N", 2])
    within = b.Cast(b.Less(distances(b, x, x), 1.0), to=TensorProto.FLOAT)
    return [b.ReduceSum(within, [1]), b.MatMul(within, x)]


def without_self(b):
    x = b.input("x", ["N", 2])
    matrix = distances(b, x, x)
    return nearest(b, b.Where(b.Cast(b.EyeLike(matrix), to=TensorProto.BOOL), 1e9, matrix), 2, "near", largest=0)


def long_formula(b):
    """Too long for one kernel, so a map follows the product's epilogue."""
    matrix = b.Gemm(b.input("x", ["N", 3]), b.input("y", ["M", 3]), transB=1)
    for _ in range(50):
        matrix = b.Add(b.Mul(matrix, 0.99), 0.1)
    return nearest(b, matrix, 1, "near")


def both_ways(b):
    matrix = distances(b, b.input("x", ["N", 3]), b.input("y", ["M", 3]))
    return [b.ReduceMin(matrix, [0]), b.ReduceMin(matrix, [1])]


def symmetric(b):
    x = b.input("x", ["N", 3])
    matrix = distances(b, x, b.Relu(x))
    return [b.ReduceMax(b.Add(matrix, b.Transpose(matrix)), [1])]


def counted(b):
    """The second reader needs a size that the first decides."""
    x = b.input("x", ["N", 3])
    matrix = distances(b, x, x)
    crowded = b.Squeeze(b.NonZero(b.Less(b.ReduceMean(matrix, [1], keepdims=0), 6.0)), [0])
    return [b.Gather(matrix, crowded, axis=1)]


def thinned(b):
    """The formula for its points is long, and the one for a block of them would be refused."""
    x = b.input("x", ["N", 3])
    for end in range(100, 104):
        x = b.Slice(b.Concat(x, b.input(f"more{end}", ["M", 3]), axis=0), [2], [end], [0], [2])
    return [b.ReduceSum(distances(b, x, x), [1])]


BLOCKED = [gravnet, particle_net, closest_centre, along_columns, density, without_self, long_formula]
WHOLE = [both_ways, symmetric, counted, thinned]


def built(form):
    b = Builder()
    return b.model(*form(b))


@pytest.mark.parametrize("form", BLOCKED)
def test_memory_grows_with_the_points(form):
    assert largest_slot(built(form), N=20_000, M=20_000, B=1) <= 3 * 32 * 20_000


def test_a_size_with_a_long_formula_is_not_refused():
    assert not any(isinstance(step, Repeat) for step in program_of(built(thinned)).steps)


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(gravnet, marks=pytest.mark.ci),
        pytest.param(long_formula, marks=pytest.mark.ci),
        *(pytest.param(form, marks=pytest.mark.all) for form in BLOCKED[1:-1] + WHOLE),
    ],
)
def test_blocks_of_any_length(form):
    model = built(form)
    sizes = [(2, 5, 1), (31, 2, 2), (32, 33, 1), (67, 100, 3), (131, 65, 1)]
    check(model, [random_inputs(model, N=n, M=m, B=events) for n, m, events in sizes])


@pytest.mark.all
def test_under_sanitizers_and_on_aarch64(tmp_path):
    model = built(gravnet)
    check_sanitized_and_on_aarch64(model, [random_inputs(model, N=n) for n in (2, 35, 301)], tmp_path)


@pytest.mark.all
def test_no_points():
    model = built(density)
    check(model, [random_inputs(model, N=n) for n in (0, 1)], reference=lambda _, inputs: _density(inputs["x"], model))


def _density(x, model):
    within = (np.square(x[:, None] - x).sum(-1) < 1).astype("f")
    return dict(zip((y.name for y in model.graph.output), (within.sum(1, keepdims=True), within @ x), strict=True))


def awkward_rows(length):
    random = np.random.default_rng(length)
    plain = random.normal(size=length)
    rows = [plain, np.sort(plain), -np.sort(plain), np.round(plain * 3), np.round(plain * 40), np.zeros(length)]
    rows.append(np.where(np.arange(length) % 32 == 5, plain, 9 + plain**2))  # The lowest all lie in one lane.
    rows.append(np.copysign(0, plain))
    for special in (np.inf, -np.inf, np.nan):
        rows += [np.where(random.random(length) < share, special, plain) for share in (0.01, 0.5, 0.99)]
    return np.array(rows, np.float32)


@pytest.mark.ci
def test_top_k_is_a_stable_sort():
    b = Builder()
    x, k = b.input("x", ["R", "N"]), b.input("k", [1], TensorProto.INT64)
    for name, largest in ("low", 0), ("high", 1):
        b.TopK(x, k, extra_outputs=[name], largest=largest)
    for compiled in at_native_levels(b.model("low", "high")):
        for length in (1, 17, 31, 32, 33, 65, 129, 256, 257, 1000, 9001):
            rows = awkward_rows(length)
            numbers, is_nan = np.where(np.isnan(rows), 0, rows), np.isnan(rows)
            orders = {"low": np.lexsort((numbers, is_nan)), "high": np.lexsort((-numbers, ~is_nan))}
            for count in (count for count in (0, 1, 4, 16, 17, 100, 128, 129, length) if count <= length):
                actual = compiled.run({"x": rows, "k": np.array([count])})
                for name, order in orders.items():
                    np.testing.assert_array_equal(actual[name], order[:, :count], f"{compiled.isa} {length} {count}")
                assert not run_with_exceptions(compiled, {"x": rows[:-3], "k": np.array([count])})[1]
