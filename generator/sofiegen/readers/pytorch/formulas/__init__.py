"""PyTorch's operators in terms of ONNX's, where an exporter has no formula or one that differs from PyTorch's.

Each function has the name and the parameters of its aten operator. It gives None where the exporters are right.
"""

from sofiegen.readers.pytorch.formulas import arithmetic, attention, doubles, images, indexing, reductions, special  # noqa: F401
from sofiegen.readers.pytorch.formulas.values import FORMULAS, operators_for

__all__ = ["FORMULAS", "operators_for"]
