"""Types and shapes as a user declares them for a custom function, such as `float32[N, P * (P - 1) // 2]`."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sofiegen.errors import ModelError
from sofiegen.ir.dtypes import SUPPORTED, DType
from sofiegen.ir.recording import require_at_most, require_equal
from sofiegen.ir.size import Shape, Size, floor_quotient, larger, product, show, smaller
from sofiegen.ir.tensor import Tensor

_TYPES = {dtype.name: dtype for dtype in SUPPORTED}
_ARITHMETIC: dict[type, Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_EXTREMES = {"min": smaller, "max": larger}
_LEADING = "..."


@dataclass
class DeclaredShapes:
    """An input gives a value to each name that it is the first to use."""

    attributes: dict[str, int]
    sizes: dict[str, Size] = field(default_factory=dict)
    """In the order of their first use. The size of `...` is the product of the axes that it stands for."""
    _leading: Shape = ()

    def match(self, declaration: str, x: Tensor) -> None:
        dtype, has_leading, axes = _parse(declaration)
        problem = f"it is given {x.dtype}{show(x.shape)} where its mapping declares {declaration}"
        spare = x.rank - len(axes)
        if has_leading and _LEADING not in self.sizes and spare >= 0:
            self._leading = x.shape[:spare]
            self.sizes[_LEADING] = product(self._leading)
        leading = self._leading if has_leading else ()
        if dtype != x.dtype or spare != len(leading):
            raise ModelError(f"{problem}. Make them agree.")
        alone: dict[str, Size] = {}
        for axis, extent in zip(axes, x.shape[spare:], strict=True):
            if isinstance(axis, ast.Name) and axis.id not in self.attributes:
                alone.setdefault(axis.id, extent)
        for name in re.findall(r"\w+", ", ".join(map(ast.unparse, axes))):  # A formula may be the first to use one.
            if name in alone:
                self.sizes.setdefault(name, alone[name])
        for wanted, extent in zip((*leading, *map(self._size, axes)), x.shape, strict=True):
            require_equal(wanted, extent, problem)

    def result(self, declaration: str) -> tuple[DType, Shape]:
        dtype, has_leading, axes = _parse(declaration)
        if has_leading and _LEADING not in self.sizes:
            raise ModelError(f"its mapping declares {declaration}, but no input with `...`. Name the axes.")
        return dtype, (*(self._leading if has_leading else ()), *map(self._never_negative, axes))

    def _never_negative(self, formula: ast.expr) -> Size:
        size = self._size(formula)
        require_at_most(0, size, f"the size {ast.unparse(formula)} in its mapping is negative")
        return size

    def _size(self, formula: ast.expr) -> Size:
        match formula:
            case ast.Constant(int(value)):
                return int(value)
            case ast.Name(name) if name in self.attributes or name in self.sizes:
                return self.attributes[name] if name in self.attributes else self.sizes[name]
            case ast.BinOp(left, ast.FloorDiv(), right):
                dividend, divisor = self._never_negative(left), self._size(right)
                require_at_most(1, divisor, f"the divisor {ast.unparse(right)} in its mapping is not positive")
                return floor_quotient(dividend, divisor)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](self._size(left), self._size(right))
            case ast.Call(ast.Name(name), [first, second], []) if name in _EXTREMES:
                return _EXTREMES[name](self._size(first), self._size(second))
        raise ModelError(
            f"{ast.unparse(formula)} in its mapping is not a size. "
            "Use whole numbers, int attributes and the names of the inputs' axes, with +, -, *, //, min and max."
        )


def _parse(declaration: str) -> tuple[DType, bool, list[ast.expr]]:
    """The type, whether `...` leads, and the other axes."""
    try:
        tree = ast.parse(declaration.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        tree = None
    match tree:
        case ast.Name(name) if name in _TYPES:
            return _TYPES[name], False, []
        case ast.Subscript(ast.Name(name), inside) if name in _TYPES:
            axes = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            has_leading = any(ast.unparse(first) == _LEADING for first in axes[:1])
            return _TYPES[name], has_leading, axes[has_leading:]
    raise ModelError(f"{declaration!r} in its mapping is not a type and a shape. Write it like float32[N, 4].")
