"""Sizes that only the call knows: those that turn out to be 1, decide a rank, or have no name."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, parser
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.every_primitive import broadcasts
from support.models import NATIVE_LEVELS, Builder, assert_close, check, onnx_runtime, random_inputs
from support.programs import ONE_ISA, SANITIZE, STRICT, Program, cxx
from support.tools import run


def parsed(text):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> {text}')


def arrays(**shapes):
    random = np.random.default_rng(0)
    return {name: random.normal(size=shape).astype("f") for name, shape in shapes.items()}


def program_of(model):
    return translate(model, Options(), "model.hxx", "").implementation.program


@pytest.mark.parametrize("backend", ["cpu", pytest.param("blas", marks=pytest.mark.ci)])
def test_a_size_of_one_broadcasts_in_every_operator(backend):
    model, feeds = broadcasts()
    check(model, feeds, backend=backend)
    compiled = sofiegen.compile(model, backend=backend)
    assert compiled.run(random_inputs(model, N=1, M=0, P=1, K=1))[model.graph.output[0].name].shape == (0, 3)
    message = r"needs input 'y' to have 1 or 5 on axis 0 \(M\), but it has 3, while input 'x' has 5 on axis 0 \(N\)\."
    with pytest.raises(ValueError, match=message):
        compiled.run(random_inputs(model, N=5, M=3, P=1, K=1))


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.all)])
def test_broadcasts_stay_inside_their_inputs(compiler, tmp_path):
    model, feeds = broadcasts()
    results = Program(model, feeds, tmp_path, compiler, [ONE_ISA, *SANITIZE]).run(NATIVE_LEVELS[-1])
    for inputs, outputs in zip(feeds, results, strict=True):
        assert_close(outputs, onnx_runtime(model, inputs))


def random_broadcasts(seed):
    """Every tensor is [about N, about L, 4], and each input has sizes of its own."""
    b = Builder(seed=seed)
    tensors = [b.input(name, [f"N{name}", f"L{name}", 4]) for name in "xyz"]
    steps = [
        lambda x, y: b.Add(x, y),
        lambda x, y: b.Mul(b.Tanh(x), y),
        lambda x, y: b.Where(b.Less(tensors[0], 0.0), x, y),
        lambda x, y: b.Expand(x, b.Shape(y)),
        lambda x, y: b.Add(b.dense(x, 4, 4), y),
        lambda x, y: b.Sub(x, b.ReduceMean(y, [1])),
        lambda x, y: b.MatMul(b.Softmax(b.MatMul(x, b.Transpose(y, perm=[0, 2, 1]))), y),
        lambda x, y: b.Reshape(b.dense(b.Reshape(b.Max(x, y), [-1, 4]), 4, 4), b.Shape(b.Min(x, y))),
        lambda x, y: b.Transpose(
            b.Conv(b.Transpose(b.Add(x, y), perm=[0, 2, 1]), b.weight(4, 4, 3), pads=[1, 1]), perm=[0, 2, 1]
        ),
        lambda x, y: b.dense(b.Concat(x, y, axis=2), 8, 4),
        lambda x, y: b.Add(b.Slice(x, [-1], [-(2**62)], [1], [-1]), y),
    ]
    for _ in range(6):
        tensors.append(steps[b.random.integers(len(steps))](tensors[-1], str(b.random.choice(tensors))))
    return b.model(tensors[-1], b.ReduceSum(tensors[-3], [0]))


@pytest.mark.all
@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_take_exactly_the_sizes_that_onnx_runtime_takes(seed):
    model = random_broadcasts(seed)
    compiled = sofiegen.compile(model, backend=["cpu", "blas"][seed % 2])
    names = [f"{axis}{name}" for name in "xyz" for axis in "NL"]
    for sizes in [*itertools.product(*[(3, 1), (18, 1)] * 3), (3, 18, 2, 18, 3, 17)]:
        inputs = random_inputs(model, **dict(zip(names, sizes, strict=True)))
        try:
            expected = onnx_runtime(model, inputs)
        except (Fail, InvalidArgument, RuntimeException):
            with pytest.raises(ValueError, match="needs input"):
                compiled.run(inputs)
        else:
            assert_close(compiled.run(inputs), expected, 1e-3, f"for {sizes}")


def two_inputs(first, second, join):
    b = Builder()
    x, y = b.input("x", [first, 4]), b.input("y", [second, 4])
    return b.model(b.dense(b.Relu(b.dense(join(b, x, y), 4, 8)), 8, 2))


def test_usual_calls_keep_their_kernels_and_share_the_weights():
    equal, unnamed = (program_of(two_inputs(size, size, lambda b, x, y: b.Add(x, y))) for size in ("N", None))
    assert (len(equal.fallbacks), len(unnamed.fallbacks)) == (0, 1)
    (chain,), (same_chain,) = equal.steps, unnamed.steps
    assert [x.nodes for x in chain.steps] == [x.nodes for x in same_chain.steps]
    assert len(equal.kept) == len(unnamed.kept)


@pytest.mark.parametrize("sizes", [("N", "M"), (None, None)])
def test_sizes_that_another_node_needs_equal_are_compiled_once(sizes):
    def join(b, x, y):
        return b.Add(b.Mul(x, y), b.ReduceSum(b.Concat(x, y, axis=1), [1]))

    assert program_of(two_inputs(*sizes, join)).fallbacks == []


@pytest.mark.ci
def test_sizes_from_data_and_in_loops_broadcast():
    model = parsed("""g (float[N] x, float[N] y, float[M] z) => (float[?] sum, float[N] last) {
        zero = Constant<value_float = 0.0>()
        three = Constant<value_int = 3>()
        a = Greater(x, zero)
        b = Greater(y, zero)
        some = Compress(x, a)
        others = Compress(y, b)
        sum = Add(some, others)
        last = Loop(three, "", x) <body = step (int64 i, bool go, float[N] state) => (bool on, float[N] next) {
            on = Identity(go)
            next = Mul(state, z)
        }>
    }""")
    rows = np.array([[1, 2, 3], [-1, 5, -1], [-1, -1, -1]], "f")
    pairs = [(0, 0), (0, 1), (1, 0), (2, 1)]
    check(model, [{"x": rows[a], "y": rows[b], "z": rows[0, :m] + 1} for a, b in pairs for m in (1, 3)])
    with pytest.raises(
        ValueError, match=r"Add node for 'sum' needs a size that broadcasts with ., but the data in input"
    ):
        sofiegen.compile(model).run({"x": rows[0], "y": rows[0] - 1, "z": rows[0]})


@pytest.mark.ci
def test_a_shape_from_data_stretches_an_input_unless_the_caller_sizes_the_output():
    b = Builder()
    model = b.model(b.Expand(b.input("x", ["N", 3]), b.input("shape", [2], TensorProto.INT64)))
    check(model, [arrays(x=(n, 3)) | {"shape": np.array([size, 1])} for n, size in [(4, 4), (4, 1), (1, 4), (1, 0)]])
    assert translate(model, Options(), "model.hxx", "").interface.grows == [False]


def test_an_output_that_the_call_resizes_stays_one():
    b = Builder()
    x = b.input("x", ["N"])
    model = b.model(b.Add(b.Compress(x, b.Less(x, 0.0)), b.Tile(b.input("y", ["M"]), [2])))
    interface = translate(model, Options(), "model.hxx", "").interface
    assert len(interface.graph.versions) == 2 and interface.grows == [True]


@pytest.mark.all
def test_a_dynamic_zero_in_reshape_copies_the_axis():
    b = Builder()
    x, like = b.input("x", ["N", 6]), b.input("like", ["M"])
    model = b.model(b.Reshape(x, b.Concat(b.Shape(like), [-1], axis=0)))
    check(model, [random_inputs(model, N=2, M=size) for size in (4, 0)])


SQUEEZE = """
    axis = Constant<value_ints = [{axis}]>()
    one = Constant<value_ints = [1]>()
    shape = Shape(x)
    size = Gather(shape, axis)
    is_one = Equal(size, one)
    squeezed = If(is_one) <then_branch = yes () => (float[] a) {{ a = Squeeze(x, axis) }},
                           else_branch = no () => (float[] b) {{ b = Identity(x) }}>
