"""Files that PyTorch has just saved, against the modules that they were saved from."""

import itertools
import re
import sys

import pytest

import sofiegen
from support.models import assert_close, onnx_runtime
from support.tools import ROOT, run

# PyTorch warns about its own internals.
pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore")]
BATCH = ["N", 4]


@pytest.fixture(autouse=True)
def quick_compiler(monkeypatch):
    monkeypatch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))


def arrays(tensors):
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def test_the_example_agrees_and_prints_nothing_else():
    output = run(sys.executable, ROOT / "examples/pytorch/run.py")
    found = re.fullmatch(r"tagger.pt2 differs from PyTorch by (\S+)\ntagger.pt differs from PyTorch by (\S+)\n", output)
    assert found, output
    assert max(map(float, found.groups())) < 1e-5


@pytest.mark.parametrize("how", ["trace", pytest.param("script", marks=pytest.mark.all), "export"])
def test_inputs_of_every_type_and_named_outputs(how, torch, files):
    module = files.Mixed()
    batch = {0: torch.export.Dim("batch")}
    content = files.saved(module, how, *module.inputs(5).values(), dynamic=[batch] * 3)
    model, notes = files.converted(
        content, **({} if how == "export" else {"x": BATCH, "kinds": ["N"], "padding": BATCH})
    )
    assert notes == [
        "a scripted model does not record its inputs' types; "
        "it runs with 'kinds' as torch.int64, 'padding' as torch.bool"
    ] * (how == "script")
    assert {"dense.0.weight", "dense.1.running_var"} <= {weight.name for weight in model.graph.initializer}
    compiled = sofiegen.compile(model)
    for count in (0, 1, 33):
        inputs = module.inputs(count)
        # A trace forgets the fields of a named tuple.
        names = ["output_0", "output_1", "output_2"] if how == "trace" else files.Result._fields
        assert_close(compiled.run(arrays(inputs)), arrays(dict(zip(names, module(**inputs), strict=True))))


def test_a_trace_that_writes_to_one_input_and_ignores_another(torch, files):
    class Gap(torch.nn.Module):
        def forward(self, unused, times):
            times[:, 0] = times[:, 1] - times[:, 2]
            return times + 0

    content = files.saved(Gap(), "trace", torch.ones(2, dtype=torch.int64), torch.ones(2, 3, dtype=torch.int64))
    model, _ = files.converted(content, unused=["N"], times=["N", 3])
    times = torch.tensor([[1, 1700000011, 1700000000]])
    actual = sofiegen.compile(model).run({"unused": [0], "times": times.numpy()})["output"]
    assert actual.tolist() == [[11, 1700000011, 1700000000]]


def test_a_program_refuses_the_sizes_that_it_was_not_exported_for(torch, files):
    module = files.Formula(lambda x: x * 2 if x.shape[0] > 4 and x.shape[1] % 2 == 0 and x.shape[1] != 8 else x)
    content = files.saved(
        module, "export", torch.ones(5, 6), dynamic=[{0: files.AUTO, 1: torch.export.Dim.AUTO(max=20)}]
    )
    model, notes = files.converted(content)
    compiled = sofiegen.compile(model)
    assert not notes
    for shape in [(5, 2), (9, 20)]:
        assert_close(compiled.run(torch.ones(shape)), arrays({"output": module(torch.ones(shape))}))
    for shape, guard in {(4, 6): "[0] >", (5, 7): "[1] % 2) == 0", (5, 8): "[1] != 8", (5, 22): "[1] <= 20"}.items():
        with pytest.raises(ValueError, match=f"exported only for .*x.shape{re.escape(guard)}"):
            compiled.run(torch.ones(shape))
    with pytest.raises(sofiegen.ModelError, match=r"exported only for x.shape\[0\] >"):
        sofiegen.compile(model, dim={"N": 1})


