"""Production models against their references, with both compilers, at every instruction-set level."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import sofiegen
from support.models import assert_close, check, onnx_runtime, random_inputs, read_reference
from support.programs import Program, run_at_every_level
from support.tools import folder_from_environment

pytestmark = pytest.mark.ci

TOLERANCE = 1e-4
WITH_REFERENCE = ["duplicateClassifier", "superclustering_supercls_v2p1", "TrkQual_ANN1_v2", "three_layer_keras"]
MODELS = [*WITH_REFERENCE, "Linear_event", "Linear_64", "higgs_model_dense", "SimpleNN_Alice"]


def path_of(name):
    (path,) = folder_from_environment("SOFIE_MODELS").glob(f"*/{name}.onnx")
    return path


def references(name):
    """The inputs of each case, and their outputs."""
    if name not in WITH_REFERENCE:
        model = onnx.load(path_of(name))
        feeds = [random_inputs(model, seed) for seed in range(3)]
        return feeds, [onnx_runtime(model, inputs) for inputs in feeds]
    return read_reference(path_of(name))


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


def test_a_tagger_is_refused_with_all_its_unsupported_operators(tmp_path):
    with pytest.raises(sofiegen.ModelError, match=r"unsupported operators: Conv \(6 nodes.*GRU \(3 nodes"):
        sofiegen.generate(path_of("DeepDoubleX_102X_V02_BvL"), tmp_path)
