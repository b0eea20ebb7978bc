"""Seeded random graphs, biased towards what the passes treat specially."""

import math

import numpy as np

from support.models import Builder, random_inputs

# Dynamic sizes are tracked as large primes, so a product of sizes still shows what it is made of.
N, P = 1009, 1013
_NAMES = {N: "N", P: "P"}
_WIDTHS = [1, 1, 2, 3, 4, 5, 8, 9, 16, 18, 23, 36]


def is_fixed(size):
    return size % N != 0 and size % P != 0


class RandomGraph:
    LEADING = ([N], [N], [N, P], [N, 3], [1], [2], [19], [1, 5], [], [P, 1, N])

    def __init__(self, seed):
        self.b = Builder(seed=seed)
        self.random = self.b.random
        self.shapes = {}
        leading = self.pick(self.LEADING)
        for name in ("x", "z"):
            shape = [*leading, self.pick(_WIDTHS)]
            self.shapes[self.b.input(name, [_NAMES.get(size, size) for size in shape])] = shape

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def steps(self):
        steps = [self.dense] * 4 + [self.unary, self.binary] * 3 + [self.reshape] * 2
        return [*steps, self.gemm, self.product, self.softmax, self.transpose, self.concat, self.batch_norm]

    def grow(self):
        names = list(self.shapes)
        x = self.pick(names[-2:] if self.random.random() < 0.75 else names)
        result = self.pick(self.steps())(x, self.shapes[x])
        if result and len(result[1]) <= 4 and math.prod(3 if not is_fixed(s) else s for s in result[1]) < 3000:
            name, shape = result
            if math.prod(shape) % N**3 and math.prod(shape) % P**3:
                self.shapes[name] = list(shape)

    def other(self, fits):
        found = [name for name, shape in self.shapes.items() if fits(shape)]
        return self.pick(found) if found else None

    def dense(self, x, shape):
        if shape and is_fixed(shape[-1]):
            if self.random.random() < 0.1:
                return self.b.MatMul(x, self.b.Mul(self.b.weight(shape[-1]), shape[-1] ** -0.5)), shape[:-1]
            width = self.pick(_WIDTHS)
            return self.b.dense(x, shape[-1], width), [*shape[:-1], width]
        return None

    def gemm(self, x, shape):
        transposed = self.pick([0, 0, 1])
        if len(shape) != 2 or not is_fixed(shape[1 - transposed]):
            return None
        rows, depth, width = shape[transposed], shape[1 - transposed], self.pick(_WIDTHS)
        if self.random.random() < 0.3:
            return self.b.Gemm(self.b.weight(depth, width), x, transA=1, transB=1 - transposed), [width, rows]
        bias = self.b.weight(*self.pick([[], [width], [1, width], [rows if is_fixed(rows) else 1, 1]]))
        weight = self.b.Transpose(self.b.weight(depth, width))
        return self.b.Gemm(x, weight, bias, transA=transposed, transB=1, alpha=0.5, beta=2.0), [rows, width]

    def product(self, x, shape):
        y = len(shape) >= 2 and self.other(lambda s: len(s) >= 2 and s[-1] == shape[-1] and s[:-2] in ([], shape[:-2]))
        if not y:
            return None
        rank = len(self.shapes[y])
        transposed = self.b.Transpose(y, perm=[*range(rank - 2), rank - 1, rank - 2])
        return self.b.Tanh(self.b.Mul(self.b.MatMul(x, transposed), 0.1)), [*shape[:-1], self.shapes[y][-2]]

    def unary(self, x, shape):
        op = self.pick(["Relu", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Neg", "Elu", "Softsign", "Identity", "Gelu"])
        return getattr(self.b, op)(x), shape

    def binary(self, x, shape):
        def fits(s):
            return all(a == b or 1 in (a, b) for a, b in zip(reversed(s), reversed(shape), strict=False))

        if self.random.random() < 0.6:
            y = self.other(fits)
            y_shape = self.shapes[y]
        else:
            y_shape = [self.pick([size, size, 1]) if is_fixed(size) else 1 for size in shape]
            y_shape = y_shape[self.random.integers(len(shape) + 1) :]
            y = self.b.weight(*y_shape)
        op = self.pick(["Add", "Add", "Sub", "Mul", "Max"])
        operands = [x, self.b.Tanh(y) if op == "Mul" else y][:: self.pick([1, -1])]
        rank = max(len(shape), len(y_shape))
        padded = ([1] * (rank - len(s)) + s for s in (shape, y_shape))
        return getattr(self.b, op)(*operands), list(map(max, *padded))

    def softmax(self, x, shape):
        op = self.pick([self.b.Softmax, self.b.LogSoftmax])
        return shape and (op(x, axis=self.pick([-1, -1, *range(len(shape))])), shape)

    def transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        return shape and (self.b.Transpose(x, perm=order), [shape[axis] for axis in order])

    def reshape(self, x, shape):
        axis = int(self.random.integers(len(shape) + 1))
        kind = self.pick(["flatten", "unsqueeze", "squeeze", "split"])
        if kind == "flatten" and shape:
            return self.b.Flatten(x, axis=axis), [math.prod(shape[:axis]), math.prod(shape[axis:])]
        if kind == "squeeze" and 1 in shape:
            axis = shape.index(1)
            return self.b.Squeeze(x, [axis]), shape[:axis] + shape[axis + 1 :]
        if kind == "split" and shape and shape[-1] % 2 == 0:
            return self.b.Reshape(x, [*[0] * (len(shape) - 1), -1, 2]), [*shape[:-1], shape[-1] // 2, 2]
        return self.b.Unsqueeze(x, [axis]), [*shape[:axis], 1, *shape[axis:]]

    def concat(self, x, shape):
        if not shape:
            return None
        axis = self.pick([len(shape) - 1, *range(len(shape))])

        def fits(s):
            same_elsewhere = len(s) == len(shape) and all(s[i] == shape[i] for i in range(len(s)) if i != axis)
            return same_elsewhere and (s[axis] == shape[axis] or is_fixed(s[axis] * shape[axis]))

        y = self.other(fits)
        joined = [*shape[:axis], shape[axis] + self.shapes[y][axis], *shape[axis + 1 :]]
        return self.b.Concat(x, y, axis=axis), joined

    def batch_norm(self, x, shape):
        if len(shape) < 2 or not is_fixed(shape[1]):
            return None
        variance = self.random.uniform(0.5, 2, shape[1]).astype(np.float32)
        return self.b.BatchNormalization(x, *(self.b.weight(shape[1]) for _ in range(3)), variance), shape


def random_graph(seed, steps=40, kind=RandomGraph):
    """A model, and inputs whose sizes reach single events and full and partial tiles."""
    graph = kind(seed)
    for _ in range(steps):
        graph.grow()
    computed = list(graph.shapes)[2:]
    outputs = dict.fromkeys([computed[-1], *(graph.pick(computed) for _ in range(4))])
    model = graph.b.model(*outputs)
    return model, [random_inputs(model, seed, N=n, P=p) for n, p in [(1, 1), (2, 3), (5, 1), (1, 7), (13, 3)]]
