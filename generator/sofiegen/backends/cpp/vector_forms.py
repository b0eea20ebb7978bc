"""Which parts of an expression run on vectors.

Vectors hold float32 values and the masks that comparing them gives. They also hold integers of 8 or 32 bits, for what
quantisation does with those: loads, stores, casts, and sums of int32. An expression in float64 runs on vectors only as
a whole, if it is arithmetic, comparisons and a few functions on loads.
"""

from sofiegen.ir.dtypes import BOOL, BYTES, FLOAT32, FLOAT64, INT32, DType
from sofiegen.ir.expression import Apply, Expression, Function, Literal, Product, parts
from sofiegen.ir.tensor import Load

INTEGERS = (*BYTES, INT32)
ON_MASKS = (Function.BIT_AND, Function.BIT_OR, Function.BIT_XOR, Function.BIT_NOT)
IN_DOUBLE_MATH_HEADER = (Function.EXP, Function.TANH, Function.SIGMOID)
_ON_DOUBLES = {
    *(Function.ADD, Function.SUBTRACT, Function.MULTIPLY, Function.DIVIDE, Function.NEGATE, Function.ABS),
    *(Function.SQRT, Function.MAXIMUM, Function.MINIMUM, Function.RELU, Function.WHERE),
    *(Function.LESS, Function.LESS_EQUAL, Function.EQUAL, *ON_MASKS, *IN_DOUBLE_MATH_HEADER),
}


def is_vector_leaf(part: Expression) -> bool:
    """Whether a vector expression takes it as a whole: from memory, or computed as a scalar."""
    if not isinstance(part, Apply):
        return True
    if part.dtype in INTEGERS:
        return not is_integer_vector(part)
    if part.function == Function.CAST:
        return not (part.dtype == FLOAT32 and is_integer_vector(part.operands[0]))
    return not _works_on(part, FLOAT32)


def _works_on(part: Apply, floats: DType) -> bool:
    """Masks can be combined, and can choose between floats. They cannot be compared or chosen themselves."""
    given = [operand.dtype for operand in part.operands[part.function == Function.WHERE :]]
    wanted = BOOL if part.function in ON_MASKS else floats
    return part.dtype in (floats, BOOL) and all(dtype == wanted for dtype in given)


def is_integer_vector(value: Expression) -> bool:
    own = [part for part in parts(value, lambda part: part.dtype not in INTEGERS) if part.dtype in INTEGERS]
    return value.dtype in INTEGERS and all(map(_has_integer_form, own))


def _has_integer_form(part: Expression) -> bool:
    match part:
        case Apply(Function.CAST, (operand,), dtype):
            return operand.dtype == FLOAT32 or (operand.dtype in BYTES and dtype == INT32)
        case Apply(Function.ADD | Function.SUBTRACT, _, dtype):
            return dtype == INT32
    return isinstance(part, Load | Product)


def is_double_vector(value: Expression) -> bool:
    return value.dtype == FLOAT64 and all(
        part.function in _ON_DOUBLES and _works_on(part, FLOAT64)
        if isinstance(part, Apply)
        else isinstance(part, Load | Literal | Product) and part.dtype == FLOAT64
        for part in parts(value)
    )


def is_stored_by_vectors(body: Expression) -> bool:
    """Integers need lanes only for a cast. A plain loop serves a copy or a few indices, and compiles sooner."""
    return body.dtype == FLOAT32 or (is_integer_vector(body) and any(part.dtype != body.dtype for part in parts(body)))


def can_be_epilogue(body: Expression, load: Load) -> bool:
    """Whether it gives a vector, and no scalar part of it needs the load."""
    if load.dtype == FLOAT64 or not (body.dtype == FLOAT32 or is_integer_vector(body)):
        return is_double_vector(body)
    leaves = (part for part in parts(body, is_vector_leaf) if is_vector_leaf(part) and part != load)
    return not any(load in parts(leaf) for leaf in leaves)
