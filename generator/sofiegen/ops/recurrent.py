"""RNN, GRU and LSTM. Each is a cell, and `_recur` runs it along the sequence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from sofiegen.errors import ModelError
from sofiegen.ir.build import cast, full, matmul, positions
from sofiegen.ir.dtypes import INT64, is_float
from sofiegen.ir.expression import Function
from sofiegen.ir.lookups import gather
from sofiegen.ir.loops import loop
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Shape, Size, Symbolic, show
from sofiegen.ir.tensor import Tensor, apply, equal, where
from sofiegen.ir.views import broadcast_to, element, flip, move_axis, narrow, reshape, stack, transpose
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import one_of
from sofiegen.ops import activation
from sofiegen.ops.arithmetic import clamp

_Activation: TypeAlias = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], dict[str, float | None]]] = {
    "relu": (activation.relu, {}),
    "tanh": (activation.tanh, {}),
    "sigmoid": (activation.sigmoid, {}),
    "softsign": (activation.softsign, {}),
    "softplus": (activation.softplus, {}),
    "elu": (activation.elu, {"alpha": 1.0}),
    "leakyrelu": (activation.leaky_relu, {"alpha": 0.01}),
    "thresholdedrelu": (lambda x, alpha: where(x >= alpha, x, 0), {"alpha": 1.0}),
    "hardsigmoid": (activation.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "affine": (lambda x, alpha, beta: alpha * x + beta, {"alpha": None, "beta": None}),
    "scaledtanh": (lambda x, alpha, beta: alpha * activation.tanh(beta * x), {"alpha": None, "beta": None}),
}
"""With the parameters that each takes, and their defaults."""


@dataclass(frozen=True)
class _Direction:
    """What a cell needs of one direction. Gates lie side by side along the last axis of every weight."""

    number: int
    recurrence: Tensor
    state_bias: Tensor | None
    activations: list[_Activation]
    clip: float

    def gate(self, x: Tensor, number: int, count: int = 1) -> Tensor:
        hidden = self.recurrence.shape[0]
        return narrow(x, -1, number * hidden, count * hidden)

    def activate(self, number: int, x: Tensor) -> Tensor:
        return self.activations[number](clamp(x, -self.clip, self.clip) if self.clip else x)


_Cell: TypeAlias = Callable[..., list[Tensor]]
"""From a direction, one step's projected input and the states to the next states. The first is the output."""


@operator("RNN")
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    def cell(way: _Direction, projected: Tensor, h: Tensor) -> list[Tensor]:
        return [way.activate(0, matmul(h, way.recurrence) + projected)]

    return _recur(cell, 1, [b"Tanh"], x, weights, recurrence, bias, lengths, [initial_h], **attributes)


@operator("GRU")
def gru(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    linear_before_reset: int = 0,
    **attributes: Any,
) -> list[Tensor]:
    def cell(way: _Direction, projected: Tensor, h: Tensor) -> list[Tensor]:
        recurred = matmul(h, way.recurrence if linear_before_reset else way.gate(way.recurrence, 0, 2))
        if linear_before_reset and way.state_bias:
            recurred = recurred + way.state_bias
        update, reset = (way.activate(0, way.gate(recurred, k) + way.gate(projected, k)) for k in (0, 1))
        kept = reset * way.gate(recurred, 2) if linear_before_reset else matmul(reset * h, way.gate(way.recurrence, 2))
        return [(1.0 - update) * way.activate(1, kept + way.gate(projected, 2)) + update * h]

    operands = (x, weights, recurrence, bias, lengths, [initial_h])
    return _recur(cell, 3, [b"Sigmoid", b"Tanh"], *operands, adds_state_bias=bool(linear_before_reset), **attributes)


