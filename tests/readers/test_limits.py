"""Past each documented limit, a model is refused in little memory. Below them, none overflows a stack."""

import gzip
import resource
import sys

import onnx
import pytest
from onnx import TensorProto, helper

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from support.models import Builder, mlp, saved
from support.tools import run

IN_A_GIGABYTE = {
    "env": {"OPENBLAS_NUM_THREADS": "1"},
    "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
}


def chain(nodes):
    b = Builder()
    x = b.input("x", [1])
    for _ in range(nodes):
        x = b.Neg(x)
    return b.model(x)


def with_functions(levels, calls):
    """Each function calls the next so many times."""
    b = Builder()
    model = b.model(b.f0(b.input("x", [1]), domain="own"))
    for level in range(levels):
        operator, domain = (f"f{level + 1}", "own") if level + 1 < levels else ("Neg", "")
        nodes = [helper.make_node(operator, [f"t{n}"], [f"t{n + 1}"], domain=domain) for n in range(calls)]
        model.functions.append(
            helper.make_function("own", f"f{level}", ["t0"], [f"t{calls}"], nodes, model.opset_import)
        )
    return model


def calling_itself_by_default():
    model = with_functions(1, 1)
    call = helper.make_graph([helper.make_node("f0", ["t0"], ["again"], domain="own")], "branch", [], [])
    model.functions[0].attribute_proto.append(helper.make_attribute("branch", call))
    return model


def branch(node):
    return helper.make_graph([node], "branch", [], [onnx.ValueInfoProto(name=node.output[0])])


def either_way(output):
    """An If with its function's attribute as both branches."""
    node = helper.make_node("If", ["flag"], [output])
    for name in ("then_branch", "else_branch"):
        node.attribute.add(name=name, ref_attr_name="work", type=onnx.AttributeProto.GRAPH)
    return node


def passing_on(levels, work):
    """Each function passes the next a graph that holds its own twice."""
    b = Builder()
    inputs = [b.input("flag", [], TensorProto.BOOL), b.input("x", [1])]
    model = b.model(b.f0(*inputs, domain="own", work=branch(work)))
    for level in range(levels):
        call = helper.make_node(f"f{level + 1}", inputs, ["y"], domain="own", work=branch(either_way(f"t{level}")))
        nodes = [call if level + 1 < levels else either_way("y")]
        model.functions.append(
            helper.make_function("own", f"f{level}", inputs, ["y"], nodes, model.opset_import, ["work"])
        )
    return model


NEGATION = helper.make_node("Neg", ["x"], ["negated"])


def nested_loops(depth):
    node = helper.make_node("Neg", ["s0"], ["next0"])
    for level in range(depth):
        inputs, outputs = (
            [onnx.ValueInfoProto(name=f"{name}{level}") for name in names]
            for names in (["i", "go", "s"], ["go", "next"])
        )
        body = helper.make_graph([node], "body", inputs, outputs)
        node = helper.make_node("Loop", ["trips", "", f"s{level + 1}"], [f"next{level + 1}"], body=body)
    b = Builder()
    b.input(f"s{depth}", [1])
    b.constant(2, "trips")
    b.nodes.append(node)
    return b.model(f"next{depth}")


def folding(operator):
    b = Builder()
    huge = b.Expand(b.weight(2**16), [2**16, 2**16])
    return b.model(getattr(b, operator)(b.input("x", [1, 2**16]), b.Exp(huge) if operator == "Add" else huge))


def with_axes(count):
    b = Builder()
    return b.model(b.Unsqueeze(b.input("x", []), list(range(count))))


def transform(length):
    b = Builder()
    return b.model(b.DFT(b.input("x", [1, 4, 1]), length))


def squaring(times):
    b = Builder()
    x = b.input("x", ["A", "B"])
    size = b.ReduceSum(b.Shape(x))
    for _ in range(times):
        size = b.Add(b.Mul(size, size), [1])
    return b.model(b.Expand(1.0, size))


def sharing_external_data(path):
    """Thirty tensors in the same 100 MB."""
    b = Builder()
    for number in range(30):
        tensor = TensorProto(name=f"w{number}", dims=[25_000_000], data_type=1, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="data")
        b.initializers.append(tensor)
    sparse_file(path.with_name("data"), 10**8)
    saved(b.model(b.Sum(*(tensor.name for tensor in b.initializers))), path)


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def saving(make, *arguments):
    return lambda path: saved(make(*arguments), path)


PAST_A_LIMIT = {
    "file": (lambda path: sparse_file(path, 2**31 + 1), "larger than 2 GiB"),
    "unpacked": (lambda path: path.write_bytes(gzip.compress(bytes(2**24)) * 65), "unpacks to more than 1 GiB"),
    "external_data": (sharing_external_data, "external data is larger than 2 GiB"),
    "nodes": (saving(chain, 100_001), "more than 100,000 nodes"),
    "calls": (saving(with_functions, 30, 2), "more than 100,000 nodes"),
    "loops": (saving(nested_loops, 20), "more than 100,000 nodes"),
    "nesting": (saving(with_functions, 33, 1), "nested more than 32 deep"),
    "recursion": (saving(calling_itself_by_default), "calls itself"),
    "passed_graphs": (saving(passing_on, 16, NEGATION), "more than 100,000 nodes"),
    "graph_within_itself": (saving(passing_on, 1, either_way("again")), "has no value"),
    "axes": (saving(with_axes, 65), "65 axes, and 64 is the limit"),
    "transform": (saving(transform, 2**63 - 1), "2^46 is the limit"),
    "formula": (saving(squaring, 30), "5,000 numbers and names, which is the limit. Fix the sizes"),
    "folded": (saving(folding, "Add"), "8 GiB is the limit. Check the sizes behind the largest, 'Exp1'"),
    "packed": (saving(folding, "MatMul"), "8 GiB is the limit"),
}


@pytest.mark.parametrize(("write", "cause"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_past_a_limit(write, cause, tmp_path):
    write(tmp_path / "m")
    options = {"cwd": tmp_path, **IN_A_GIGABYTE}
    (line,) = run(sys.executable, "-m", "sofiegen", "generate", "m", "-o", ".", succeeds=False, **options).splitlines()
    assert line.startswith("sofiegen: m: ") and cause in line


@pytest.mark.parametrize(
    "model",
    [with_functions(32, 1), with_axes(64), nested_loops(4), passing_on(3, NEGATION)],
    ids=["nesting", "axes", "loops", "passed_graphs"],
)
def test_within_a_limit(model, tmp_path):
    assert "Session::infer_into" in sofiegen.generate(model, tmp_path).source.read_text()


def lookups(nodes):
    b = Builder()
    table, places = (b.input(name, [5], TensorProto.INT64) for name in ("table", "places"))
    for _ in range(nodes):
        places = b.Gather(table, places)
    return b.model(places)


@pytest.mark.parametrize("model", [chain(1200), lookups(600)], ids=["functions", "lookups"])
def test_a_long_chain_is_not_fused_into_one_expression(model):
    """Fusing runs twice, and the second time must count what the first has merged."""
    assert 10 < len(translate(model, Options(), "m.hxx", "").implementation.program.steps) < 30


def test_a_model_may_come_through_a_pipe(tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress(mlp().SerializeToString()))
    run(
        "sh",
        "-c",
        'cat m.gz | "$0" -m sofiegen generate /dev/stdin -o piped --name model',
        sys.executable,
        cwd=tmp_path,
        **IN_A_GIGABYTE,
    )
    assert (tmp_path / "piped/model.cxx").read_bytes() == sofiegen.generate(mlp(), tmp_path).source.read_bytes()
