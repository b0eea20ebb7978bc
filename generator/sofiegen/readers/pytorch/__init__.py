"""PyTorch's files: TorchScript (.pt) and torch.export (.pt2), through PyTorch's own exporter to ONNX.

For a file, this process only checks the archive. PyTorch runs in another (`__main__.py`), so that what it prints, a
crash, and the counters by which it names things all stay there.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from sofiegen.errors import ModelError
from sofiegen.options import Shapes
from sofiegen.readers.network import Network
from sofiegen.readers.pytorch.archive import safe_copy
from sofiegen.readers.pytorch.replacing import Conversion

_PACKAGES = ("torch", "onnxscript", "onnxruntime")


def read(content: bytes, shapes: Shapes) -> Network:
    archive = safe_copy(content)
    _require_packages()
    return _convert_elsewhere(archive, shapes, {}).network()


def from_fitted(model: Any, example_inputs: Any, shapes: Shapes, dims: Mapping[str, int]) -> Network:
    """It takes the way of a file, and so gets the same corrections and checks."""
    _require_packages()
    from sofiegen.readers.pytorch.in_memory import saved

    file = saved(model, example_inputs, shapes, dims)
    # An export has fixed the sizes of `dims` already, so their names come back only afterwards.
    given = {name: [dims.get(x, x) if isinstance(x, str) else x for x in shape] for name, shape in file.shapes.items()}
    network = _convert_elsewhere(safe_copy(file.content), given, file.types).network()
    inputs = [
        onnx.helper.make_tensor_value_info(x.name, x.type.tensor_type.elem_type, file.shapes[x.name])
        if x.name in file.types
        else x
        for x in network.inputs
    ]
    return replace(network, inputs=inputs, notes=(*file.notes, *network.notes))


def _require_packages() -> None:
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        raise ModelError(
            f"reading a PyTorch file needs {', '.join(missing)}. "
            'Install the extra, with `pip install ".[torch]"` in a checkout, or export the model to ONNX.'
        )


def _convert_elsewhere(archive: bytes, shapes: Shapes, types: Mapping[str, str]) -> Conversion:
    environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "archive").write_bytes(archive)
        (folder / "shapes.json").write_text(json.dumps({x: list(shape) for x, shape in shapes.items()}, default=int))
        (folder / "types.json").write_text(json.dumps(types))
        process = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if not (folder / "result.json").exists():
            last_words = process.stderr.strip().rpartition("\n")[2]
            raise ModelError(
                f"PyTorch stopped with status {process.returncode} while reading it: {last_words} "
                "Check the installation, and save the model again."
            )
        result = json.loads((folder / "result.json").read_text())
        if "refusal" in result:
            raise ModelError(result["refusal"])
        return Conversion.from_json(onnx.ModelProto.FromString((folder / "model.onnx").read_bytes()), result)