@operator("LSTM")
def lstm(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: int = 0,
    **attributes: Any,
) -> list[Tensor]:
    def cell(way: _Direction, projected: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        recurred = matmul(h, way.recurrence)
        into, out, forget, candidate = (way.gate(recurred, k) + way.gate(projected, k) for k in range(4))

        def opened(gate: Tensor, number: int, memory: Tensor) -> Tensor:
            if peepholes:
                _require_shape(peepholes, (recurrence.shape[0], 3 * h.shape[1]), "P")
                gate = gate + way.gate(element(peepholes, 0, way.number), number) * memory
            return way.activate(0, gate)

        into = opened(into, 0, c)
        forget = 1.0 - into if input_forget else opened(forget, 2, c)
        c = forget * c + into * way.activate(1, candidate)
        return [opened(out, 1, c) * way.activations[2](c), c]  # As in ONNX Runtime, `clip` spares the memory.

    operands = (x, weights, recurrence, bias, lengths, [initial_h, initial_c])
    return _recur(cell, 4, [b"Sigmoid", b"Tanh", b"Tanh"], *operands, **attributes)


def _recur(
    cell: _Cell,
    gates: int,
    usual_activations: list[bytes],
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    *,
    adds_state_bias: bool = False,  # Whether the cell does so itself.
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[bytes] = (),
    clip: float = 0.0,  # SOFIE, and the models written for it, spell "none" so.
    direction: bytes = b"forward",
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 0,  # In opset 6 this says whether the node has its first output.
) -> list[Tensor]:
    ways = one_of(direction, "direction", "forward", "reverse", "bidirectional")
    backwards = [False, True] if ways == "bidirectional" else [ways == "reverse"]
    if x.rank != 3 or recurrence.rank != 3 or layout not in (0, 1) or not clip >= 0:
        raise ModelError(
            f"X has shape {show(x.shape)}, R has {show(recurrence.shape)}, layout is {layout} and clip {clip}. "
            "It needs three axes in both, layout 0 or 1, and a positive clip or none."
        )
    count, length, batch = len(backwards), x.shape[layout], x.shape[1 - layout]
    hidden = recurrence.shape[2] if hidden_size is None else hidden_size
    width = gates * hidden
    _require_shape(weights, (count, width, x.shape[2]), "W")
    _require_shape(recurrence, (count, width, hidden), "R")
    _require_shape(bias, (count, 2 * width), "B")
    _require_shape(lengths, (batch,), "sequence_lens")
    for state in initial:
        _require_shape(state, (batch, count, hidden) if layout else (count, batch, hidden), "an initial state")
    each = len(usual_activations)
    names = activations or usual_activations * count
    if len(names) != each * count and list(names) != [b"Tanh"] * 2 * (gates == 1):  # RNN's default has two.
        raise ModelError(f"it names {len(names)} activations, and needs {each * count}. Export the model again.")
    parameters = {"alpha": iter(activation_alpha), "beta": iter(activation_beta)}
    functions = [_activation(name, parameters) for name in names]
    ends = lengths and reshape(_checked_lengths(lengths, length), (batch, 1))

    results = []
    for number, is_backwards in enumerate(backwards):
        input_bias, state_bias = (bias and narrow(element(bias, 0, number), 0, k * width, width) for k in (0, 1))
        matrix = transpose(element(recurrence, 0, number), [1, 0])
        way = _Direction(number, matrix, state_bias, functions[number * each :], clip)
        projected = matmul(x, transpose(element(weights, 0, number), [1, 0]))
        if input_bias and state_bias:
            projected = projected + (input_bias if adds_state_bias else input_bias + state_bias)
        first = [
            broadcast_to(element(state, layout, number) if state else full((), 0, x.dtype), (batch, hidden))
            for state in initial
        ]
        outputs, *last = _scan(partial(cell, way), projected, layout, first, ends, is_backwards)
        if any(initial) and (ends or not isinstance(length, int) or length == 0):
            # As in ONNX Runtime, an empty sequence ends in zeros, not in its initial state.
            last = [where((ends or full((), length, INT64)) > 0, state, 0) for state in last]
        results.append([move_axis(outputs, 0, layout), *last])
    sequences, *states = zip(*results, strict=True)
    return [stack(sequences, 1 + layout), *(stack(state, layout) for state in states)]


def _scan(
    cell: _Cell, projected: Tensor, axis: int, initial: list[Tensor], ends: Tensor | None, backwards: bool
) -> list[Tensor]:
    """Every output, then the last states. Beyond its end, an event's states rest and its outputs are 0."""
    length = projected.shape[axis]

    def one_step(step: Symbolic, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        time = length - 1 - step if backwards else step
        following = cell(element(projected, axis, time), *states)
        if ends is None:
            return following, following[:1]
        held = [where(ends > time, new, old) for new, old in zip(following, states, strict=True)]
        return held, [where(ends > time, held[0], 0)]

    last, (outputs,) = loop(length, initial, one_step)
    return [flip(outputs, 0) if backwards else outputs, *last]


def _require_shape(x: Tensor | None, shape: Shape, role: str) -> None:
    if x:
        problem = f"{role} has shape {show(x.shape)} in place of {show(shape)}"
        require_equal(x.rank, len(shape), problem)
        for actual, wanted in zip(x.shape, shape, strict=True):
            require_equal(actual, wanted, problem)


def _checked_lengths(lengths: Tensor, longest: Size) -> Tensor:
    """Looking them up makes the call throw for one that is negative, too long or not whole."""
    if is_float(lengths.dtype):
        lengths = where(equal(apply(Function.FLOOR, lengths), lengths), lengths, -1)
    lengths = cast(lengths, INT64)
    return gather(positions(longest + 1), lengths.shape, [where(lengths < 0, lengths - (longest + 1), lengths)])


def _activation(name: bytes, parameters: dict[str, Iterator[float]]) -> _Activation:
    """Only an activation that takes a parameter uses up a value."""
    function, defaults = _ACTIVATIONS[one_of(name.lower(), "an activation", *_ACTIVATIONS)]
    values = {key: next(parameters[key], default) for key, default in defaults.items()}
    if None in values.values():
        raise ModelError(f"its activation {name.decode()} has no default for alpha and beta. Give both.")
    return partial(function, **values)