def guarded(files, program, function):
    guard = f""""guards_code": ["math.{function}(L['input'].size()[0] / 3) > 0"]""".encode()
    return files.edited(program, "models/model.json", lambda text: text.replace(b'"guards_code": []', guard))


def test_a_guard_with_fractions_is_checked(torch, files, program):
    compiled = sofiegen.compile(files.converted(guarded(files, program, "trunc"))[0])
    assert compiled.run(torch.ones(3, 4))["output"].shape == (3, 2)
    with pytest.raises(ValueError, match=r"exported only for .*math.trunc"):
        compiled.run(torch.ones(2, 4))


@pytest.mark.all
def test_a_guard_that_cannot_be_checked_is_refused(files, program):
    with pytest.raises(sofiegen.ModelError, match=r"math.log2\(input.shape\[0\] / 3\).*cannot be checked"):
        files.converted(guarded(files, program, "log2"))


def test_a_fixed_size_of_a_program_stays_fixed(files, program):
    with pytest.raises(sofiegen.ModelError, match=r"axis 1 of input 'input' was exported as 4.*dynamic_shapes"):
        files.converted(program, input=["N", "features"])


@pytest.mark.parametrize("how", ["trace", "export"])
@pytest.mark.parametrize("layer", ["Dropout", "BatchNorm1d", "RReLU"])
def test_training_mode_that_the_file_has_kept(how, layer, torch, files):
    module = torch.nn.BatchNorm1d(4) if layer == "BatchNorm1d" else getattr(torch.nn, layer)()
    with pytest.raises(sofiegen.ModelError, match=r"saved in training mode.*model.eval\(\)"):
        files.converted(files.saved(module, how, torch.randn(3, 4)), input=BATCH)


def test_a_scripted_model_leaves_training_mode(torch, files):
    module, x = files.dense(), torch.randn(7, 4)
    model, notes = files.converted(files.saved(module, "script"), input=BATCH)
    assert notes == ["it was saved in training mode, and is compiled as after `model.eval()`"]
    assert_close(onnx_runtime(model, {"input": x.numpy()}), arrays({"output": module.eval()(x)}))


def test_a_frozen_model(torch, files):
    module, x = files.dense().eval(), torch.randn(7, 4)
    model, notes = files.converted(files.saved(module, "freeze"), input=BATCH)
    assert not notes
    assert_close(onnx_runtime(model, {"input": x.numpy()}), arrays({"output": module(x)}))


@pytest.mark.all
def test_nested_inputs_and_a_size_derived_from_another(torch, files):
    n = torch.export.Dim("n", max=50)
    content = files.saved(
        files.Nested(), "export", {"pt": torch.ones(3)}, torch.ones(6), dynamic=[{"pt": {0: n}}, {0: 2 * n}]
    )
    model, notes = files.converted(content)
    compiled = sofiegen.compile(model)
    assert not notes
    assert compiled.run({"jet_pt": [10, 20], "metadata": [1, 2, 3, 4]})["output"].tolist() == [13, 27]
    with pytest.raises(ValueError, match="input 'metadata' to have 4 on axis 0"):
        compiled.run({"jet_pt": [10, 20], "metadata": [1, 2]})


@pytest.mark.all
def test_the_limits_of_a_derived_size(torch, files):
    module = files.Formula(lambda x: x * 2 if x.shape[0] > 5 and x.shape[0] % 2 == 1 else x)
    content = files.saved(module, "export", torch.ones(9), dynamic=[{0: 2 * torch.export.Dim("n", min=3, max=9) + 1}])
    compiled = sofiegen.compile(files.converted(content)[0])
    for count in (7, 19):
        assert compiled.run([1] * count)["output"].tolist() == [2] * count
    for count in (5, 8, 21):
        with pytest.raises(ValueError, match="exported only for"):
            compiled.run([1] * count)


