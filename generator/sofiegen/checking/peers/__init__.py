"""Other tools that run a model, for `verify` to compare with and `bench` to race. Each is imported on use."""

from pathlib import Path

from sofiegen.checking.peers.boosters import LightGbm, Tl2cgen, XGBoost
from sofiegen.checking.peers.keras import Keras
from sofiegen.checking.peers.onnx_runtime import OnnxRuntime, OnnxRuntimeOnOurReading
from sofiegen.checking.peers.peer import Peer
from sofiegen.checking.peers.pytorch import PyTorch
from sofiegen.checking.peers.tmva import TmvaReader
from sofiegen.readers import keras, lightgbm, pytorch, tmva, xgboost
from sofiegen.readers.content import content_of

_TOOLS = (
    (keras.recognises, (Keras, OnnxRuntimeOnOurReading)),
    (xgboost.recognises, (XGBoost, Tl2cgen)),
    (lightgbm.recognises, (LightGbm, Tl2cgen)),
    (tmva.recognises, (TmvaReader,)),
    (pytorch.recognises, (PyTorch, OnnxRuntimeOnOurReading)),
)


def tools_for(path: Path) -> tuple[bytes, tuple[type[Peer], ...]]:
    """The file's content, and the tools that may run it. The first is the format's own."""
    content = content_of(path)
    return content, next((tools for recognises, tools in _TOOLS if recognises(content)), (OnnxRuntime,))
