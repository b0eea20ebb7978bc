"""Model files and fitted models, one format a reader. The format is told from the content."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from sofiegen.errors import ModelError, located
from sofiegen.options import PathLike, Rounds, Shapes
from sofiegen.readers import initializers, keras, lightgbm, onnx_ml, pytorch, scikit_learn, tmva, xgboost
from sofiegen.readers.content import content_of
from sofiegen.readers.initializers import format_1
from sofiegen.readers.network import Network
from sofiegen.readers.onnx_file import from_proto, read_onnx
from sofiegen.readers.operators_file import read_operators
from sofiegen.readers.other_formats import refuse_other_format

Source: TypeAlias = Any
"""A path, an onnx.ModelProto, or a fitted XGBoost, LightGBM or scikit-learn model."""

_KNOWN_SUFFIXES = re.compile(
    r"(?<=.)(\.(onnx|json|ubj|bin|model|txt|h5|keras|pt2?)|(\.weights?)?\.xml)(\.gz)?$", re.IGNORECASE
)


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def default_name(source: Source) -> str:
    return _KNOWN_SUFFIXES.sub("", Path(source).name) if _is_path(source) else "model"


def describe(source: Source) -> str:
    """The source, as a message names it."""
    return str(os.fspath(source)) if _is_path(source) else f"the {type(source).__name__}"


def read(
    source: Source,
    rounds: Rounds = None,
    shapes: Shapes | None = None,
    weights_path: PathLike | None = None,
    *,
    follow_links: bool = False,
) -> Network:
    """`weights_path` is that of --initializers."""
    # ONNX builds its table of operators on first use, and leaves out those for which memory is short.
    onnx.defs.has("Identity")
    weights = None
    if weights_path is not None:
        with located(os.fspath(weights_path)):
            weights = content_of(Path(weights_path))
    if not _is_path(source):
        network = _read_object(source, rounds)
    else:
        content = content_of(Path(source))
        try:
            if keras.recognises(content):
                _refuse_rounds(rounds)
                for_keras, weights = (None, weights) if format_1.recognises(weights or b"") else (weights, None)
                network = replace(keras.read(content, for_keras), files=[Path(source)])
            else:
                network = _read_file(content, Path(source), rounds, shapes or {}, follow_links)
        except ModelError:
            refuse_other_format(content)
            raise
    if weights_path is None:
        return network
    if weights is not None:
        with located(os.fspath(weights_path)):
            network = (format_1 if format_1.recognises(weights) else initializers).replaced(network, weights)
    return replace(network, files=[*network.files, Path(weights_path)])


def with_operators(network: Network, path: PathLike) -> Network:
    with located(os.fspath(path)):
        operators = read_operators(content_of(Path(path)))
        for name in sorted(onnx_ml.BUILT_IN & operators.keys()):
            raise ModelError(f"{name} is read as a part of the model's format, and cannot be mapped. Leave it out.")
    return replace(network, operators=operators, files=[*network.files, Path(path)])


def _read_file(content: bytes, path: Path, rounds: Rounds, shapes: Shapes, follow_links: bool) -> Network:
    if xgboost.recognises(content):
        return replace(xgboost.read(content, rounds), files=[path])
    if lightgbm.recognises(content):
        return replace(lightgbm.read(content, rounds), files=[path])
    _refuse_rounds(rounds)
    if tmva.recognises(content):
        return replace(tmva.read(content), files=[path])
    if pytorch.recognises(content):
        return replace(pytorch.read(content, shapes), files=[path])
    return read_onnx(content, path, follow_links=follow_links)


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