def test_a_size_that_breaks_a_trace(torch, files):
    content = files.saved(files.Formula(lambda x: x.view(len(x), 2, 2)), "trace", torch.ones(5, 4))
    with pytest.raises(sofiegen.ModelError, match=r"runs with N = 5 but not 6.*Give that number in --shape"):
        files.converted(content, x=BATCH)
    assert not files.converted(content, x=[5, 4])[1]


@pytest.mark.parametrize(
    ("formula", "shape", "sign"),
    [
        (lambda x: x / len(x), BATCH, "divides by 3"),
        (lambda x: x / len(x), [1, 4], "divides by 3"),
        (lambda x: sum(x[row] for row in range(len(x))), BATCH, "only the first 3 along N"),
        (lambda x: sum(x[:, column] for column in range(int(x.shape[1]))), [3, "M"], "only the first 4 along M"),
    ],
)
def test_a_size_that_a_trace_has_kept(formula, shape, sign, torch, files):
    content = files.saved(files.Formula(formula), "trace", torch.ones(3, 4))
    with pytest.raises(sofiegen.ModelError, match=rf"traced with x of \[3, 4\].*{sign}.*Give that number in --shape"):
        files.converted(content, x=shape)
    assert not files.converted(content, x=[3, 4])[1]


@pytest.mark.parametrize(
    ("formula", "shape"),
    [(lambda x: x * len(x), BATCH), (lambda x: x[:, 0] + x[:, 1] / 4.0, [3, "M"]), (lambda x: x[:, :4], [3, "M"])],
)
def test_a_size_that_a_trace_may_have_kept(formula, shape, torch, files):
    (note,) = files.converted(files.saved(files.Formula(formula), "trace", torch.ones(3, 4)), x=shape)[1]
    assert note.startswith("it was traced with x of [3, 4].")


def test_a_wrong_export_is_caught(torch, files, monkeypatch):
    from sofiegen.readers.pytorch.formulas import FORMULAS

    monkeypatch.delitem(FORMULAS, "scatter_reduce")
    module = files.Formula(lambda x: torch.zeros(2, 4).scatter_reduce(0, (x > 0).long(), x, "mean"))
    with pytest.raises(sofiegen.ModelError, match="PyTorch's exporter gets it wrong: output 'output' differs"):
        files.converted(files.saved(module, "export", torch.randn(5, 4)))


def test_other_refusals_of_torchscript(torch, files):
    traced = files.saved(files.dense().eval(), "trace", torch.ones(3, 4))
    for content, shapes, message in [
        (traced, {}, "as in --shape input=N,4"),
        (traced, {"input": [4]}, "as in --shape input=N,4"),
        (traced, {"x": BATCH}, "--shape names 'x'.*Choose from 'input'"),
        (traced, {"input": ["N", 5]}, "cannot run it: mat1 and mat2 shapes.*Check --shape"),
        (files.saved(files.dense(), "script"), {"input": ["N", 5]}, "cannot run it: mat1 and mat2 shapes"),
        (files.saved(files.Counted(), "script"), {"x": BATCH}, "'repeats' is of type int, and not a tensor"),
        (files.saved(files.Counting(), "trace", torch.ones(3, 4)), {"x": BATCH}, "keeps no state"),
        (files.saved(files.Formula(torch.lgamma), "trace", torch.ones(3, 4)), {"x": BATCH}, "'aten::lgamma'.*pt2"),
    ]:
        with pytest.raises(sofiegen.ModelError, match=message):
            files.converted(content, **shapes)


def test_files_saved_on_a_gpu(torch, files):
    module, x = files.Formula(lambda x: x + torch.ones(4, device=x.device)), torch.randn(3, 4)
    for how, member, cpu, gpu in [
        ("trace", "code/", b'device("cpu")', b'device("cuda:0")'),
        ("export", "models/", b'"cpu", "index": null', b'"cuda", "index": 0'),
    ]:
        content = files.saved(module, how, x)
        (name,) = (name for name, text in files.members_of(content).items() if name.startswith(member) and cpu in text)
        model, _ = files.converted(files.edited(content, name, lambda text, a=cpu, b=gpu: text.replace(a, b)), x=BATCH)
        assert_close(onnx_runtime(model, {"x": x.numpy()}), arrays({"output": x + 1}))


