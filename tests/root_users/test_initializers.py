"""--initializers. The files in data/sofie were written by the SOFIE of those releases of ROOT; see support/sofie.py."""

import gzip
import re
import sys

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import numpy_helper

import sofiegen
from sofiegen import readers
from sofiegen.readers.initializers.files import read_models
from support.models import Builder, assert_close, mlp, onnx_runtime, random_inputs, read_reference, saved
from support.programs import ONE_ISA, cxx
from support.real_models import path_of
from support.root import root_macro
from support.sofie import DATA, generating_code, rewritten_weights
from support.tools import ROOT


def dat(**tensors):
    return "".join(
        f"tensor_{name} {np.size(values)}\n{' '.join(map(str, np.ravel(values).tolist()))}\n"
        for name, values in tensors.items()
    )


def weights_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


@pytest.fixture
def read(tmp_path):
    def with_content(model, content):
        (tmp_path / "w").write_bytes(content.encode() if isinstance(content, str) else content)
        return readers.read(model, weights_path=tmp_path / "w")

    return with_content


def assert_is_the_other_training(path):
    """ONNX Runtime gives the same for the model that SOFIE wrote, and for another with the weights that we read."""
    model, trained = rewritten_weights(seed=0), rewritten_weights(seed=1)
    network = readers.read(model, weights_path=path)
    for tensor in model.graph.initializer:
        if tensor.name in network.stored:
            tensor.CopyFrom(numpy_helper.from_array(network.stored[tensor.name], tensor.name))
    inputs = random_inputs(model)
    assert_close(onnx_runtime(model, inputs), onnx_runtime(trained, inputs), 2e-6)
    return network


@pytest.mark.parametrize("suffix", [".dat", pytest.param(".root", marks=pytest.mark.ci)])
@pytest.mark.parametrize("release", ["6.32", "6.38"])
def test_what_sofie_does_to_weights_is_undone(release, suffix):
    notes = assert_is_the_other_training(DATA / f"{release}{suffix}").notes
    assert ["1 / sqrt(variance" in note for note in notes] == [True] * (release == "6.32")


def as_safetensors(**tensors):
    """As RModel::WriteInitializedTensorsToStream of ROOT 6.42 names them, with no metadata."""
    return safetensors.numpy.save({f"tensor_{name}": np.float32(values) for name, values in tensors.items()})


def test_the_same_tensors_as_safetensors(tmp_path):
    shapes = {name: values.shape for name, values in weights_of(rewritten_weights(seed=0)).items()}
    tensors = read_models((DATA / "6.38.dat").read_bytes())[""]
    shaped = {name: x.reshape(shapes[name]) for name, x in tensors.items() if x.size == np.prod(shapes.get(name, 0))}
    (tmp_path / "w").write_bytes(as_safetensors(**tensors | shaped))
    assert shaped and not assert_is_the_other_training(tmp_path / "w").notes


def test_safetensors_keep_every_bit_and_no_variance_is_inverted(read):
    b = Builder()
    model = b.model(b.BatchNormalization(b.input("x", [1, 2]), *(b.weight(2, name=name) for name in "sbmv")))
    given = {"s": [1e-42, np.inf], "b": [-0.0, 1], "m": [2, 3], "v": [4, 5]}
    stored = read(model, as_safetensors(**given)).stored
    assert {name: stored[name].tobytes() for name in given} == {n: np.float32(x).tobytes() for n, x in given.items()}


def test_wrong_safetensors(read, tmp_path):
    whole = as_safetensors(**weights_of(mlp()))
    wrong = {
        "its shape is .9, 6.": as_safetensors(**weights_of(mlp()) | {"c0": np.ones((9, 6))}),
        "SOFIE calls each tensor_NAME": safetensors.numpy.save(weights_of(mlp())),
        "Give it to the Session": sofiegen.generate(mlp(), tmp_path).weights.read_bytes(),
        "which is not read": whole.replace(b"F32", b"F31"),
    }
    damaged = [whole[:-1], whole[:40], whole + b"0", whole.replace(b"tensor_c0", b"tensor_c1")]
    for message, content in [*wrong.items(), *(("cut short or damaged", each) for each in damaged)]:
        with pytest.raises(sofiegen.ModelError, match=message):
            read(mlp(), content)


def test_a_namespace_of_the_newer_sofie(tmp_path):
    header = sofiegen.generate(mlp(), tmp_path, namespace="SOFIE_DNN", header_only=True).header
    user = 'float f(float* x) { SOFIE_DNN::Session a, b("", 64); b = std::move(a); return b.infer(x)[0]; }'
    (tmp_path / "user.cxx").write_text(f'#include "{header}"\n{user}\n')
    cxx("-fsyntax-only", ONE_ISA, tmp_path / "user.cxx")
    for name in ("SOFIE_INLINE", "SOFIE_PLUGIN", "SOFIE_FAILED"):
        with pytest.raises(sofiegen.ModelError, match="a name of the runtime"):
            sofiegen.generate(mlp(), tmp_path, namespace=name)


