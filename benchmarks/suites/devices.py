"""A device back end against batch size, called from Python with transfers included, beside the CPU and the peers."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import sofiegen
from benchmarks import models
from benchmarks.models import Model
from benchmarks.race import ONNX_RUNTIME, Timer, take_turns, timer_of, warm_turn
from benchmarks.results import Row
from benchmarks.settings import Settings
from benchmarks.suites.case import cases
from benchmarks.toolchains import COMPILERS, LIBRARY_FLAGS, LIBRARY_NAMES

Call = Callable[[NDArray[np.float32]], NDArray[np.float32]]
"""From an array on the host to an array on the host."""


def _ours(model: Path, backend: str, with_library: bool = False) -> tuple[Call, str]:
    """With the name of what it runs on."""
    if backend in COMPILERS:
        os.environ.setdefault(f"SOFIE_{backend.upper()}_CXX", str(Path(os.environ["SOFIE_TOOLS"], COMPILERS[backend])))
        os.environ[f"SOFIE_{backend.upper()}_LIBS"] = LIBRARY_FLAGS[backend] * with_library
    compiled = sofiegen.compile(model, backend=backend)
    return lambda x: next(iter(compiled.run({"x": x}).values())), compiled.isa


def _onnx_runtime(model: Path) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})[0]


def _pytorch(name: str, device: str) -> Call:
    """Eager, at its quickest in true float32."""
    import torch

    from benchmarks.models.pytorch import NETWORKS

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    network = NETWORKS[name][0]().to(device)

    def call(x: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(x).to(device)).cpu())

    return call


def _settled_turn(timer: Timer) -> float:
    """Thread pools spin for a while after their work, and would take the cores from the next contender."""
    time.sleep(0.2)
    return min(warm_turn(timer), warm_turn(timer))


def _rows(backend: str, pytorch_device: str, model: Model, settings: Settings) -> Iterator[Row]:
    path, calls = model.path(settings), {}
    calls[backend], device = _ours(path, backend)
    if path.suffix == ".onnx":
        calls[f"{backend}, {LIBRARY_NAMES[backend]}"] = _ours(path, backend, with_library=True)[0]
        calls["PyTorch"] = _pytorch(model.name, pytorch_device)
    calls |= {"cpu": _ours(path, "cpu")[0], ONNX_RUNTIME: _onnx_runtime(model.onnx(settings))}
    for batch in model.batches:
        x = model.inputs(settings, batch)["x"]
        expected = calls[ONNX_RUNTIME](x)
        assert np.isfinite(expected).all() and expected.any()
        for name, call in calls.items():
            y = call(x)  # A forest's ONNX export gives both classes.
            np.testing.assert_allclose(y, expected[:, -y.shape[1] :], 0, 1e-4 * np.abs(expected).max(), err_msg=name)
        ns = take_turns(settings, {name: timer_of(partial(call, x)) for name, call in calls.items()}, _settled_turn)
        times = {f"{name} (µs)": min(own) / batch / 1e3 for name, own in ns.items()}
        yield {"device": device, "model": model.name, "events": batch, **times}


# They are made here, so no file is needed.
_BATCHES = {"Linear_64": (1, 64, 4096), "Conv_d100_L14": (1, 32), "ResNet-18": (1, 8)}
_MODELS = [Model(name, f"any_batch_{name}.onnx", _BATCHES[name], partial(models.exported, name)) for name in _BATCHES]
_MODELS.append(replace(models.XGBOOST, batches=(1, 64, 8192)))

ON_SYCL = cases(_MODELS, partial(_rows, "sycl", "cpu"))
ON_CUDA = cases(_MODELS, partial(_rows, "cuda", "cuda"))
