"""Races forests against their trainers, tl2cgen and ONNX Runtime. docs/performance.md has the method."""
