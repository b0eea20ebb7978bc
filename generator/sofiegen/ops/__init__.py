"""ONNX operators as functions over primitives, one family a file. lowering/registry.py imports those in use."""
