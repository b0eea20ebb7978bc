"""`sofiegen.compile` of PyTorch's objects in memory."""

import importlib
import pickle

import numpy as np
import pytest

import sofiegen
from sofiegen import ModelError
from support.models import assert_close, mlp
from support.tools import ROOT

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="session")
def modules():
    return importlib.import_module("support.pytorch_modules")


@pytest.fixture(autouse=True)
def quickly(monkeypatch, request, torch):
    """With the PyTorch of this process, which saves seconds in each test."""
    from sofiegen.readers import pytorch
    from sofiegen.readers.pytorch.conversion import convert

    torch.manual_seed(0)
    monkeypatch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
    if "whole_way" not in request.node.name:
        monkeypatch.setattr(pytorch, "_convert_elsewhere", convert)


def assert_as_module(compiled, module, *tensors):
    given = {x.name: tensor.numpy() for x, tensor in zip(compiled.inputs, tensors, strict=True)}
    assert_close(compiled.run(given), {"output": module(*tensors).detach().numpy()})


def test_the_whole_way_from_one_row_leaves_the_module_as_it_was(torch, modules, capfd):
    module = modules.Tagger()
    module(*module.inputs(9, 2))  # For running statistics, and a tensor that deepcopy refuses.
    x, mask, jet = module.inputs(1, 1)
    example = {"scale": 3.0, "jet": jet, "mask": mask.numpy(), "X": x.double().numpy()}
    shape = {"X": ["jets", "tracks", 4], "mask": ["jets", "tracks"]}
    state, last, generator = pickle.dumps(module.eval().state_dict()), module.last, torch.get_rng_state()
    compiled = sofiegen.compile(module, example_inputs=example, shape=shape)
    assert pickle.dumps(module.state_dict()) == state and module.last is last
    assert torch.equal(torch.get_rng_state(), generator) and capfd.readouterr() == ("", "")

    assert str(compiled.inputs) == "[X: float32[jets, tracks, 4], mask: bool[jets, tracks], jet_pT: float32[jets]]"
    assert str(compiled.outputs) == "[scores_total: float32[jets, 3], angles_0_phi: float32[jets]]"
    for sizes in [(1, 1), (5, 7), (2, 0)]:
        x, mask, jet = module.inputs(*sizes)
        with torch.no_grad():
            result = module(x, mask, jet, 3.0)
        expected = {"scores_total": result["scores"].total.numpy(), "angles_0_phi": result["angles"][0].phi.numpy()}
        assert_close(compiled.run({"X": x, "mask": mask, "jet_pT": jet["pT"]}), expected)


@pytest.mark.all
def test_a_changed_module_is_compiled_anew(torch):
    module, x = torch.nn.Sequential(torch.nn.Linear(4, 2)), torch.randn(3, 4)
    first = sofiegen.compile(module, example_inputs=[[1.0, 2, 3, 4]])
    assert module.training and str(first.inputs) == "[input: float32[N, 4]]"
    before = first.run(x)
    module[0].weight.data += 1
    assert_as_module(sofiegen.compile(module, example_inputs=x), module, x)
    assert_close(first.run(x), before, 0)


@pytest.mark.all
def test_doubles_stay_doubles(torch, files):
    module, x = torch.nn.Linear(4, 2).double(), torch.randn(3, 4, dtype=torch.float64)
    assert_close(sofiegen.compile(module, example_inputs=x).run(x), {"output": module(x).detach().numpy()}, 1e-14)
    narrowing = files.Formula(lambda x: (x - 1e9).float())
    assert sofiegen.compile(narrowing, example_inputs=np.ones(2)).run([1e9 + 0.5])["output"] == 0.5


def test_a_size_at_which_the_module_does_something_else_is_refused_at_the_call(torch, files, caplog):
    module = files.Formula(lambda x: x if x.shape[0] == 1 or x.shape[0] > 6 else x - x.mean(0))
    compiled = sofiegen.compile(module, example_inputs=torch.zeros(3, 4))
    assert "a call with N = 1 is refused" in caplog.text
    assert_as_module(compiled, module, torch.randn(5, 4))
    for rows in (1, 7):
        with pytest.raises(ValueError, match="exported only for"):
            compiled.run(torch.randn(rows, 4))


@pytest.mark.all
@pytest.mark.parametrize(
    ("function", "rows", "cause"),
    [(lambda x: x / len(x), 3, "plain number"), (lambda x: x * 2 if x.shape[0] == 1 else x, 1, "something else")],
)
def test_a_batch_that_cannot_be_dynamic_stays_as_in_the_example(function, rows, cause, torch, files, caplog):
    module, x = files.Formula(function), torch.randn(rows, 4)
    compiled = sofiegen.compile(module, example_inputs=x)
    assert compiled.inputs[0].shape == (rows, 4) and f"fixed for 'x' at {rows}" in caplog.text and cause in caplog.text
    assert_as_module(compiled, module, x)
    with pytest.raises(ModelError, match=f"the size n cannot be dynamic.*{cause}"):
        sofiegen.compile(module, example_inputs=x, shape={"x": ["n", 4]})
    assert_as_module(sofiegen.compile(module, example_inputs=x, dim={"N": 5}), module, torch.randn(5, 4))


