"""ONNX operators as functions over primitives, one family a file. Importing a family registers it."""

from sofiegen.ops import activation, arithmetic, forest, linear, normalization, shape

__all__ = ["activation", "arithmetic", "forest", "linear", "normalization", "shape"]
