"""`sofiegen.compile`. A model that the cache knows costs neither a translation nor the import of onnx."""

import functools
import importlib.metadata
import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from sofiegen.backends import target_for
from sofiegen.errors import BuildError, located
from sofiegen.jit import IMPORTED_AT, cache
from sofiegen.jit.build import Compiler, find_compiler, would_shadow
from sofiegen.jit.model import CompiledModel
from sofiegen.jit.signature import Signature
from sofiegen.options import Flags, Options

_PACKAGES_THAT_TRANSLATE = ("numpy", "onnx", "sympy", "h5py", "uproot", "torch", "onnxscript")


def compile(source: Any, **flags: Unpack[Flags]) -> CompiledModel:
    """Generate a model's C++, build it with $CXX and load it. The keywords are the command line's flags."""
    is_path = isinstance(source, str | os.PathLike)
    place = str(os.fspath(source)) if is_path else f"the {type(source).__name__}"
    was_translated = False

    def work() -> cache.Work:
        nonlocal was_translated
        was_translated = True
        return _translate_and_build(source, options)

    with located(place):
        settings: dict[str, Any] = {"keeps_outputs_sized": False, **flags}
        options = Options(**settings)
        identity = _file_identity(source) if is_path else _proto_identity(source)
        if identity and all(path.stat().st_ctime_ns < IMPORTED_AT for path in _sources()):
            key = [place, identity, _settings(options), _generator(), _compiler_if_any(target_for(options).name)]
            built = cache.remembered(key, work)
        else:
            built = work().result
    for remark in [] if was_translated else built["remarks"]:
        logging.getLogger("sofiegen").warning("%s", remark)
    library, *weights = (cache.cache_dir() / name for name in built["files"])
    return CompiledModel(library, Signature.from_dict(built["signature"]), str(*weights), options.backend)


def _file_identity(path: str | os.PathLike[str]) -> object:
    """Its place counts too, as other files are found from there. The cache checks their contents."""
    content = cache.file_digest(Path(path))
    return content and [content, Path(path).absolute()]


def _proto_identity(model: Any) -> object:
    """None for a fitted model, whose content only its reader can tell, and for one too large to serialise."""
    onnx = sys.modules.get("onnx")
    if not (onnx and isinstance(model, onnx.ModelProto)):
        return None
    from google.protobuf.message import EncodeError

    try:
        return cache.digest(model.SerializeToString())
    except (EncodeError, ValueError):
        return None


def _settings(options: Options) -> dict[str, object]:
    """In types whose `repr` shows all."""
    files = {"initializers": options.initializers, "operators": options.operators}
    shapes: Mapping[str, object] = {name: list(shape) for name, shape in options.shape.items()}
    plain = {"dim": dict(options.dim), "shape": shapes, "outputs": options.outputs and list(options.outputs)}
    return vars(options) | plain | {name: path and Path(path).absolute() for name, path in files.items()}


def _sources() -> list[Path]:
    """After an upgrade under a running process, these no longer tell which code it runs."""
    return sorted(Path(__file__).parents[1].rglob("*.py"))


@functools.cache
def _generator() -> list[object]:
    sources = [cache.file_digest(path) for path in _sources()]
    installed = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _PACKAGES_THAT_TRANSLATE)
    versions = [each and each.version for each in installed]
    return [sources, versions, sys.version]


def _compiler_if_any(backend: str) -> Compiler | None:
    """A fault in the model is reported before a fault in the compiler."""
    try:
        return find_compiler(backend)
    except BuildError:
        return None


def _translate_and_build(source: Any, options: Options) -> cache.Work:
    from sofiegen.jit.binding import write_binding
    from sofiegen.pipeline import translate

    translation = translate(source, options, "model.hxx", "model.safetensors", beside=True)
    files: dict[str, str | bytes] = {"model.hxx": translation.header}
    if code := translation.source:
        files["model.cxx"] = code
    files["binding.cxx"] = write_binding(translation.interface, list(files)[-1], header_only=options.header_only)
    files |= translation.files_beside("model.cxx")
    library, headers = find_compiler(options.backend).build(files, "binding.cxx", translation.include_dirs)
    made = [library] if options.weights == "embed" else [library, cache.stored(translation.weights, ".safetensors")]
    signature = asdict(Signature.of(translation.interface))
    result = {"files": [path.name for path in made], "signature": signature, "remarks": translation.remarks}
    return cache.Work(
        result, [*translation.files_read, *headers], made, would_shadow(headers, translation.include_dirs)
    )