"""


def test_a_squeeze_that_only_one_rank_can_follow():
    model = parsed(f"""g (float[N, 3, L] x, float[N, 2] more) => (float[] y) {{
        {SQUEEZE.format(axis=-1)}
        y = Concat<axis = 1>(squeezed, more)
    }}""")
    check(model, [random_inputs(model, N=size, L=1) for size in (1, 4)])
    assert program_of(model).fallbacks == []
    with pytest.raises(
        ValueError, match=r"If node for 'squeezed' needs input 'x' to have 1 on axis 2 \(L\), but it has 2"
    ):
        sofiegen.compile(model).run(random_inputs(model, N=1, L=2))


def test_a_dense_layer_after_a_squeeze_leaves_one_rank():
    model = parsed(f"""g (float[N, 3, L] x, float[3, 2] w) => (float[] y) {{
        {SQUEEZE.format(axis=-1)}
        y = Gemm(squeezed, w)
    }}""")
    program = program_of(model)
    assert program.fallbacks == [] and program.graph.outputs["y"].rank == 2


@pytest.mark.ci
def test_sizes_decide_the_ranks_of_outputs():
    model = parsed(f"""g (float[N, 3, L] x) => (float[] sums, float[] least) {{
        {SQUEEZE.format(axis=0)}
        sums = ReduceSum<keepdims = 0>(squeezed, axis)
        least = Squeeze(x)
    }}""")
    check(model, [random_inputs(model, N=n, L=length) for n, length in itertools.product((1, 4), (1, 2))])


@pytest.mark.all
def test_data_decides_the_rank_of_an_output():
    model = parsed(f"""g (float[N, 2] rows, bool[N] keep) => (float[] y) {{
        x = Compress<axis = 0>(rows, keep)
        {SQUEEZE.format(axis=0)}
        y = Neg(squeezed)
    }}""")
    check(model, [arrays(rows=(3, 2)) | {"keep": np.arange(3) < count} for count in range(4)])


def unnamed(spelling):
    b = Builder()
    x, y = b.input("x", [spelling, spelling, 2]), b.input("y", [spelling, 2])
    return b.model(b.Concat(b.ReduceSum(x, [1], keepdims=0), y, axis=0))


@pytest.mark.parametrize("spelling", [pytest.param("?", marks=pytest.mark.ci), "", "None", "-1", None, -1])
def test_a_placeholder_names_no_size(spelling):
    model, inputs = unnamed(spelling), arrays(x=(2, 5, 2), y=(3, 2))
    graph = translate(model, Options(), "model.hxx", "").interface.graph
    assert list(graph.sizes.values()) == ["N", "x_1", "y_0"]
    if spelling == "?":
        assert_close(sofiegen.compile(model).run(inputs), onnx_runtime(model, inputs))
        assert translate(model, Options(dim={"?": 2}), "model.hxx", "").interface.sizes == []


@pytest.mark.all
def test_unnamed_leading_axes_need_not_be_able_to_agree():
    b = Builder()
    edges, counts = b.input("edges", [None]), b.input("counts", [None])
    widths = b.Sub(b.Slice(edges, [1], [2**62]), b.Slice(edges, [0], [-1]))
    model = b.model(b.Div(counts, widths), b.Add(edges, b.Pad(counts, [0, 1])))
    check(model, [arrays(edges=4, counts=3)])


USER = """
#include "net.hxx"