@pytest.mark.all
def test_an_input_that_is_no_batch(torch, modules):
    module = modules.Pair(lambda a, b: a / b)
    compiled = sofiegen.compile(module, example_inputs=(torch.ones(1, 4), torch.ones(1)))
    assert [x.shape for x in compiled.inputs] == [("N", 4), (1,)]
    assert_as_module(compiled, module, torch.randn(3, 4), torch.randn(1))


@pytest.mark.all
def test_an_edge_index_is_as_long_as_the_batch_only_by_chance(torch, modules):
    module = modules.Pair(lambda a, b: a.index_add(0, b[1], a[b[0]]))
    example = torch.ones(2, 4), torch.tensor([[0], [1]])
    compiled = sofiegen.compile(module, example_inputs=example, shape={"b": [2, "E"]})
    for nodes, edges in [(1, 0), (7, 20)]:
        assert_as_module(compiled, module, torch.randn(nodes, 4), torch.randint(nodes, (2, edges)))


@pytest.mark.all
def test_sizes_that_only_the_example_has_equal(torch, modules):
    x, shape = torch.randn(3, 4), {"a": ["A", 4], "b": ["B", 4]}
    module = modules.Pair(lambda a, b: a @ b.T)
    compiled = sofiegen.compile(module, example_inputs=(x, x), shape=shape)
    assert_as_module(compiled, module, torch.randn(2, 4), torch.randn(5, 4))
    branching = modules.Pair(lambda a, b: a.sum(0) + b.sum(0) * (2 if a.shape[0] == b.shape[0] else 3))
    compiled = sofiegen.compile(branching, example_inputs=(x, x), shape=shape)
    assert_as_module(compiled, branching, torch.randn(2, 4), torch.randn(2, 4))
    with pytest.raises(ValueError, match="exported only for"):
        compiled.run({"a": torch.randn(2, 4), "b": torch.randn(5, 4)})


@pytest.mark.all
def test_attention_under_inference_mode(torch, modules, caplog):
    module = modules.Encoder()
    example, shape = (torch.randn(1, 5, 8), torch.arange(5)[None] > 2), {"tracks": ["N", "T", 8], "padding": ["N", "T"]}
    with torch.inference_mode():
        compiled = sofiegen.compile(module, example_inputs=example, shape=shape)
    for jets, tracks in [(1, 1), (3, 4)]:
        assert_as_module(compiled, module, torch.randn(jets, tracks, 8), (torch.arange(tracks) > 2).repeat(jets, 1))


@pytest.mark.all
def test_scripts_traces_and_programs(torch, files, modules, tmp_path):
    module, x = files.dense().eval(), torch.randn(1, 4)
    program = torch.export.export(module, (torch.randn(2, 4),), dynamic_shapes=[{0: files.AUTO}])
    assert_as_module(sofiegen.compile(program), module, torch.randn(5, 4))
    assert_as_module(sofiegen.compile(torch.jit.trace(module, x), example_inputs=x), module, torch.randn(5, 4))
    assert sofiegen.generate(torch.compile(module), tmp_path, example_inputs=x).header.name == "model.hxx"
    compiled = sofiegen.compile(torch.jit.script(modules.Picking()), example_inputs=(x, torch.tensor([1])))
    for sign, factor in [(1, 2), (-1, -1)]:
        outputs = compiled.run({"x": sign * np.ones((2, 4)), "counts": [2**40, 3]})
        assert_close(outputs, {"output_0": np.full((2, 4), factor, "f"), "output_1": np.array([2**40 + 1, 4])}, 0)


def test_refusals(torch, files, modules, capfd):
    x, formula = torch.zeros(3, 4), files.Formula
    for source, example, message in [
        (files.dense(), x, r"training mode.*module\.eval\(\)"),
        (files.dense()[:2], x[:1], "training mode"),
        (torch.nn.Dropout(0.01), x, "training mode"),
        (modules.SoftmaxUnlessTraining(), x, "training mode"),
        (files.Counting(), x, "changes 'calls'"),
        (modules.Smoothing(), x, "changes 'mean'"),
        (modules.Jittering(), x, "two calls with one input"),
        (formula(lambda x: x if x.sum() > 0 else -x), x, r"decides by the values.*torch\.where"),
        (formula(lambda x: x + torch.compiler.is_exporting()), x, "export gives other results"),
        (formula(lambda x: (x, 3)), x, "'output_1' is of type int"),
        (formula(lambda x: None), x, "gives no tensor"),
        (torch.nn.LazyLinear(2), x, "no values yet"),
        (torch.nn.Linear(5, 2), x, "cannot run it on `example_inputs`"),
        (modules.Tagger(), None, r"Add `example_inputs=\(X, mask, jet\)`"),
        (modules.Tagger(), {"x": x}, r"does not fit forward\(X, mask, jet, scale\)"),
        (formula(abs), object(), "'x' is a object"),
        (torch.jit.script(files.Counted()), (x, 2), "must be plain tensors"),
        (x, None, "this is not a model"),
        (mlp(), x, "is for a torch.nn.Module"),
    ]:
        with pytest.raises(ModelError, match=message):
            sofiegen.compile(source, example_inputs=example)
    assert capfd.readouterr() == ("", "")


def test_a_lambda_does_not_lead_back_to_the_users_statistics(torch, modules):
    module = modules.ThroughLambda()
    with pytest.raises(ModelError, match="training mode"):
        sofiegen.compile(module, example_inputs=torch.randn(3, 4))
    assert module.norm.num_batches_tracked == 0 and not module.norm.running_mean.any()
