"""Seeded random graphs that add windows, slices, lookups, reductions, recurrences and other types."""

import numpy as np
from onnx import TensorProto

from support.random_graph import N, P, RandomGraph, is_fixed, random_graph


def _with(shape, axis, *extents):
    return [*shape[:axis], *extents, *shape[axis + 1 :]]


class _StructuredGraph(RandomGraph):
    LEADING = ([N, 4], [N, P], [N, 3, 6], [1, 8, 5], [N, 9, P], [2, 5], [P, N])

    def steps(self):
        windows = [self.convolution] * 3 + [self.transposed_convolution, self.pool, self.recurrence]
        moves = [self.slice, self.slice, self.gather, self.pad, self.tile, self.split_and_merge, self.scatter]
        others = [self.reduction, self.reduction, self.mask, self.layer_norm, self.through_integers, self.edge_layer]
        layouts = [self.transpose, self.reshape, self.concat] * 2
        return [*windows, *moves, *others, *layouts, self.dense, self.unary, self.binary, self.binary, self.product]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def fixed_axis(self, shape):
        axes = [axis for axis, size in enumerate(shape) if is_fixed(size)]
        return self.pick(axes) if axes else None

    def window(self, size, *, may_pad=True):
        """Its attributes and its number of outputs. A dynamic axis keeps its size."""
        if not is_fixed(size):
            taps = self.pick([1, 3]) if may_pad else 1
            return (taps, 1, 1, taps // 2, taps // 2), size
        taps, stride, dilation = self.number(1, 3), self.pick([1, 1, 2]), self.pick([1, 1, 2])
        before, after = (self.number(0, taps - 1) * may_pad for _ in range(2))
        outputs = (size + before + after - (taps - 1) * dilation - 1) // stride + 1
        return ((taps, stride, dilation, before, after), outputs) if outputs > 0 else ((1, 1, 1, 0, 0), size)

    def windows(self, shape, **options):
        settings, outputs = zip(*(self.window(size, **options) for size in shape[2:]), strict=True)
        taps, strides, dilations, before, after = zip(*settings, strict=True)
        return {"kernel_shape": taps, "strides": strides, "dilations": dilations, "pads": before + after}, outputs

    def filter(self, *shape):
        return self.b.constant((self.random.normal(size=shape) / np.prod(shape[1:]) ** 0.5).astype("f"))

    def convolution(self, x, shape):
        if len(shape) < 3 or not is_fixed(shape[1]):
            return None
        attributes, outputs = self.windows(shape)
        group = self.pick([1, 1, 1, shape[1]])
        channels = group * self.pick([1, 2]) if group > 1 else self.pick([1, 3, 8, 17])
        weights = self.filter(channels, shape[1] // group, *attributes["kernel_shape"])
        y = self.b.Conv(x, weights, *[self.b.weight(channels)] * self.number(0, 1), group=group, **attributes)
        shape = [shape[0], channels, *outputs]
        y, _ = self.batch_norm(y, shape) if self.random.random() < 0.4 else (y, shape)
        return self.pick([self.b.Relu, self.b.Identity])(y), shape

    def transposed_convolution(self, x, shape):
        if len(shape) < 3 or not all(map(is_fixed, shape[1:])):
            return None
        taps, strides = ([self.number(1, 3) for _ in shape[2:]] for _ in range(2))
        channels = self.pick([1, 4, 9])
        y = self.b.ConvTranspose(x, self.filter(shape[1], channels, *taps), self.b.weight(channels), strides=strides)
        outputs = [(size - 1) * stride + k for size, stride, k in zip(shape[2:], strides, taps, strict=True)]
        return self.b.Tanh(y), [shape[0], channels, *outputs]

    def pool(self, x, shape):
        if len(shape) < 3:
            return None
        attributes, outputs = self.windows(shape, may_pad=False)
        return self.pick([self.b.MaxPool, self.b.AveragePool])(x, **attributes), [*shape[:2], *outputs]

    def recurrence(self, x, shape):
        if len(shape) != 3 or not is_fixed(shape[2]):
            return None
        op, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        hidden, direction = self.pick([1, 5, 8]), self.pick(["forward", "reverse", "bidirectional"])
        sides = 1 + (direction == "bidirectional")
        weights = [self.b.weight(sides, gates * hidden, width) for width in (shape[2], hidden)]
        y = getattr(self.b, op)(self.b.Tanh(x), *weights, hidden_size=hidden, direction=direction)
        return y, [shape[0], sides, shape[1], hidden]

    def slice(self, x, shape):
        if not shape:
            return None
        axis = self.number(0, len(shape) - 1)
        if not is_fixed(shape[axis]):
            first, last, step, size = self.pick([(-1, -(2**62), -1, shape[axis]), (-1, 2**62, 1, 1), (0, 1, 1, 1)])
        else:
            first, step = self.number(0, shape[axis] - 1), self.pick([1, 1, 2, -1, -2])
            last = self.number(first + 1, shape[axis]) if step > 0 else -(2**62)
            size = len(range(shape[axis])[first:last:step])
        return self.b.Slice(x, [first], [last], [axis], [step]), _with(shape, axis, size)

    def gather(self, x, shape):
        if (axis := self.fixed_axis(shape)) is None:
            return None
        indices = self.random.integers(-shape[axis], shape[axis], self.pick([(), (3,), (9,), (2, 2)]))
        return self.b.Gather(x, np.asarray(indices), axis=axis), _with(shape, axis, *np.shape(indices))

    def scatter(self, x, shape):
        """At places that are computed from the data, and all collide."""
        if not shape:
            return None
        axis = self.number(0, len(shape) - 1)
        places = self.b.Cast(self.b.Mul(self.b.Abs(x), 0.0), to=TensorProto.INT64)
        return self.b.ScatterElements(x, places, self.b.Mul(x, 0.25), axis=axis, reduction="add"), shape

    def pad(self, x, shape):
        if (axis := self.fixed_axis(shape)) is None:
            return None
        mode = self.pick(["constant", "edge", "reflect", "wrap"])
        amounts = [self.number(0, min(shape[axis] - 1, 3)) for _ in range(2)]
        return self.b.Pad(x, amounts, 0.5, [axis], mode=mode), _with(shape, axis, shape[axis] + sum(amounts))

    def tile(self, x, shape):
        if (axis := self.fixed_axis(shape)) is None:
            return None
        return self.b.Tile(x, _with([1] * len(shape), axis, 3)), _with(shape, axis, 3 * shape[axis])

    def split_and_merge(self, x, shape):
        """Two neighbouring axes become one, and then two again the other way round, by shape arithmetic."""
        if len(shape) < 2:
            return None
        axis = self.number(0, len(shape) - 2)
        order = _with(_with(list(range(len(shape))), axis, axis + 1), axis + 1, axis)
        sizes = self.b.Concat([*[0] * axis, -1], self.b.Shape(x, start=axis + 2), axis=0)
        merged = self.b.Reshape(x, sizes)
        y = self.b.Reshape(self.b.Neg(merged), self.b.Gather(self.b.Shape(x), order))
        return y, [shape[place] for place in order]

    def reduction(self, x, shape):
        if not shape:
            return None
        axes = sorted({self.number(0, len(shape) - 1) for _ in range(2)})
        keep = self.number(0, 1)
        op = getattr(self.b, "Reduce" + self.pick(["Mean", "Mean", "Max", "Min", "L2", "LogSumExp"]))
        kept = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes]
        return self.b.Tanh(op(x, axes, keepdims=keep)), kept

    def mask(self, x, shape):
        flags = self.random.random([size if is_fixed(size) else 1 for size in shape]) < 0.5
        chosen = self.b.Or(self.b.Less(x, -1e3), flags)
        return self.b.Where(chosen, self.b.Where(self.b.Greater(x, 0.0), x, self.b.Mul(x, 0.5)), 0.25), shape

    def layer_norm(self, x, shape):
        if not shape or not is_fixed(shape[-1]):
            return None
        return self.b.LayerNormalization(x, self.b.weight(shape[-1]), self.b.weight(shape[-1]), epsilon=0.1), shape

    def through_integers(self, x, shape):
        if not shape:
            return None
        ones = self.b.Cast(self.b.Less(x, 1e9), to=TensorProto.INT32)
        counts = self.b.Cast(self.b.CumSum(ones, np.array(self.number(0, len(shape) - 1))), to=TensorProto.DOUBLE)
        total = self.b.Add(self.b.Cast(x, to=TensorProto.DOUBLE), self.b.Reciprocal(counts))
        return self.b.Cast(total, to=TensorProto.FLOAT), shape

    def edge_layer(self, x, shape):
        """EdgeConv's first layer, over fixed neighbours."""
        if len(shape) != 3 or not all(map(is_fixed, shape[1:])):
            return None
        nodes = self.b.Relu(self.b.dense(x, shape[2], 9))
        neighbours = self.b.Gather(nodes, self.random.integers(shape[1], size=(shape[1], 3)), axis=1)
        own = self.b.Tile(self.b.Unsqueeze(nodes, [2]), [1, 1, 3, 1])
        pieces = [own, self.b.Sub(neighbours, own), self.b.Tanh(neighbours)][: self.number(2, 3)]
        return self.b.dense(self.b.Concat(*pieces, axis=-1), 9 * len(pieces), 5), [*shape[:2], 3, 5]


def random_structured_graph(seed, steps=30):
    return random_graph(seed, steps, _StructuredGraph)