@pytest.mark.all
def test_a_refusal_is_all_that_the_command_prints(torch, files, tmp_path):
    (tmp_path / "m.pt").write_bytes(files.saved(files.Formula(torch.lgamma), "trace", torch.ones(3, 4)))
    command = [sys.executable, "-m", "sofiegen", "generate", "m.pt", "--shape", "x=N,4", "-o", "out"]
    (line,) = run(*command, cwd=tmp_path, succeeds=False).splitlines()
    assert "m.pt: PyTorch cannot export it to ONNX" in line
    assert not (tmp_path / "out").exists()


def test_without_the_extra(program, tmp_path, monkeypatch):
    (tmp_path / "m.pt2").write_bytes(program)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(sofiegen.ModelError, match=r'needs onnxscript.*pip install ".\[torch\]"'):
        sofiegen.generate(tmp_path / "m.pt2", tmp_path)


@pytest.mark.all
@pytest.mark.parametrize("how", ["script", "export"])
def test_the_output_depends_only_on_the_file_and_retraining_only_changes_weights(how, torch, files, tmp_path):
    def generated(folder, content):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.pt").write_bytes(content)
        shape = {"x": BATCH, "kinds": ["N"], "padding": BATCH}
        paths = sofiegen.generate(tmp_path / folder / "m.pt", tmp_path / folder, weights="file", shape=shape)
        return [path.read_bytes() for path in (paths.header, paths.source, paths.weights)]

    module = files.Mixed()
    content = files.saved(module, how, *module.inputs(5).values())
    first = generated("first", content)
    assert generated("second", content) == first
    for weight in module.parameters():
        torch.nn.init.normal_(weight)
    retrained = generated("retrained", files.saved(module, how, *module.inputs(5).values()))
    assert [a == b for a, b in zip(first, retrained, strict=True)] == [True, True, False]


@pytest.mark.all
@pytest.mark.parametrize(
    ("name", "how"),
    [*itertools.product(["transformer", "recurrent"], ["trace", "export"]), ("message_passing", "export")],
)
def test_larger_networks(name, how, files):
    from support import pytorch_models

    example = getattr(pytorch_models, name)("dynamo" if how == "export" else "torchscript")
    first = example.feeds[0]
    dynamic = [dict.fromkeys(example.axes[each], files.AUTO) for each in first]
    shapes = {each: [example.axes[each].get(axis, n) for axis, n in enumerate(x.shape)] for each, x in first.items()}
    model, _ = files.converted(files.saved(example.module.eval(), how, *first.values(), dynamic=dynamic), **shapes)
    compiled = sofiegen.compile(model)
    for inputs, expected in example.cases():
        assert_close(dict(zip(expected, compiled.run(inputs).values(), strict=True)), expected, 1e-4)


@pytest.mark.all
@pytest.mark.parametrize("how", ["trace", "script", "export"])
def test_images_of_any_size(how, torch, files):
    nn = torch.nn
    layers = [nn.Conv2d(2, 4, 5), nn.BatchNorm2d(4), nn.MaxPool2d(3), nn.Conv2d(4, 4, 3), nn.AdaptiveAvgPool2d(1)]
    module, x = nn.Sequential(*layers, nn.Flatten()).eval(), torch.randn(1, 2, 31, 24)
    content = files.saved(module, how, torch.ones(3, 2, 20, 22), dynamic=[dict.fromkeys([0, 2, 3], files.AUTO)])
    model, _ = files.converted(content, input=["N", 2, "H", "W"])
    assert_close(sofiegen.compile(model).run(x), arrays({"output": module(x)}))
