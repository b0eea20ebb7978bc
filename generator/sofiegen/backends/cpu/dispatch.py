"""Hands each step to the printer of its primitive."""

from sofiegen.backends.cpp.grid import parts_of
from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.cpu.attention import Attention, write_attention
from sofiegen.backends.cpu.calls import write_cpu_call
from sofiegen.backends.cpu.doubles import write_on_doubles
from sofiegen.backends.cpu.primitives import Dense, WholeDense, WholePack
from sofiegen.backends.cpu.products import write_dense, write_matmul
from sofiegen.backends.cpu.steps import StepWriter
from sofiegen.backends.cpu.whole_steps import write_whole_dense, write_whole_pack
from sofiegen.ir.index import contiguous
from sofiegen.ir.primitives import Call, Concat, MatMul, Reduce, Scatter
from sofiegen.ir.tensor import Map, Tensor
from sofiegen.ir.user_code import UserFunction


def write_step(tensor: Tensor, scope: Scope, matmul_kernel: str = "matmul") -> list[str]:
    step = StepWriter(tensor, scope)
    if lines := write_on_doubles(step, tensor.primitive):
        return lines
    match tensor.primitive:
        case Map(body):
            return step.map(tensor.shape, contiguous(tensor.shape), body)
        case Concat() as concat:
            return [line for part in parts_of(concat, tensor.shape) for line in step.map(*part)]
        case Reduce() as primitive:
            return step.reduce(primitive)
        case Scatter() as primitive:
            return step.scatter(primitive)
        case MatMul() as primitive:
            return write_matmul(step, primitive, matmul_kernel)
        case Dense() as primitive:
            return write_dense(step, primitive)
        case WholePack() as primitive:
            return write_whole_pack(step, primitive)
        case WholeDense() as primitive:
            return write_whole_dense(step, primitive)
        case Attention() as primitive:
            return write_attention(step, primitive)
        case Call(UserFunction() as function) as call:
            return step.user_call(function, call)
    return write_cpu_call(tensor, scope)
