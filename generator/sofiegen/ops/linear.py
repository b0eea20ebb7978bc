"""Matrix products."""

from sofiegen.errors import ModelError
from sofiegen.ir.build import matmul
from sofiegen.ir.recording import current
from sofiegen.ir.size import show
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import broadcast_to, transpose
from sofiegen.lowering.registry import operator

operator("MatMul")(matmul)


def _swap_last_axes(x: Tensor) -> Tensor:
    return x if x.rank < 2 else transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1.0 else factor * x


@operator("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,  # In opset 6 this permits what later opsets always do.
) -> Tensor:
    if b.rank != 2:
        raise ModelError(f"its second input has shape {show(b.shape)} and is not a matrix. Use MatMul.")
    if a.rank != 2 and current().decided:  # SOFIE takes a stack of matrices, but no exporter's squeeze leads to one.
        raise ModelError(f"its first input has shape {show(a.shape)} and is not a matrix. Use MatMul.")
    product = matmul(_swap_last_axes(a) if transA else a, _swap_last_axes(b) if transB else b)
    if c is None or beta == 0.0:
        return _scaled(product, alpha)
    return _scaled(product, alpha) + broadcast_to(_scaled(c, beta), product.shape)
