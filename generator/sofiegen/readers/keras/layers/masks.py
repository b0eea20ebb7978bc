"""The masks of results, where releases of Keras differ. A model was trained with the rules of its own release."""

from functools import partial, reduce

from sofiegen.readers.keras.graph import BOOL, Doubt, Mask, Scope, Value

LISTS_KEEP_MASKS = (3, 4)
"""Earlier releases of Keras 3 lose the masks of a list of inputs."""


def _doubt(scope: Scope) -> Doubt:
    return Doubt(f"releases of Keras differ on the mask after {scope.layer}")


def mask_after_steps(scope: Scope, mask: Mask) -> Mask:
    """Recurrent layers and TimeDistributed pass it on, except in Keras 3.16. What later releases do is not known."""
    if mask is None or scope.origin.since((3, 16)) is False:
        return mask
    return None if scope.origin.minor == 16 else _doubt(scope)


def mask_from_keras_3(scope: Scope, mask: Mask) -> Mask:
    return mask if scope.origin.major == 3 else None


def mask_after_list(scope: Scope, mask: Mask) -> Mask:
    """For a layer that takes a list of inputs."""
    is_kept = scope.origin.major == 2 or scope.origin.since(LISTS_KEEP_MASKS)
    return mask and (_doubt(scope) if is_kept is None else mask if is_kept else None)


def mask_after_conversion(scope: Scope, mask: Mask) -> Mask:
    """A layer converts floats to the type that it computes in. From Keras 3.5 to 3.13, that loses their mask."""
    is_lost = scope.origin.major == 3 and scope.origin.since((3, 5)) is not False and not scope.origin.since((3, 14))
    return mask and (mask if not is_lost else _doubt(scope) if scope.origin.minor is None else None)


def merged_mask(scope: Scope, inputs: list[Value]) -> Mask:
    """Keras 2 keeps a step that all inputs keep, and Keras 3 one that any keeps. No mask keeps every step."""
    masks = list(dict.fromkeys(x.mask for x in inputs))
    if masks == [None] or (scope.origin.major == 3 and None in masks):
        return None
    known = [scope.cast(mask, BOOL) for mask in masks if isinstance(mask, Value)]
    if any(isinstance(mask, Doubt) for mask in masks) or len({mask.rank for mask in known}) > 1:
        return _doubt(scope)
    return mask_after_list(scope, reduce(partial(scope.op, "And" if scope.origin.major == 2 else "Or"), known))


def mask_after_argument(scope: Scope, argument: Mask, own: Mask) -> Mask:
    """Up to Keras 3.10, a mask that was given as an argument ends at the layer, and the input's own goes on."""
    goes_on = scope.origin.major == 2 or scope.origin.since((3, 11))
    return _doubt(scope) if goes_on is None else argument if goes_on else own
