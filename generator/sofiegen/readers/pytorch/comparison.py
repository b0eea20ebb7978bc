"""Checks an export against PyTorch itself. Both exporters give wrong graphs for some operators, without an error."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

from sofiegen.errors import ModelError
from sofiegen.readers.network import all_nodes
from sofiegen.readers.pytorch.loaded import Runnable, Sizes, summary

# This looks for a wrong formula, and must never take rounding, or a near tie in a top-k, for one.
_TOLERANCE = {torch.float16: 5e-2, torch.bfloat16: 1e-1}
_USUAL_TOLERANCE = 2e-3
_SHARE_THAT_MAY_DIFFER = 0.005
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def compare(model: Runnable, exported: onnx.ModelProto, sizes: Sizes, *, every_size_varies: bool) -> list[str]:
    """At `sizes`, and with each of them changed in turn. Gives a remark if that cannot be done."""
    try:
        comparison = _Comparison(model, exported)
        comparison.check(sizes)
    except ModelError:
        raise
    except Exception as error:
        return [f"PyTorch's export of it to ONNX could not be compared with PyTorch: {summary(error)}"]
    for name, size in sizes.items():
        failures = [comparison.failure(sizes | {name: other}) for other in (size + 1, 2 * size, max(size // 2, 1))]
        if every_size_varies and all(failures[: 3 if size > 1 else 2]):
            raise ModelError(
                f"it runs with {name} = {size} but not {size + 1}: {failures[0]}. The size is fixed in the model, as "
                "a trace does with `len(x)`. Give that number in --shape, or save the model with torch.export."
            )
    return comparison.notes


class _Comparison:
    def __init__(self, model: Runnable, exported: onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        self.notes: list[str] = []
        self._model = model
        self._session = onnxruntime.InferenceSession(exported.SerializeToString(), options, ["CPUExecutionProvider"])
        self._is_random = any(node.op_type.startswith(_RANDOM) for node in all_nodes(exported.graph.node))
        self._sorts = any(node.op_type == "TopK" for node in all_nodes(exported.graph.node))

    def failure(self, sizes: Sizes) -> str | None:
        """Why either cannot run at these sizes. A difference is still refused."""
        try:
            self.check(sizes)
        except ModelError:
            raise
        except Exception as error:
            return summary(error)
        return None

    def check(self, sizes: Sizes) -> None:
        samples = self._model.samples(sizes)
        if not (output := self._differing_output(samples)):
            return
        difference = f"output {output!r} differs between PyTorch and its export to ONNX"
        # A mask makes ties among what it hides, and PyTorch leaves their order in a top-k open.
        masks = [[torch.full_like(x, fill) if _may_be_mask(x) else x for x in samples] for fill in (False, True)]
        if self._sorts and any(map(_may_be_mask, samples)) and not all(map(self._differing_output, masks)):
            self.notes = [f"{difference} for some masks, as a top-k may take equal values in any order"]
            return
        place = "".join(f", with {name} = {size}" for name, size in sizes.items())
        raise ModelError(
            f"PyTorch's exporter gets it wrong: {difference}{place}. "
            "Try the other of .pt and .pt2, or write that part with other operators."
        )

    def _differing_output(self, samples: list[Any]) -> str | None:
        calls = [self._model.run(samples) for _ in range(2)]
        used = {value.name for value in self._session.get_inputs()}
        inputs = zip(self._model.inputs, samples, strict=True)
        results = self._session.run(None, {x.name: sample.numpy() for x, sample in inputs if x.name in used})
        if self._is_random:
            return None
        if not all(_agrees(second.numpy(), first) for first, second in zip(*calls, strict=True)):
            raise ModelError("two calls with one input give different results. Save a model that keeps no state.")
        outputs = zip(self._session.get_outputs(), results, calls[0], strict=True)
        return next((output.name for output, actual, expected in outputs if not _agrees(actual, expected)), None)


def _may_be_mask(sample: Any) -> bool:
    return not sample.is_floating_point()


def _agrees(actual: Any, tensor: Any) -> bool:
    """Where PyTorch's result is finite: a random input may be outside the model's domain."""
    actual, expected = np.ravel(actual).astype(np.float64), tensor.double().numpy().ravel()
    if actual.size != expected.size:
        return False
    finite = np.isfinite(expected)
    if not finite.any():
        return True
    actual, expected = actual[finite], expected[finite]
    allowed = _TOLERANCE.get(tensor.dtype, _USUAL_TOLERANCE) * (np.abs(expected) + np.abs(expected).mean()) + 1e-5
    return bool(np.mean(~(np.abs(actual - expected) <= allowed)) <= _SHARE_THAT_MAY_DIFFER)