@pytest.mark.all
def test_files_of_the_installed_sofie(tmp_path):
    (tmp_path / "write_model.C").write_text(generating_code(rewritten_weights(seed=1), "model"))
    root_macro("write_model.C", cwd=tmp_path)
    assert_is_the_other_training(tmp_path / "model.dat")
    assert_is_the_other_training(tmp_path / "model.root")


@pytest.mark.usefixtures("without_source_hash")
def test_output_is_that_of_the_retrained_model(tmp_path):
    (tmp_path / "w.dat").write_text(dat(**dict(reversed(weights_of(mlp(seed=1)).items()))))
    replaced = sofiegen.generate(mlp(seed=0), tmp_path / "replaced", initializers=tmp_path / "w.dat")
    retrained = sofiegen.generate(mlp(seed=1), tmp_path / "retrained")
    assert [path.read_bytes() for path in replaced] == [path.read_bytes() for path in retrained]


@pytest.mark.ci
def test_mu2e_file_is_refused_by_name_and_right_once_renamed(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
    path = path_of("TrkQual_ANN1_v2")
    with pytest.raises(sofiegen.ModelError, match=r"file: 'tensor_dense1bias0' \(7\).*'sequential/dense_3/MatMul"):
        readers.read(path, weights_path=path.with_suffix(".dat"))

    text = re.sub(r"(dense\d?)kernel", r"sequential\1MatMulReadVariableOp", path.with_suffix(".dat").read_text())
    (tmp_path / "w.dat").write_text(re.sub(r"(dense\d?)bias", r"sequential\1BiasAddReadVariableOp", text))
    untrained = onnx.load(path)
    for tensor in untrained.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(np.zeros(tensor.dims, "f"), tensor.name))
    model = sofiegen.compile(saved(untrained, tmp_path / "untrained.onnx"), initializers=tmp_path / "w.dat")
    for inputs, outputs in zip(*read_reference(path), strict=True):
        assert_close(model.run(inputs), outputs, 1e-4)


def layer():
    b = Builder()
    y = b.Add(b.MatMul(b.input("x", [1, 2]), b.weight(2, 2, name="w")), b.weight(2, name="b"))
    return b.model(b.Reshape(y, b.constant([2, 1], "shape")))


GOOD = "tensor_w 4\n1 -2.5e-05 inf -nan\ntensor_b 2\n5 6\n"


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        GOOD.replace("\n", "\r\n"),
        "\ufeff\n" + GOOD.replace(" ", "\t").rstrip(),
        GOOD.replace(" ", "\n"),
        gzip.compress(GOOD.encode()),
        "tensor_shape 2\n" + GOOD,
        "tensor_shape 2\n2 1\n" + GOOD,
    ],
    ids=["plain", "crlf", "edited", "column", "gzip", "count alone", "integers"],
)
def test_forms_of_one_file(read, content):
    stored = read(layer(), content).stored
    np.testing.assert_array_equal(stored["w"], np.float32([[1, -2.5e-5], [np.inf, np.nan]]), strict=True)
    assert stored["b"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD.replace("tensor_b", "tensor_c"), r"file: 'tensor_c' \(2\)\. Only in the model: 'tensor_b' for 'b'"),
        (GOOD.partition("tensor_b")[0], "Only in the model: 'tensor_b'"),
        (GOOD.removesuffix("5 6\n"), "Only in the model: 'tensor_b'"),
        (GOOD + dat(**{f"t{number}": 1 for number in range(25)}), " and 5 more"),
        (GOOD.removesuffix(" 6\n"), "line 3, 'tensor_b': its count is 2, but 1 values follow"),
        (GOOD + "7\n", "its count is 2, but 3 values follow"),
        (GOOD.replace("2\n5 6", "3\n5 6 7"), r"tensor_b: it has 3 values, but the model's weight has 2"),
        (GOOD.replace("2\n5 6", "4\n5 6 5 7"), "it has 4 values"),
        (GOOD.replace("4\n1 -2.5e-05 inf -nan", "8\n1 2 3 4 1 2 3 4"), "tensor_w: it has 8 values"),
        (GOOD.replace("tensor_b 2", "tensor_b two"), "no count follows"),
        (GOOD.replace("2.5", "2,5"), "line 1, 'tensor_w': .*'-2,5e-05'.* decimal point"),
        (GOOD.replace("5 6", "5 1e39"), "does not fit the weight's type, float32"),
        (GOOD + GOOD, "line 5, 'tensor_w': this tensor is in the file twice"),
        (GOOD + "tensor_shape 2\n1 2\n", "part of the architecture"),
        (layer().SerializeToString(), "this is not SOFIE's"),
    ],
    ids=lambda value: "" if len(value) > 40 else None,
)
def test_bad_text_is_refused(read, content, message):
    with pytest.raises(sofiegen.ModelError, match=message):
        read(layer(), content)


