"""Files that would run code in PyTorch's own loaders. Each would only create one file in the test's folder."""

import contextlib
import io
import json
import pickle

import pytest

import sofiegen

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore")]
PROGRAM, WEIGHTS = "models/model.json", "data/weights/model_weights_config.json"


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


def by_torch_save(torch, value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def refusal(content, tmp_path):
    (tmp_path / "m.pt").write_bytes(content)
    with pytest.raises(sofiegen.ModelError, match=r"m\.pt: ") as caught:
        sofiegen.generate(tmp_path / "m.pt", tmp_path / "out", shape={"x": [1]})
    return str(caught.value)


def assert_pytorch_runs_it(load, content, marker):
    assert not marker.exists()
    with contextlib.suppress(Exception):
        load(io.BytesIO(content))
    assert marker.exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_what_torch_save_writes(zipped, torch, files, marker, tmp_path):
    module = files.dense()
    checkpoint = {"model": module.state_dict(), "optimiser": Touching(marker)}
    for value, kind in [(module.state_dict(), "state dict"), (checkpoint, "checkpoint"), (module, "whole module")]:
        message = refusal(by_torch_save(torch, value, _use_new_zipfile_serialization=zipped), tmp_path)
        assert kind in message
        assert "torch.export.save" in message
    assert not marker.exists()


def test_a_file_that_is_cut_short(files, program, tmp_path):
    for content in (program, files.saved(files.dense(), "script")):
        for length in (200, len(content) // 2, len(content) - 9):
            assert "cut short" in refusal(content[:length], tmp_path)
    assert "damaged" in refusal(files.edited(program, PROGRAM, lambda text: text[:-9]), tmp_path)


def test_sample_inputs_are_never_unpickled(torch, files, program, marker):
    content = files.edited(program, "data/sample_inputs/model.pt", lambda _: by_torch_save(torch, Touching(marker)))
    assert files.safe_copy(content) == files.safe_copy(program)
    assert_pytorch_runs_it(torch.export.load, content, marker)


def test_a_pickled_weight(torch, files, program, marker, tmp_path):
    content = files.edited(
        program, WEIGHTS, lambda text: text.replace(b'"use_pickle": false', b'"use_pickle": true', 1)
    )
    content = files.edited(content, "data/weights/weight_0", lambda _: by_torch_save(torch, Touching(marker)))
    assert "'0.weight' is a pickled object" in refusal(content, tmp_path)
    assert_pytorch_runs_it(torch.export.load, content, marker)


def test_weights_in_the_older_place_are_not_read(torch, files, program, marker):
    content = files.edited(program, "data/weights/model.pt", lambda _: pickle.dumps(Touching(marker)))
    assert files.safe_copy(content) == files.safe_copy(program)
    assert_pytorch_runs_it(torch.export.load, content, marker)


@pytest.mark.parametrize("form", ["{code}", "Max({code!r}, Integer(1))"])
def test_code_in_a_size(form, torch, files, program, marker, tmp_path):
    formula = json.dumps(form.format(code=f"open({str(marker)!r}, 'w')"))
    content = files.edited(
        program, PROGRAM, lambda text: text.replace(b'"expr_str": ', f'"expr_str": {formula}, "was": '.encode())
    )
    assert "might run as code" in refusal(content, tmp_path)
    assert_pytorch_runs_it(torch.export.load, content, marker)


def test_code_in_a_guard(torch, files, program, marker):
    guards = b'"guards_code": ' + json.dumps([f"open({str(marker)!r}, 'w') is not None"]).encode()
    content = files.edited(program, PROGRAM, lambda text: text.replace(b'"guards_code": []', guards))
    files.converted(content)
    assert_pytorch_runs_it(lambda file: torch.export.load(file).module()(torch.ones(3, 4)), content, marker)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"torch.ops.aten.relu.default", b"torch.os.getcwd", "it calls 'torch.os.getcwd'"),
        (b"torch.ops.aten.relu.default", b"torch.ops.aten.from_file.default", "it calls 'torch.ops.aten.from_file"),
        (b'"name": "input"', b'"name": "input=print()"', "might run as code"),
        (b'"0.weight"', rb'"0\", print(), \"weight"', "might run as code"),
    ],
)
def test_other_text_that_pytorch_would_call_or_paste(old, new, message, files, program, tmp_path):
    assert message in refusal(files.edited(program, PROGRAM, lambda text: text.replace(old, new)), tmp_path)


@pytest.mark.parametrize("spelling", [b"torch.save", rb'getattr(torch, "\163ave")'])
def test_torchscript_that_writes_a_file(spelling, torch, files, marker, tmp_path):
    content = files.saved(files.Saving(marker), "script")
    (name,) = (name for name, text in files.members_of(content).items() if name.endswith(".py") and b".save(" in text)
    content = files.edited(content, name, lambda text: text.replace(b"torch.save", spelling) + b"\n")
    assert "could reach files or code outside the model" in refusal(content, tmp_path)
    assert_pytorch_runs_it(lambda file: torch.jit.load(file)(torch.ones(1)), content, marker)


def test_a_quantised_model_has_classes_of_its_own(torch, files, tmp_path):
    module = torch.ao.quantization.quantize_dynamic(files.dense().eval())
    assert "not quantised" in refusal(files.saved(module, "trace", torch.ones(3, 4)), tmp_path)
