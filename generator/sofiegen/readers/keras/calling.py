"""Calls a layer's function with its arguments and its config, so that a key which no code takes is refused."""

import inspect
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sofiegen.errors import ModelError, located
from sofiegen.readers.keras.architecture import MODELS, Layer, flattened, map_leaves, refusing_malformed
from sofiegen.readers.keras.element_types import as_converted, check_policy, with_types_of_keras
from sofiegen.readers.keras.graph import FLOAT, Graph, Scope, Value
from sofiegen.readers.keras.layers.masks import mask_after_argument
from sofiegen.readers.keras.layers.registry import LAYERS

_HARMLESS_ENDINGS = ("_initializer", "_regularizer", "_constraint")
_HARMLESS = {
    *("name", "mask", "trainable", "dtype", "autocast", "batch_input_shape", "input_dtype"),
    *("seed", "dropout", "recurrent_dropout", "implementation", "unit_forget_bias"),
}
"""They matter only in training, or are dealt with elsewhere."""
_ONLY_IF_OFF = {
    "training": "Call the layer without training=True.",
    "stateful": "A call keeps no state. Pass it with initial_state, and take it back with return_state.",
    "time_major": "Put the batch first.",
    "renorm": "Copy gamma, beta and the moving statistics into a layer without it.",
    "quantization_config": "Save the model before quantising it.",
    "lora_rank": "Copy the merged weights into a layer without it.",
    **dict.fromkeys(("use_gate", "sliding_window", "rms_scaling", "lora_alpha", "constants"), "Do without it."),
}
_FIRST_ARGUMENTS = ("inputs", "sequences", "query")
_signature = cache(inspect.signature)


def call(graph: Graph, layer: Layer, positional: list[Any], named: dict[str, Any]) -> Any:
    """A Value, or a list or dict of them."""
    scope = Scope(graph, layer)
    # A layer's path already says which models it lies in.
    with nullcontext() if layer.kind in MODELS else located(str(layer)), refusing_malformed():
        named = {key: value for key, value in named.items() if value is not None}
        positional = positional or [named.pop(key) for key in _FIRST_ARGUMENTS if key in named]
        positional = map_leaves(partial(as_converted, scope), positional)
        masks = [each for each in flattened(named.get("mask")) if each is not None]
        if not masks:
            return _apply(scope, positional, named | {"mask": None})
        if not all(isinstance(each, Value) for each in masks):
            raise ModelError("its mask is a constant. Make it an input of the model.")
        result = _apply(scope, [_with_masks(positional[0], named["mask"]), *positional[1:]], named)
        own = flattened(positional[0])[0].mask
        # A mask travels on through a model's layers. Where it only repeats the input's own, either will do.
        if layer.kind in MODELS and not (own and flattened(named["mask"])[0] in graph.recorded_masks):
            return result
        following = mask_after_argument(scope, masks[0], own)
        return map_leaves(lambda y: replace(y, mask=following) if y.mask == masks[0] else y, result)


def _apply(scope: Scope, positional: list[Any], named: dict[str, Any]) -> Any:
    definition = LAYERS[scope.layer.kind]
    signature = _signature(definition.function)
    arguments = [x for x in flattened(positional) if isinstance(x, Value)]
    if not scope.layer.is_operation:
        check_policy(scope, arguments)
    if definition.casts:
        positional = [map_leaves(lambda x: _as_float(scope, x), positional[0]), *positional[1:]]
    settings = _settings(scope.layer.config | named, signature)
    try:
        signature.bind(scope, *positional, **settings)
    except TypeError as error:
        raise ModelError(f"this form of the layer is not supported ({error}). Export the model to ONNX.") from None
    result = with_types_of_keras(scope, arguments, definition.function(scope, *positional, **settings))
    return replace(result, mask=positional[0].mask) if definition.keeps_mask else result


def _as_float(scope: Scope, x: Value) -> Value:
    return scope.cast(x, FLOAT) if x.is_real else replace(scope.cast(x, FLOAT), in_keras="integer")


def _with_masks(inputs: Any, masks: Any) -> Any:
    pending = iter(flattened(masks))
    return map_leaves(lambda x: replace(x, mask=next(pending, None)), inputs)


def _settings(given: dict[str, Any], signature: inspect.Signature) -> dict[str, Any]:
    settings = {}
    for key, value in given.items():
        if key in _ONLY_IF_OFF:
            if value:
                raise ModelError(f"it has {key} set, which is not supported. {_ONLY_IF_OFF[key]}")
        elif key in signature.parameters or not (key in _HARMLESS or key.endswith(_HARMLESS_ENDINGS)):
            settings[key] = value
    return settings
