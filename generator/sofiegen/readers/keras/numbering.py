"""Which call of a layer a reference means. Releases of Keras number the calls differently."""

from collections import defaultdict
from collections.abc import Callable

from sofiegen.errors import ModelError
from sofiegen.readers.keras.architecture import MODELS, Layer, Reference
from sofiegen.readers.keras.origin import Origin

_OWN_CALLS_COUNT = (3, 3)
"""Earlier releases of Keras 3 count a layer's calls in other models too, except for outputs."""
_ALL_ARE_ZERO = 2
"""Keras 3.2 writes 0 in place of every number, except for outputs."""

Numbering = Callable[[Reference], int]


def numberings(
    origin: Origin, layers: list[Layer], arguments: list[Reference], outputs: list[Reference]
) -> tuple[Numbering, Numbering]:
    """For arguments and for outputs: the position in the layer's `calls`.

    Keras 2 may count an inner model's construction as a call, by rules that vary. Keras 3 does so only for outputs.
    """
    if origin.major == 2:
        numbers = _by_layer([*arguments, *outputs])
        firsts = {member.name: min(numbers[member.name], default=0) for member in layers if member.kind in MODELS}
    else:
        firsts = {member.name: 1 for member in layers if member.kind == "Functional"}

    def shifted(reference: Reference) -> int:
        return reference.call - firsts.get(reference.layer, 0)

    if origin.major == 2:
        return shifted, shifted
    if origin.since(_OWN_CALLS_COUNT):
        return lambda reference: reference.call, shifted
    read, returned = _by_layer(arguments), _by_layer([each._replace(call=shifted(each)) for each in outputs])
    positions = {each.name: _positions(origin, each, read[each.name], returned[each.name]) for each in layers}
    return lambda reference: positions[reference.layer][reference.call], shifted


def _by_layer(references: list[Reference]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for reference in references:
        numbers[reference.layer].append(reference.call)
    return numbers


def _positions(origin: Origin, layer: Layer, read: list[int], returned: list[int]) -> dict[int, int]:
    """The numbers keep their order, and each call is read or returned, or both."""
    every = range(max(len(layer.calls), 1))  # An input has no calls.
    numbers, only_read = sorted(set(read)), [position for position in every if position not in returned]
    if origin.minor == _ALL_ARE_ZERO and len(every) > 1 and read:
        if len(read) == len(only_read) == 1:
            return {read[0]: only_read[0]}
    elif len(numbers) in (len(every), len(only_read)):
        return dict(zip(numbers, every if len(numbers) == len(every) else only_read, strict=True))
    elif set(only_read) <= set(numbers) and (origin.minor is None or numbers == list(range(len(numbers)))):
        return {number: number for number in numbers}
    raise ModelError(
        f"{layer} is called several times, and before Keras 3.3 a file does not say which result goes where. "
        "Build the model in a later release, load its weights, and save it again."
    )
