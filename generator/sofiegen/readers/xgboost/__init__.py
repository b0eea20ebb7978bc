"""XGBoost's three file formats, and its fitted models. Each becomes the document that its JSON format holds."""

import json
import math
import re
from typing import Any

import numpy as np

from sofiegen.errors import ModelError
from sofiegen.options import Rounds
from sofiegen.readers.boosting import is_a, not_fitted
from sofiegen.readers.network import Network
from sofiegen.readers.xgboost import legacy, ubjson
from sofiegen.readers.xgboost.model import to_network

_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_JSON = re.compile(_TEXT + rb'\{\s*"')
_LEARNER = re.compile(rb'"learner"\s*:')
_UBJSON = re.compile(rb"\{(?:[iU].|I..|l.{4}|L.{8})(?:learner|version|Config|Model)", re.DOTALL)
# As dump_model writes it, or the strings of get_dump, joined or in a JSON list.
_TEXT_DUMP = re.compile(_TEXT + rb'(?:\[\s*")?(?:booster\[\d+\]:|0:\[|0:leaf=|bias:)')
_JSON_DUMP = re.compile(_TEXT + rb'[\[\s"]*\{\s*\\?"(?:nodeid|children|leaf|bias)\\?"')
_OTHER_STATE = (b"CONFIG-offset:", b"bs64")


def recognises(content: bytes) -> bool:
    return bool(
        _UBJSON.match(content)
        or legacy.recognises(content)
        or _is_dump(content)
        or content.startswith(_OTHER_STATE)
        or (_JSON.match(content) and _LEARNER.search(content))
    )


def read(content: bytes, rounds: Rounds) -> Network:
    return _read(content, rounds, missing=None)


def from_fitted(model: Any, rounds: Rounds) -> Network:
    missing = math.nan
    if is_a(model, "XGBModel"):
        if not model.__sklearn_is_fitted__():
            raise not_fitted()
        missing = math.nan if model.missing is None else float(model.missing)
        model = model.get_booster()
    if not is_a(model, "Booster"):
        raise ModelError("this is not a model. Give a Booster, or an estimator such as XGBClassifier.")
    try:
        content = bytes(model.save_raw("ubj"))
    except ValueError:  # XGBoostError: a Booster that has seen no data cannot be saved.
        raise not_fitted() from None
    return _read(content, rounds, missing)


def _read(content: bytes, rounds: Rounds, missing: float | None) -> Network:
    # Weights may be infinite or NaN, and XGBoost computes with them as they are.
    with np.errstate(all="ignore"):
        return to_network(_document(content), rounds, missing)


def _is_dump(content: bytes) -> bool:
    return bool(_TEXT_DUMP.match(content) or _JSON_DUMP.match(content))


def _document(content: bytes) -> Any:
    if _UBJSON.match(content):
        return ubjson.decode(content)
    if legacy.recognises(content):
        return legacy.decode(content)
    if _is_dump(content):
        raise ModelError(
            "this is an XGBoost dump, which lacks the base score and the objective. "
            'Save the model with save_model("model.json").'
        )
    if content.startswith(_OTHER_STATE):
        raise ModelError(
            "this is an old XGBoost's serialised state and not a model file. "
            'Load it with the version that wrote it, then call save_model("model.json").'
        )
    try:
        return json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"its JSON is cut short or damaged ({error}). Copy or save the model again.") from None
