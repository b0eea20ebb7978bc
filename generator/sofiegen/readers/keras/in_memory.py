"""Saves a Keras model as the file that it would be, unless that file would be another model."""

import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.readers.keras.containers import Saved, unpack


def saved(model: Any) -> Saved:
    keras = sys.modules["keras"]
    if not isinstance(model, keras.Model):
        raise ModelError("this is not a model. Give a keras.Model, such as `keras.Sequential([inputs, layer])`.")
    if type(model).__module__.partition(".")[0] != "keras":
        raise ModelError(
            "it is a subclassed model, whose `call` we cannot read. Build it with `keras.Model(inputs, outputs)` "
            'from built-in layers, or compile the file of `model.export("model.onnx", format="onnx")`.'
        )
    if not model.built:
        raise ModelError("it is not built, so it has no weights. Start it with a keras.Input, or call it on some data.")
    for layer in model._flatten_layers():
        if isinstance(layer, keras.Sequential) and len(set(map(id, layer.layers))) < len(layer.layers):
            raise ModelError(
                f"{layer.name!r} lists a layer twice, which Keras would save once. Build it with the functional API."
            )
        if getattr(layer, "output_padding", None) is not None and "output_padding" not in layer.get_config():
            raise ModelError(f"this Keras would not save the output_padding of {layer.name!r}. Use 3.15 or later.")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "model.keras")
        try:
            model.save(path)
        except (NotImplementedError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:300].rstrip(".")
            raise ModelError(f"Keras cannot save it: {cause}. Use built-in layers, or export it to ONNX.") from None
        file = unpack(path.read_bytes())
    return replace(file, origin=replace(file.origin, backend=keras.backend.backend()))
