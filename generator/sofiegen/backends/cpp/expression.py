"""Prints an element-wise expression as C++: for one element, or for a vector of them at the cursor `at`.

A part of a vector expression that has no vector form (see vector_forms.py) is computed as a scalar: once if it is the
same in every lane, and otherwise lane by lane.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from sofiegen.backends.cpp.grid import Grid
from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.text import literal, string, value_type
from sofiegen.backends.cpp.vector_forms import (
    IN_DOUBLE_MATH_HEADER,
    INTEGERS,
    ON_MASKS,
    is_double_vector,
    is_vector_leaf,
)
from sofiegen.ir.dtypes import BOOL, FLOAT32, FLOAT64, is_float
from sofiegen.ir.expression import (
    Apply,
    Checked,
    Coordinate,
    Expression,
    Function,
    Literal,
    Product,
    operands_of,
    parts,
)
from sofiegen.ir.index import Index
from sofiegen.ir.rewriting import axes_of
from sofiegen.ir.tensor import Load, Lookup
from sofiegen.ir.user_code import Formula

_INFIX = {Function.ADD: "+", Function.SUBTRACT: "-", Function.MULTIPLY: "*", Function.DIVIDE: "/"}
_COMPARISONS = {Function.LESS: "<", Function.LESS_EQUAL: "<=", Function.EQUAL: "=="}
_IN_MATH_HEADER = "abs copy_sign relu maximum minimum round floor exp expm1 tanh sigmoid log log1p erf fmod pow"
_IN_CORE_HEADERS = {*_INFIX, *_COMPARISONS, *ON_MASKS, "negate", "where", "sqrt", *_IN_MATH_HEADER.split()}
_NOUNS = {
    Function.ADD: "sum",
    Function.SUBTRACT: "difference",
    Function.MULTIPLY: "product",
    Function.DIVIDE: "quotient",
}
_LONGEST_INLINE = 60


@dataclass
class Printer:
    """Statements that name the shared and the long parts gather in `statements`. The product is `sum`."""

    grid: Grid
    pointer: Callable[[Load], str]
    is_shared: Callable[[Load], bool]
    """Whether a load, in a chain, reads the same for all events."""
    headers: set[str]
    """The runtime's headers that the text needs, beyond those that every model has."""
    formula: Callable[[Formula], str]
    """The name of a user's function."""
    statements: list[str] = field(default_factory=list)
    _names: Names = field(default_factory=Names)

    def take_statements(self) -> list[str]:
        taken, self.statements = self.statements, []
        return taken

    def scalar(self, expression: Expression, column: str = "") -> str:
        self.headers.add("cpu/scalar.hxx")
        return self.each_part(expression, column)

    def each_part(self, expression: Expression, column: str) -> str:
        return self._print(parts(expression), lambda part, operands: self.scalar_part(part, operands, column))

    def named(self, value: str, part: Expression) -> str:
        name = self._names.new("v", _hint(part))
        self.statements.append(f"const auto {name} = {bare(value)};")
        return name

    def vector(self, expression: Expression) -> str:
        if is_double_vector(expression):
            self.headers.add("simd/doubles.hxx")
            return self._print(parts(expression), self._vector_part)
        return self._print(parts(expression, is_vector_leaf), self._vector_part, is_vector_leaf)

    def store(self, value: Expression, pointer: str, index: Index) -> str:
        """The statement that stores a vector."""
        arguments = f"{self.vector(value)}, {self.grid.address(pointer, index)}"
        return f"rt::store_integers(at, {arguments});" if value.dtype in INTEGERS else f"at.store({arguments});"

    def is_uniform(self, expression: Expression) -> bool:
        return self.grid.columns.axis not in axes_of(expression)

    def _print(
        self,
        ordered: list[Expression],
        print_part: Callable[[Expression, list[str]], str],
        is_leaf: Callable[[Expression], bool] = lambda _: False,
    ) -> str:
        children = {part: () if is_leaf(part) else operands_of(part) for part in ordered}
        uses = Counter(operand for operands in children.values() for operand in operands)
        text: dict[Expression, str] = {}
        for part in ordered:
            value = print_part(part, [text[operand] for operand in children[part]])
            if not isinstance(part, Product) and (
                uses[part] > 1 or (uses[part] and children[part] and len(value) > _LONGEST_INLINE)
            ):
                value = self.named(value, part)
            text[part] = value
        return bare(text[ordered[-1]])

    def _vector_part(self, part: Expression, operands: list[str]) -> str:
        if part.dtype in INTEGERS:
            self.headers.add("cpu/integers.hxx")
        match part:
            case Product():
                return "sum"
            case Literal(number, dtype) if dtype in (FLOAT32, FLOAT64):
                return f"at.splat({literal(number, dtype)})"
            case Load():
                if part.dtype not in INTEGERS:
                    return self._vector_load(part, [])
                return f"rt::load_integers(at, {self.grid.address(self.pointer(part), part.offset)})"
            case Lookup(load, subscripts) if part.dtype == FLOAT32 and all(map(self.is_uniform, subscripts)):
                return self._vector_load(load, [self.scalar(subscript) for subscript in subscripts])
            case Apply(Formula() as formula) if operands:
                self.headers.add("cpu/custom.hxx")
                return f"rt::each_lane({', '.join([self.formula(formula), *map(bare, operands)])})"
            case Apply(Function.CAST, (source,), dtype) if operands:
                if source.dtype == FLOAT32:
                    return f"rt::to_integers<{value_type(dtype)}>({bare(operands[0])})"
                return f"rt::to_floats({bare(operands[0])})" if dtype == FLOAT32 else operands[0]
            case Apply(Function() as function) if operands:
                return self._vector_function(part, function, operands)
        if self.is_uniform(part):
            return f"at.splat({self.scalar(part)})" if part.dtype == FLOAT32 else f"at.mask({self.scalar(part)})"
        outer = self.take_statements()
        value = self.scalar(part, "column")
        body = " ".join([*self.take_statements(), f"return {value};"])
        self.statements = outer
        return f"at.each([&](std::size_t column) SOFIE_INLINE {{ {body} }})"

    def _vector_load(self, load: Load, subscripts: list[str]) -> str:
        method = "shared" if self.is_shared(load) else "load"
        return f"at.{method}({self.grid.address(self.pointer(load), load.offset, subscripts)})"

    def _vector_function(self, part: Apply, function: Function, operands: list[str]) -> str:
        if part.dtype == FLOAT64 and function in IN_DOUBLE_MATH_HEADER:
            self.headers.add("simd/double_math.hxx")
        if function not in _IN_CORE_HEADERS:
            self.headers.add("cpu/scalar.hxx")
        if function in _INFIX:
            return f"({operands[0]} {_INFIX[function]} {operands[1]})"
        if function == Function.NEGATE:
            return f"(-{operands[0]})"
        if function == Function.POW:
            match part.operands[1]:
                case Literal(number):
                    operands[1] = literal(number, FLOAT32)
                case Load(tensor) as exponent if tensor.is_constant and not exponent.offset.terms:
                    operands[1] = f"{self.pointer(exponent)}[{self.grid.offset(exponent.offset)}]"
        return f"rt::{function}({', '.join(map(bare, operands))})"

    def scalar_part(self, part: Expression, operands: list[str], column: str) -> str:
        match part:
            case Literal(value, dtype):
                return literal(value, dtype)
            case Coordinate(index):
                return f"static_cast<std::int64_t>({self.grid.offset(index, column=column)})"
            case Checked(_, extent, place):
                return f"rt::checked({bare(operands[0])}, {self.grid.size(extent)}, {string(place)})"
            case Load() | Lookup():
                load = part if isinstance(part, Load) else part.load
                element = f"{self.pointer(load)}[{self.grid.offset(load.offset, operands, column=column)}]"
                return f"({element} != 0)" if part.dtype == BOOL else element
            case Apply(Formula() as formula):
                return f"{self.formula(formula)}({', '.join(map(bare, operands))})"
            case Apply(Function.WHERE):
                return "({} ? {} : {})".format(*operands)
            case Apply(function) if function in _COMPARISONS and part.operands[0].dtype.kind == "f":
                return f"({operands[0]} {_COMPARISONS[function]} {operands[1]})"
            case Apply(function, _, dtype) if function in _INFIX and is_float(dtype) and function != Function.MULTIPLY:
                return f"({operands[0]} {_INFIX[function]} {operands[1]})"
            case Apply(function, _, dtype):
                target = f"<{value_type(dtype)}>" if function in (Function.CAST, Function.BIT_CAST) else ""
                return f"rt::scalar::{function}{target}({', '.join(map(bare, operands))})"
        raise AssertionError("an epilogue is always a vector expression")


def _hint(part: Expression) -> str:
    match part:
        case Load(tensor) | Lookup(Load(tensor)):
            return tensor.name
        case Apply(Formula() as formula):
            return formula.operator
        case Apply(Function() as function):
            return _NOUNS.get(function, function)
    return "index" if isinstance(part, Checked | Coordinate) else "number"


def bare(text: str) -> str:
    """Without the parentheses that made it safe as an operand. Only such a text starts with one."""
    return text[1:-1] if text.startswith("(") else text
