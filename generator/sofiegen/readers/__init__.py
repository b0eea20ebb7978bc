"""Model files and fitted models, one format a reader. The format is told from the content."""

import gzip
import io
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from sofiegen.errors import ModelError
from sofiegen.options import Rounds
from sofiegen.readers import lightgbm, scikit_learn, tmva, xgboost
from sofiegen.readers.network import Network
from sofiegen.readers.onnx_file import from_proto, read_onnx

Source: TypeAlias = Any
"""A path, an onnx.ModelProto, or a fitted XGBoost, LightGBM or scikit-learn model."""

_KNOWN_SUFFIXES = re.compile(
    r"(?<=.)(\.(onnx|json|ubj|bin|model|txt|h5|keras|pt2?)|(\.weights?)?\.xml)(\.gz)?$", re.IGNORECASE
)
_LARGEST_UNPACKED = 2**30


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def default_name(source: Source) -> str:
    return _KNOWN_SUFFIXES.sub("", Path(source).name) if _is_path(source) else "model"


def describe(source: Source) -> str:
    """The source, as a message names it."""
    return str(os.fspath(source)) if _is_path(source) else f"the {type(source).__name__}"


def read(source: Source, rounds: Rounds = None) -> Network:
    return _read_file(Path(source), rounds) if _is_path(source) else _read_object(source, rounds)


def _read_file(path: Path, rounds: Rounds) -> Network:
    content = _content_of(path)
    if xgboost.recognises(content):
        return replace(xgboost.read(content, rounds), files=[path])
    if lightgbm.recognises(content):
        return replace(lightgbm.read(content, rounds), files=[path])
    _refuse_rounds(rounds)
    if tmva.recognises(content):
        return replace(tmva.read(content), files=[path])
    return read_onnx(content, path)


def _read_object(model: object, rounds: Rounds) -> Network:
    # By the packages of its classes, so that none of those needs importing.
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    if "xgboost" in packages:
        return xgboost.from_fitted(model, rounds)
    if "lightgbm" in packages:
        return lightgbm.from_fitted(model, rounds)
    _refuse_rounds(rounds)
    if "sklearn" in packages:
        return scikit_learn.from_fitted(model)
    if isinstance(model, onnx.ModelProto):
        return from_proto(model, None)
    raise ModelError(
        "this is not a model. Give a path, an onnx.ModelProto, or a fitted XGBoost, LightGBM or scikit-learn model."
    )


def _refuse_rounds(rounds: Rounds) -> None:
    if rounds not in (None, "all"):
        raise ModelError("--rounds is for XGBoost and LightGBM models. Leave it out.")


def _content_of(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the file: {error.strerror}. Check its path.") from None
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_LARGEST_UNPACKED + 1)
        except (OSError, EOFError, zlib.error):
            raise ModelError("its gzip data is cut short or damaged. Copy the model again.") from None
        if len(content) > _LARGEST_UNPACKED:
            raise ModelError("it unpacks to more than 1 GiB. If it really is a model, unpack it first.")
    if not content:
        raise ModelError("the file is empty. Export or copy the model again.")
    if content.startswith(b"version https://git-lfs"):
        raise ModelError("this is a Git LFS pointer and not the model. Run `git lfs pull`.")
    if re.match(rb"\x80[\x02-\x05]", content) and content.endswith(b"."):
        raise ModelError(
            "this is a pickle, and loading one can run any code. Load it yourself, then call the model's save_model, "
            "or pass it to sofiegen.generate."
        )
    return content
