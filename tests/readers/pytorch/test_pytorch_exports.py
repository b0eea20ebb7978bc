"""Fresh exports from PyTorch, checked against PyTorch itself."""

import onnx
import pytest

from support.models import assert_close, at_native_levels, onnx_runtime

# The exporters warn about their own internals.
pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore")]

EXPORTS = [(name, "dynamo") for name in ("resnet18", "transformer", "message_passing")]
EXPORTS += [("recurrent", "torchscript"), pytest.param("recurrent", "dynamo", marks=pytest.mark.all)]
EXPORTS += [pytest.param(name, "torchscript", marks=pytest.mark.all) for name in ("transformer", "message_passing")]
EXPORTS += [
    pytest.param(name, exporter, marks=pytest.mark.all)
    for name in ("unet", "cropping_unet")
    for exporter in ("torchscript", "dynamo")
]


@pytest.mark.parametrize(("name", "exporter"), EXPORTS)
def test_an_export_matches_pytorch(name, exporter, tmp_path):
    from support import pytorch_models

    example = getattr(pytorch_models, name)(exporter)
    path, cases = example.export(tmp_path / f"{name}.onnx", exporter), list(example.cases())
    for inputs, expected in cases:
        assert_close(onnx_runtime(onnx.load(path), inputs), expected, 1e-4, "of ONNX Runtime: the export is wrong")
    for compiled in at_native_levels(path):
        for inputs, expected in cases:
            shapes = [array.shape for array in inputs.values()]
            assert_close(compiled.run(inputs), expected, 1e-4, f"at {compiled.isa} for {shapes}")
