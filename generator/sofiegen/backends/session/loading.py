"""Prints a model's `Weights`, and the function that reads, folds and packs them."""

import zlib

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import string, type_name
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.backends.session.sharing import SharedSteps
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.primitives import Known, Prepared, StoredForest, Weight
from sofiegen.ir.program import Program
from sofiegen.ir.tensor import Tensor


def is_array(tensor: Tensor) -> bool:
    """Whether a tensor that is made on load is plain elements, and not an object of the runtime."""
    return not isinstance(tensor.primitive, Prepared | StoredForest)


def member_names(program: Program, names: Names) -> dict[Tensor, str]:
    """What the code calls each tensor that is made on load."""
    members = {x: "weights." * (not is_array(x)) + names.new("w", x.name) for x in program.on_load}
    return members | {tensor: members[other] for tensor, other in program.stand_ins.items()}


def write_weights(program: Program, scope: Scope, printer: TargetPrinter) -> list[str]:
    def member(tensor: Tensor) -> str:
        holder = f"rt::Array<{type_name(tensor.dtype)}>" if is_array(tensor) else printer.holder(tensor)
        return f"{holder} {scope.pointers[tensor].removeprefix('weights.')};"

    return printer.weights(list(map(member, program.kept)))


def write_load(program: Program, scope: Scope, printer: TargetPrinter, shared: SharedSteps) -> list[str]:
    kept = set(program.kept)
    temporary = {tensor: slot for slot, tensor in enumerate(x for x in program.on_load if x not in kept)}
    last_reader = {operand.storage: tensor for tensor in program.on_load for operand in tensor.operands}
    lines = [f"rt::Temporaries temporary({printer.arguments(str(len(temporary)))});"]
    for key, values in sorted(program.graph.pinned.items()):
        lines.append(f"file.require_unchanged({string(key)}, {zlib.crc32(values.tobytes())}u);")
    for tensor in program.on_load:
        name, element = scope.pointers[tensor], type_name(tensor.dtype)
        if is_array(tensor):
            kept_memory = f"weights.{name} = rt::Array<{element}>({printer.arguments(str(tensor.count))})"
            memory = (
                kept_memory if tensor in kept else f"temporary.make<{element}>({temporary[tensor]}, {tensor.count})"
            )
            lines.append(f"{element}* const {name} = {memory};")
        lines += _filled(tensor, scope, printer, shared)
        done = dict.fromkeys(x.storage for x in tensor.operands if last_reader[x.storage] is tensor)
        lines += [f"temporary.free({temporary[operand]});" for operand in done if operand in temporary]
    return printer.load(lines)


def _filled(tensor: Tensor, scope: Scope, printer: TargetPrinter, shared: SharedSteps) -> list[str]:
    name = scope.pointers[tensor]
    match tensor.primitive:
        case StoredForest(key, features, outputs):
            return [printer.load_forest(name, f"{string(key)}, {features}, {outputs}")]
        case Weight(key):
            stored = f"{string(key)}, {{{', '.join(map(str, tensor.shape))}}}"
            if carrier(tensor.dtype) == tensor.dtype:
                return [printer.read_weight(f"{name}, {stored}")]
            scope.headers.add("weights/half.hxx")
            return printer.filled(tensor, name, lambda to: [f"rt::read_{tensor.dtype}(file, {to}, {stored});"])
        case Known(values):
            content = values.astype(carrier(tensor.dtype)).tobytes()
            copy = f"{string(content)}, {len(content)}"
            return printer.filled(tensor, name, lambda to: [f"__builtin_memcpy({to}, {copy});"]) if content else []
    return shared.write(tensor, scope)
