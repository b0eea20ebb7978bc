"""Prints the call of a kernel over whole rows, which every target's runtime has under the same name."""

from sofiegen.backends.cpp.scope import DOUBLES, Scope
from sofiegen.backends.cpp.text import type_name
from sofiegen.ir.primitives import Call, Kernel
from sofiegen.ir.size import Size

# C++ cannot deduce the element type from a weight, which is an Array. It is that of the first operand.
_TEMPLATES = (Kernel.TOP_K, Kernel.ORDER_ROWS, Kernel.RUNNING_SUMS)


def write_call(call: Call, result: str, scope: Scope, *, layout: str = "", context: str = "") -> str:
    """`layout` leads any template arguments, and `context` the arguments."""
    template = f"<{layout}{type_name(call.operands[0].dtype)}>" if call.kernel in _TEMPLATES else ""
    operands = list(map(scope.pointer, call.operands))
    if call.kernel == Kernel.FOREST and operands[0] == scope.rounded_input:
        operands.append(DOUBLES)
    arguments = ", ".join([*map(scope.size, call.sizes), *operands, result])
    return f"rt::{call.kernel}{template}({context}{arguments});"


def signed(size: Size, scope: Scope) -> str:
    return str(size) if isinstance(size, int) else f"static_cast<std::ptrdiff_t>({scope.size(size)})"
