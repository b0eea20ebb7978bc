"""Model files, one format a reader."""

import os
import re
from pathlib import Path
from typing import TypeAlias

import onnx

from sofiegen.errors import ModelError
from sofiegen.readers.network import Network
from sofiegen.readers.onnx_file import from_proto, read_onnx

Source: TypeAlias = str | os.PathLike[str] | onnx.ModelProto

_KNOWN_SUFFIXES = re.compile(
    r"(?<=.)(\.(onnx|json|ubj|bin|model|txt|h5|keras|pt2?)|(\.weights?)?\.xml)(\.gz)?$", re.IGNORECASE
)


def default_name(source: Source) -> str:
    return "model" if isinstance(source, onnx.ModelProto) else _KNOWN_SUFFIXES.sub("", Path(source).name)


def describe(source: Source) -> str:
    """The source, as a message names it."""
    if isinstance(source, onnx.ModelProto):
        return "the ONNX model"
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    raise ModelError(f"a {type(source).__name__} is not a model. Give the path of an ONNX file, or an onnx.ModelProto.")


def read(source: Source) -> Network:
    if isinstance(source, onnx.ModelProto):
        return from_proto(source, None)
    path = Path(source)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the file: {error.strerror}. Check its path.") from None
    if not content:
        raise ModelError("the file is empty. Export or copy the model again.")
    if content.startswith(b"version https://git-lfs"):
        raise ModelError("this is a Git LFS pointer and not the model. Run `git lfs pull`.")
    return read_onnx(content, path)
