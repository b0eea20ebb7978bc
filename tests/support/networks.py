"""Networks that several test files use."""

from itertools import pairwise

from support.models import Builder

BATCHES = [*range(1, 10), 15, 16, 17, 19, 20, 24, 25, 31, 32, 33, 36, 48, 49, 70]


def awkward_widths():
    """Widths around the vector sizes and the register count, in a chain with maps, reductions and a skip."""
    b = Builder()
    x = first = b.input("x", ["N", 7])
    for inputs, outputs in pairwise([7, 1, 3, 33, 210, 20, 13, 16]):
        x = b.Tanh(b.dense(x, inputs, outputs)) if outputs == 3 else b.LeakyRelu(b.dense(x, inputs, outputs))
    joined = b.Concat(b.Add(x, b.dense(x, 16, 16)), b.Mul(first, b.weight(7)), axis=1)
    return b.model(b.Softmax(joined), x)
