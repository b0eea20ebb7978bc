"""Production models against their references, with both compilers, at every instruction-set level."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import sofiegen
from support.exceptions import run_with_exceptions
from support.models import assert_close, at_native_levels, check, random_inputs
from support.programs import Program, run_at_every_level
from support.real_models import MODELS, STRUCTURED, TOLERANCE, path_of, references
from support.tools import folder_from_environment

pytestmark = pytest.mark.ci

SAMPLE = {
    ("ConvTModel_G4", "blas"),
    ("DeepDoubleX_102X_V02_BvL", "cpu"),
    ("HLT_ParticleNetAK4_V01_particle-net", "cpu"),
    ("particletransformer_AK4_model", "cpu"),
}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_at_every_level(compiler, tmp_path):
    """All the models in one test, because the emulator is slow to start."""
    programs, expected = {}, {}
    for name in MODELS:
        feeds, expected[name] = references(name)
        programs[name] = Program(path_of(name), feeds, tmp_path / name, compiler, ["-O2", "-static"])
    for name, level, results in run_at_every_level(programs, tmp_path):
        for outputs, reference in zip(results, expected[name], strict=True):
            assert_close(outputs, reference, TOLERANCE, f"of {name} at {level}")


@pytest.mark.parametrize("name", MODELS)
def test_blas(name):
    compiled = sofiegen.compile(path_of(name), backend="blas")
    for inputs, reference in zip(*references(name), strict=True):
        assert_close(compiled.run(inputs), reference, TOLERANCE)


def test_superclustering_where_its_sigmoid_is_not_saturated():
    """Its score is 0 or 1 for most random inputs, which would hide a wrong sum."""
    model = onnx.load(path_of("superclustering_supercls_v2p1"))
    model.graph.output[0].name = "/10/Gemm_output_0"
    check(model, [random_inputs(model, batch_size=n) for n in (1, 7, 256)], TOLERANCE)


def test_an_opset_6_export_with_batch_normalization():
    """ONNX's evaluator treats opset 6's BatchNormalization as training, so it is given the opset 15 meaning."""
    path = path_of("three_layer_bn_pytorch")
    x = np.random.default_rng(0).normal(size=(37, 16)).astype("f")
    model = onnx.load(path)
    model.opset_import[0].version = 15
    for node in model.graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if "axes" in attributes:
            node.input.append("axes")
        for name in attributes.keys() & {"axes", "broadcast", "is_test", "momentum"}:
            node.attribute.remove(attributes[name])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2]), "axes"))
    (expected,) = ReferenceEvaluator(model).run(None, {"0": x})
    assert_close(sofiegen.compile(path, shape={"0": ["N", 16]}).run({"0": x}), {"48": expected}, TOLERANCE)


def network_cases():
    for name in STRUCTURED:
        for backend in ("cpu", "blas"):
            yield pytest.param(name, backend, marks=[] if (name, backend) in SAMPLE else pytest.mark.all)


@pytest.mark.parametrize(("name", "backend"), list(network_cases()))
def test_convolutions_recurrences_graphs_and_transformers(name, backend):
    feeds, expected = references(name)
    assert any(values.any() for outputs in expected for values in outputs.values())
    for compiled in at_native_levels(path_of(name), backend=backend):
        for inputs, reference in zip(feeds, expected, strict=True):
            outputs, raised = run_with_exceptions(compiled, inputs)
            assert_close(outputs, reference, TOLERANCE, f"at {compiled.isa}")
            assert not raised, compiled.isa


def test_no_network_is_left_out():
    others = ["three_layer_bn_pytorch", "mvaID"]  # Above, and with the forests.
    found = [path.stem for path in folder_from_environment("SOFIE_MODELS").glob("*/*.onnx")]
    assert sorted(found) == sorted([*MODELS, *STRUCTURED, *others])
