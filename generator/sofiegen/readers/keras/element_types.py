"""Keras's dtype policies. We compute in float32, and refuse where another type gives other numbers."""

from dataclasses import replace
from typing import Any

from sofiegen.errors import ModelError
from sofiegen.readers.keras.architecture import MODELS, flattened
from sofiegen.readers.keras.graph import FLOAT, Scope, Value
from sofiegen.readers.keras.layers.masks import mask_after_conversion

_MIXED = ("mixed_float16", "mixed_bfloat16")
_INTEGERS = ("int32", "int64")
_MAKE_FLOATS = ("Rescaling", "Normalization", "Average")
"""Like the layers that have weights, and unlike the rest, which give the type that they are given."""


def _policy(scope: Scope) -> Any:
    policy = scope.layer.config.get("dtype")
    return policy["config"].get("name", policy["class_name"]) if isinstance(policy, dict) else policy


def check_policy(scope: Scope, arguments: list[Value]) -> None:
    policy, name = scope.layer.config.get("dtype"), _policy(scope)
    is_quantised = isinstance(policy, dict) and "mode" in policy["config"]
    if name in _MIXED:
        scope.graph.notes[f"it was trained with {name}, and is computed in float32, so its last digits differ."] = None
    elif is_quantised or not (name in (None, "float32") or (name in _INTEGERS and _ignores_policy(scope, arguments))):
        raise ModelError(
            f"its dtype is {name!r}, and only float32 and mixed precision are supported. Save it in float32."
        )


def _ignores_policy(scope: Scope, arguments: list[Value]) -> bool:
    """An integer policy gives its type to a layer's weights and constants, and in Keras 3 to its float inputs."""
    layer, is_old = scope.layer, scope.origin.major == 2
    if layer.kind == "Embedding":  # Early releases save the type of the indices.
        return is_old and layer.weights["embeddings"].dtype.kind == "f"
    return not (layer.weights or layer.kind in _MAKE_FLOATS) and (is_old or not any(x.is_real for x in arguments))


def as_converted(scope: Scope, x: Any) -> Any:
    """An argument, with the mask that it has once the layer has given it its own type."""
    if not (isinstance(x, Value) and x.is_real) or scope.layer.is_operation or scope.layer.kind in MODELS:
        return x
    is_as_wanted = x.dtype == FLOAT and x.in_keras == ("half" if _policy(scope) in _MIXED else None)
    return x if is_as_wanted else replace(x, mask=mask_after_conversion(scope, x.mask))


def with_types_of_keras(scope: Scope, arguments: list[Value], result: Any) -> Any:
    """Marks the results that are float32 only here."""
    layer = scope.layer
    if layer.kind in (*MODELS, "ops.Cast", "tf.cast", "ops.ConvertToTensor"):
        return result
    if layer.is_operation:
        types = {x.in_keras for x in arguments if x.dtype == FLOAT}
        in_keras = types.pop() if len(types) == 1 else None
    elif arguments and not (any(x.is_real for x in arguments) or layer.kind in _MAKE_FLOATS or _has_weights(scope)):
        in_keras = "integer"
    else:
        in_keras = "half" if _policy(scope) in _MIXED else None
    marked = [
        replace(y, in_keras=in_keras) if isinstance(y, Value) and y.dtype == FLOAT else y for y in flattened(result)
    ]
    return marked if isinstance(result, list) else marked[0]


def _has_weights(scope: Scope) -> bool:
    return any(layer.weights for layer in scope.layer.walk())