def test_names_that_sofie_cannot_tell_apart(read):
    b = Builder()
    model = b.model(b.Add(b.Add(b.input("x", [1]), b.weight(1, name="a.b")), b.weight(1, name="a_b")))
    assert read(model, dat(ab=1, a_b=2)).stored == {"a.b": 1, "a_b": 2}
    b = Builder()
    model = b.model(b.Add(b.Add(b.input("x", [1]), b.weight(1, name="a.b")), b.weight(1, name="ab")))
    with pytest.raises(sofiegen.ModelError, match=r"calls both 'a\.b' and 'ab' tensor_ab"):
        read(model, dat(ab=1))


def test_what_sofie_puts_in_its_header_is_kept_with_a_note(read):
    b = Builder()
    half, table = (b.Constant(value=numpy_helper.from_array(np.float32(values))) for values in (0.5, [1, 2]))
    y = b.Add(b.Mul(b.Mul(b.input("x", [2]), half), table), b.weight(2, name="b"))
    network = read(b.model(b.Clip(y, b.constant(0.25, "low"))), dat(b=[5, 6]))
    assert {name: values.tolist() for name, values in network.stored.items()} == {
        "b": [5, 6],
        "low": 0.25,
        half: 0.5,
        table: [1, 2],
    }
    assert network.notes == (f"SOFIE's weight file leaves out 'low', {table!r}; the model's values are kept",)


def test_broadcast_that_two_weights_fit_is_refused(read):
    b = Builder()
    model = b.model(b.Add(b.input("x", [1, 4, 2]), b.weight(4, 1, name="b")))
    with pytest.raises(sofiegen.ModelError, match="more than one weight fits"):
        read(model, dat(b=[1, 1, 2, 2, 1, 1, 2, 2]))


def test_batch_normalisation_that_sofie_cannot_have_written(read):
    b = Builder()
    model = b.model(b.BatchNormalization(b.input("x", [1, 1]), *(b.weight(1, name=name) for name in "sbmv")))
    with pytest.raises(sofiegen.ModelError, match=r"tensor_s_fused_inv_std_dev: it is not scale / sqrt"):
        read(model, dat(s=1, b=0, m=0, v=4, s_fused_inv_std_dev=0.25))
    with pytest.raises(sofiegen.ModelError, match=r"tensor_v, the variance of .* not positive"):
        read(model, dat(s=1, b=0, m=0, v=0))
    b = Builder()
    model = b.model(b.BatchNormalization(b.input("x", [1, 1]), *[b.weight(1, name="v")] * 4))
    with pytest.raises(sofiegen.ModelError, match="it has other uses"):
        read(model, dat(v=1))


def test_forest_is_refused(read):
    with pytest.raises(sofiegen.ModelError, match="for a network with ONNX initializers"):
        read(min((ROOT / "tests/data/tmva").glob("*.xml*")), GOOD)


def test_missing_uproot_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(sofiegen.ModelError, match=re.escape('pip install ".[root]"')):
        read(layer(), (DATA / "6.38.root").read_bytes())


@pytest.mark.ci
def test_bad_root_files_are_refused(read, tmp_path):
    import uproot

    content = (DATA / "6.38.root").read_bytes()
    for length in 50, 300, len(content) // 2:
        with pytest.raises(sofiegen.ModelError, match="cut short or damaged"):
            read(rewritten_weights(0), content[:length])
    with uproot.recreate(tmp_path / "other.root") as file:
        file["note"] = "no weights"
    with pytest.raises(sofiegen.ModelError, match="has no vectors called tensor_NAME"):
        read(layer(), (tmp_path / "other.root").read_bytes())


@pytest.mark.all
def test_root_file_with_several_models(tmp_path):
    (tmp_path / "models.C").write_text("""void models() {
      TFile file("w.root", "RECREATE");
      const auto add = [&](const char* model, const char* name, std::vector<float> values) {
        file.mkdir(model, "", true)->WriteObject(&values, name);
      };
      add("one_weights", "tensor_w", {1, 2, 3, 4}), add("one_weights", "tensor_b", {0, 0});
      add("one_weights", "tensor_b", {5, 6});  // A later cycle.
      add("two_weights", "tensor_c", {7});
      file.Write();
    }""")
    root_macro("models.C", cwd=tmp_path)
    assert readers.read(layer(), weights_path=tmp_path / "w.root").stored["b"].tolist() == [5, 6]
    with pytest.raises(sofiegen.ModelError, match=r"several models \('one_weights', 'two_weights'\), and 0"):
        readers.read(mlp(), weights_path=tmp_path / "w.root")
