"""Races forests against their trainers, tl2cgen and ONNX Runtime. docs/reference/performance.md has the method."""
