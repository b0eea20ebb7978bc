"""OpenVINO, on the ONNX model that ONNX Runtime gets. It is a rival, and no reference."""

import sys
from collections.abc import Sequence
from typing import Any

from sofiegen.checking.peers.onnx_runtime import OnnxRuntime, OnnxRuntimeOnOurReading
from sofiegen.checking.peers.peer import Run

# Left to itself, it computes in bfloat16 where the CPU has that.
_ONE_THREAD_IN_FLOAT32 = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "INFERENCE_PRECISION_HINT": "f32"}


class OpenVino(OnnxRuntime):
    title, package, how_to_install = "OpenVINO", "openvino", "Run `pip install openvino`."

    def _imported(self) -> Any:
        # Importing OpenVINO reports to its makers, unless this package cannot be imported.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        return super()._imported()

    def _version(self) -> str:
        return super()._version().partition("-")[0]

    def _load(self, outputs: Sequence[str], *, for_speed: bool) -> Run:
        core, names = self.tool.Core(), list(outputs)
        model = core.read_model(self._as_flags_ask(names).SerializeToString())
        request = core.compile_model(model, "CPU", _ONE_THREAD_IN_FLOAT32).create_infer_request()
        return lambda inputs: dict(zip(names, request.infer(inputs, share_inputs=True).to_tuple(), strict=True))


class OpenVinoOnOurReading(OpenVino, OnnxRuntimeOnOurReading):
    """For a Keras or PyTorch file."""
