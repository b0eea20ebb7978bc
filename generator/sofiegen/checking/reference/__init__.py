"""The values that a compiled model should give: from a .npz file, or by an evaluation that uses none of our kernels."""
