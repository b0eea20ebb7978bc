"""The cpu and blas targets: their passes, their primitives and their printer."""
