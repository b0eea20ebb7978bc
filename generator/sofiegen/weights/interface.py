"""What a caller must agree on with the training: which number goes where, and what each result stands for."""

import hashlib
import json
import re
from collections.abc import Sequence

from sofiegen.readers.network import Network

# The names that Keras and PyTorch make up, and count up from one model to the next. A number in any other name, such as
# pt_1, is the user's. These patterns are part of the file's format, and must never change.
_MADE_UP_STEMS = r"""
    input(_layer)? | keras_tensor | output | sequential | functional | model | dense | linear | activation | softmax
    | log_softmax | sigmoid | tanh | (leaky_)?re_?lu | lstm | gru | simple_rnn | bidirectional | time_distributed
    | \w*conv\dd(_transpose)? | \w+_pooling\dd | \w+_normalization | dropout | reshape | view | flatten | squeeze
    | getitem | cat | concatenate | add | sub(tract)? | mul(tiply)? | div | exp | sum | mean | matmul | addmm
    | Identity | onnx::[A-Za-z]+ | tf\.[a-z_.]*[a-z]
"""
_MADE_UP = [
    re.compile(rf"(?P<stem>{_MADE_UP_STEMS}) (_(?P<number>\d{{1,9}}))? (_input)? (:0)?", re.VERBOSE | re.ASCII),
    re.compile(r"(?P<stem>\w+\.|) (?P<number>\d{1,9})", re.VERBOSE | re.ASCII),
]


def interface_digest(network: Network) -> str:
    categories = [each for each in network.training.categories if each] if network.training else []
    described = [
        _in_order([value.name for value in network.inputs]),
        _in_order(network.outputs),
        network.feature_names,
        network.labels,
        categories,
    ]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def _in_order(names: Sequence[str]) -> list[object]:
    """One alone can be mistaken for no other. Of made-up numbers, only the order counts."""
    if len(names) == 1:
        return []
    parts = list(map(_stem_and_number, names))
    ranked = sorted(parts)
    return [[stem, ranked.index((stem, number))] for stem, number in parts]


def _stem_and_number(name: str) -> tuple[str, int]:
    for pattern in _MADE_UP:
        if found := pattern.fullmatch(name):
            return found["stem"].removesuffix("."), int(found["number"] or -1)
    return name, -1


def input_sizes(network: Network) -> list[list[int]]:
    """The fixed sizes above 1. Other ones may suit the same weights, but the same ones in another order do not."""
    shapes = (value.type.tensor_type.shape.dim for value in network.inputs)
    return [[axis.dim_value for axis in shape if axis.dim_value > 1] for shape in shapes]
