"""Layers that merge several tensors."""

from dataclasses import replace
from functools import partial, reduce
from string import ascii_lowercase

from sofiegen.errors import ModelError
from sofiegen.readers.keras.graph import BOOL, FLOAT, INT32, INT64, Doubt, Scope, Value, axes_of
from sofiegen.readers.keras.layers.masks import LISTS_KEEP_MASKS, mask_after_list, merged_mask
from sofiegen.readers.keras.layers.normalization import KERAS_EPSILON, unit_length
from sofiegen.readers.keras.layers.registry import layer

_OPERATORS = {"Add": "Add", "Subtract": "Sub", "Multiply": "Mul", "Average": "Add", "Maximum": "Max", "Minimum": "Min"}


@layer(*_OPERATORS, casts=False)
def element_wise(scope: Scope, inputs: list[Value]) -> Value:
    inputs = _in_one_type(scope, inputs)
    kind, rank = scope.layer.kind, max(x.rank for x in inputs)
    is_masked = any(x.mask for x in inputs)
    if is_masked and kind in ("Multiply", "Maximum", "Minimum") and scope.origin.since(LISTS_KEEP_MASKS) is not False:
        raise ModelError(
            "an input has a mask, and what that does to the values differs between releases of Keras 3. "
            "Use keras.ops.multiply, maximum or minimum."
        )
    aligned = [scope.expand_dims(x, *range(1, 1 + rank - x.rank)) for x in inputs]
    y = reduce(partial(scope.op, _OPERATORS[kind]), aligned)
    if kind == "Average":
        return replace(scope.op("Div", y, len(inputs)), mask=merged_mask(scope, inputs))
    return replace(y, mask=merged_mask(scope, inputs) if len(inputs) > 1 else inputs[0].mask)


def _in_one_type(scope: Scope, inputs: list[Value]) -> list[Value]:
    """Integers stay as they are: they wrap round, and have more digits than float32."""
    kind, types = scope.layer.kind, {x.dtype for x in inputs}
    is_logic = types == {BOOL} and kind in ("Multiply", "Maximum", "Minimum")
    if any(x.is_real for x in inputs) or is_logic or (kind in ("Average", "Dot") and types <= {INT32, INT64}):
        return [scope.cast(x, FLOAT) for x in inputs]
    if len(types) > 1 or types & {BOOL, FLOAT} or kind in ("Average", "Dot"):
        raise ModelError("it is not supported for the types of its inputs. Cast them to float32.")
    return inputs


@layer("Concatenate", casts=False)
def concatenate(scope: Scope, inputs: list[Value] | Value, *, axis: int = -1) -> Value:
    inputs = inputs if isinstance(inputs, list) else [inputs]
    y = joined(scope, inputs, axis)
    if axes_of(axis, y.rank) == [y.rank - 1] and all(x.mask.rank < y.rank for x in inputs if isinstance(x.mask, Value)):
        return replace(y, mask=merged_mask(scope, inputs))
    masks = [x.mask for x in inputs]
    if all(isinstance(mask, Value) and mask.rank == y.rank - 1 for mask in masks):
        steps = joined(scope, [mask for each in masks if (mask := scope.mask(each))], axis % y.rank)
        return replace(y, mask=mask_after_list(scope, steps))
    return replace(y, mask=Doubt(f"only some steps of {scope.layer} have one") if any(masks) else None)


def joined(scope: Scope, inputs: list[Value], axis: int) -> Value:
    dtype = inputs[0].dtype if len({x.dtype for x in inputs}) == 1 else FLOAT
    return scope.op("Concat", *(scope.cast(x, dtype) for x in inputs), axis=axis)


@layer("Dot", casts=False)
def dot(scope: Scope, inputs: list[Value], *, axes: int | list[int], normalize: bool = False) -> Value:
    inputs = _in_one_type(scope, inputs)
    operands, terms, letters = [], [], iter(ascii_lowercase[2:])
    for x, axis in zip(inputs, [axes] * 2 if isinstance(axes, int) else axes, strict=True):
        (summed,) = axes_of(axis, x.rank)
        least_square = 1e-12 if scope.origin.major == 2 else KERAS_EPSILON**2
        operands.append(unit_length(scope, x, [summed], least_square) if normalize else x)
        terms.append("a" + "".join("b" if each == summed else next(letters) for each in range(1, x.rank)))
    result = "a" + "".join(term[1:] for term in terms).replace("b", "")
    y = scope.op("Einsum", *operands, equation=f"{','.join(terms)}->{result}", rank=len(result))
    return scope.expand_dims(y, 1) if y.rank == 1 else y
