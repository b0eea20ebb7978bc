"""Prints a model's `Weights`, and the function that reads, folds and packs them."""

import zlib

from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpp.text import around, block, byte_string, string, type_name
from sofiegen.backends.cpu.calls import is_array, member_type
from sofiegen.backends.session.backend import Backend
from sofiegen.ir.dtypes import carrier
from sofiegen.ir.primitives import Known, StoredForest, Weight
from sofiegen.ir.program import Program
from sofiegen.ir.tensor import Tensor


def write_weights(program: Program, scope: Scope, backend: Backend) -> list[str]:
    members = (f"{member_type(tensor)} {scope.pointers[tensor].removeprefix('weights.')};" for tensor in program.kept)
    return block("struct Weights", [*backend.weights_members, *members], "};")


def write_load(program: Program, scope: Scope, backend: Backend) -> list[str]:
    kept = set(program.kept)
    temporary = {tensor: slot for slot, tensor in enumerate(x for x in program.on_load if x not in kept)}
    last_reader = {operand.storage: tensor for tensor in program.on_load for operand in tensor.operands}
    lines = [*backend.load_preamble, f"rt::Temporaries temporary({backend.context}{len(temporary)});"]
    for key, values in sorted(program.graph.pinned.items()):
        lines.append(f"file.require_unchanged({string(key)}, {zlib.crc32(values.tobytes())}u);")
    for tensor in program.on_load:
        name, element = scope.pointers[tensor], type_name(tensor.dtype)
        if is_array(tensor):
            kept_memory = f"weights.{name} = rt::Array<{element}>({backend.context}{tensor.count})"
            memory = (
                kept_memory if tensor in kept else f"temporary.make<{element}>({temporary[tensor]}, {tensor.count})"
            )
            lines.append(f"{element}* const {name} = {memory};")
        lines += _filled(tensor, scope, backend)
        done = dict.fromkeys(x.storage for x in tensor.operands if last_reader[x.storage] is tensor)
        lines += [f"temporary.free({temporary[operand]});" for operand in done if operand in temporary]
    parameters = f"const rt::WeightsFile& file, {' '.join(backend.load_parameter)}, Weights& weights"
    return block(f"[[gnu::cold]] inline void load({parameters})", lines)


def _filled(tensor: Tensor, scope: Scope, backend: Backend) -> list[str]:
    name = scope.pointers[tensor]
    match tensor.primitive:
        case StoredForest(key, features, outputs):
            return [f"{name}.load(file, {backend.load_parameter[1]}, {string(key)}, {features}, {outputs});"]
        case Weight(key):
            read = "file.read("
            if carrier(tensor.dtype) != tensor.dtype:
                scope.headers.add("weights/half.hxx")
                read = f"rt::read_{tensor.dtype}(file, "
            shape = ", ".join(map(str, tensor.shape))
            return backend.filled(tensor, name, lambda to: [f"{read}{to}, {string(key)}, {{{shape}}});"])
        case Known(values):
            content = values.astype(carrier(tensor.dtype)).tobytes()
            if not content:
                return []
            literals = byte_string(content)
            return backend.filled(
                tensor, name, lambda to: around(f"std::memcpy({to}, ", literals, f", {len(content)});")
            )
    return backend.step(tensor, scope)
