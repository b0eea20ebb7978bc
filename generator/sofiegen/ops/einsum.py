"""Einsum, as a sequence of matrix products."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sofiegen.errors import ModelError
from sofiegen.ir.broadcasting import broadcast, stretched
from sofiegen.ir.build import matmul, reduce_axes
from sofiegen.ir.primitives import Reduction
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import Size, estimate, product, show
from sofiegen.ir.tensor import Tensor, common_type
from sofiegen.ir.views import reshape, transpose, view
from sofiegen.lowering.registry import operator

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"


@dataclass(frozen=True, eq=False)
class _Factor:
    tensor: Tensor
    labels: list[str]
    """A different one for each axis. Those of an ellipsis are -1, -2, ... from the right."""

    def ordered(self, labels: Sequence[str]) -> Tensor:
        return transpose(self.tensor, [self.labels.index(label) for label in labels])


@operator("Einsum")
def einsum(*operands: Tensor, equation: bytes) -> Tensor:
    common_type(operands)
    terms, output = _parse(equation.decode(errors="replace").replace(" ", ""), operands)
    axes = [pair for term, x in zip(terms, operands, strict=True) for pair in zip(term, x.shape, strict=True)]
    extents = {label: broadcast([(size,) for other, size in axes if other == label])[0] for label, _ in axes}
    factors = [_diagonal(x, term, extents) for term, x in zip(terms, operands, strict=True)]

    def wanted_beside(*taken: _Factor) -> set[str]:
        return {*output, *(label for factor in factors if factor not in taken for label in factor.labels)}

    def elements_of_product(pair: tuple[_Factor, _Factor]) -> int:
        return estimate(product(extents[label] for label in wanted_beside(*pair) & {*pair[0].labels, *pair[1].labels}))

    factors = [_summed(factor, wanted_beside(factor)) for factor in factors]
    while len(factors) > 1:
        pair = min(combinations(factors, 2), key=elements_of_product)
        # The operand with the output's last axis goes on the right, which spares a transposition.
        left, right = sorted(pair, key=lambda factor: bool(output) and output[-1] in factor.labels)
        multiplied = _multiplied(left, right, wanted_beside(*pair), extents)
        factors = [multiplied, *(factor for factor in factors if factor not in pair)]
    return factors[0].ordered(output)


def _parse(equation: str, operands: Sequence[Tensor]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand, and those of the output."""
    shapes = ", ".join(show(x.shape) for x in operands)
    problem = ModelError(f"its equation {equation!r} does not suit operands of shapes {shapes}. Correct the equation.")
    given, arrow, result = equation.partition("->")
    texts = given.split(",")
    if len(texts) != len(operands) or not all(re.fullmatch(_TERM, text) for text in (*texts, result)):
        raise problem

    def labels(text: str, unnamed: int) -> list[str]:
        before, ellipsis, after = text.partition("...")
        return [*before, *map(str, range(-unnamed, 0) if ellipsis else ()), *after]

    unnamed = [x.rank - len(text.replace("...", "")) for text, x in zip(texts, operands, strict=True)]
    terms = list(map(labels, texts, unnamed))
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    output = labels(result, max(unnamed))
    if list(map(len, terms)) != [x.rank for x in operands] or len(set(output) & set().union(*terms)) != len(output):
        raise problem
    return terms, output


def _diagonal(x: Tensor, term: list[str], extents: dict[str, Size]) -> _Factor:
    """Axes with one label become one, and are broadcast to that label's extent."""
    labels = list(dict.fromkeys(term))
    for label, size in zip(term, x.shape, strict=True):
        require_equal(x.shape[term.index(label)], size, f"shape {show(x.shape)} has no diagonal along {label!r}")
    position = (stretched(size, labels.index(label), extents[label]) for label, size in zip(term, x.shape, strict=True))
    return _Factor(view(x, [extents[label] for label in labels], position), labels)


def _summed(factor: _Factor, wanted: set[str]) -> _Factor:
    kept = {label: size for label, size in zip(factor.labels, factor.tensor.shape, strict=True) if label in wanted}
    axes = [axis for axis, label in enumerate(factor.labels) if label not in kept]
    return _Factor(reshape(reduce_axes(Reduction.SUM, factor.tensor, axes), list(kept.values())), list(kept))


def _multiplied(left: _Factor, right: _Factor, wanted: set[str], extents: dict[str, Size]) -> _Factor:
    batch = [label for label in left.labels if label in right.labels and label in wanted]
    depth = [label for label in left.labels if label not in wanted]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]

    def matrices(factor: _Factor, first: list[str], second: list[str]) -> Tensor:
        merged = (product(extents[label] for label in group) for group in (first, second))
        return reshape(factor.ordered([*batch, *first, *second]), [*(extents[label] for label in batch), *merged])

    a, b = matrices(left, rows, depth), matrices(right, depth, columns)
    labels = [*batch, *rows, *columns]
    return _Factor(reshape(matmul(a, b) if depth else a * b, [extents[label] for label in labels]), labels)
