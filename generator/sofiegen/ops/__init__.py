"""ONNX operators as functions over primitives, one family a file. lowering/registry.py imports them all."""
