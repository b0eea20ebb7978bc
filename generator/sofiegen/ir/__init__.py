"""Sizes, tensors, primitives and the program. Nothing here knows a file format or a back end."""