int main() {
  using Session = sofie::net::Session;
  const float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, y[] = {9, 10, 11, 12};
  const std::vector<float> both{4, 6, 12, 14, 9, 10, 11, 12}, apart{4, 6, 9, 10, 11, 12};
  std::vector<float> out(Session::output_sizes(2)[0]);
  Session().infer_into(2, x, y, out.data());
  return !(out == both && Session().infer(2, x, y) == both && Session().infer(1, 2, x, 2, y) == apart &&
           Session::output_shapes(2)[0] == Session::Shape{4, 2});
}
"""


@pytest.mark.ci
def test_equal_unnamed_sizes_can_be_given_once(tmp_path):
    sofiegen.generate(unnamed("?"), tmp_path, name="net")
    (tmp_path / "user.cxx").write_text(USER)
    cxx(*STRICT, ONE_ISA, "user.cxx", "net.cxx", "-o", "user", cwd=tmp_path)
    run("./user", cwd=tmp_path)


@pytest.mark.all
def test_one_name_for_two_lengths_is_refused_with_the_flag_that_parts_them():
    model = parsed("g (float[N, L] a, float[N, L] b) => (float[] y) { y = Concat<axis = 1>(a, b) }")
    inputs = arrays(a=(2, 5), b=(2, 3))
    with pytest.raises(ValueError, match=r"part them with shape=\{'b': \['N', 'b_1'\]\}"):
        sofiegen.compile(model).run(inputs)
    check(model, [inputs], shape={"b": ["N", "b_1"]})


@pytest.mark.ci
def test_a_refused_size_comes_with_the_input_and_a_size_that_fits():
    b = Builder()
    image = b.input("image", [1, 1, "H"])
    for _ in range(2):
        image = b.Conv(image, b.weight(1, 1, 4), strides=[2])
    hits = b.Concat(b.input("tracks", ["T"]), b.input("vertices", ["V"]), axis=0)
    model = b.model(image, b.TopK(hits, [9], extra_outputs=["order"]), b.Reshape(b.input("flat", ["F"]), [-1, 4]))
    compiled = sofiegen.compile(model)
    for wrong, message in [
        ({"H": 1}, "needs input 'image' to have at least 8 on axis 2 (H), but it has 1."),
        ({"V": 2}, "input 'vertices' to have at least 4 on axis 0 (V), but it has 2, while input 'tracks' has 5 on"),
        ({"F": 6}, "needs input 'flat' to have a size such as 4 or 8 on axis 0 (F), but it has 6."),
    ]:
        with pytest.raises(ValueError, match="node") as refusal:
            compiled.run(random_inputs(model, **{"H": 20, "T": 5, "V": 5, "F": 8} | wrong))
        assert message in str(refusal.value)


def test_sizes_are_checked_in_a_version_that_data_chooses():
    model = parsed("""g (float[K] x, float[N] a, float[M] b) => (float y) <int64 one = {1}> {
      places = NonZero(x)  count = Size(places)  is_single = Equal(count, one)
      r = If(is_single) <
        then_branch = product () => (float u) { u = MatMul(a, b) },
        else_branch = same () => (float[N] v) { v = Identity(a) }>
      y = ReduceSum<keepdims = 0>(r)
    }""")
    compiled, single, a = sofiegen.compile(model), np.float32([1, 0]), np.float32([1, 2, 3, 4])
    assert compiled.run({"x": single, "a": a, "b": a})["y"] == 30
    with pytest.raises(ValueError, match="MatMul"):
        compiled.run({"x": single, "a": a, "b": a[:2]})
