"""Attention with a mask."""

import math

import torch

from sofiegen.readers.pytorch.formulas.values import Value, formula, like, on_reals, op, where


@formula()
@on_reals(3)
def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value | None:
    """A query whose keys are all hidden gives zeros. The exporters give it an average, or NaN."""
    if attn_mask is None and query.rank == key.rank == value.rank == 4 and not enable_gqa and (scale or 0) >= 0:
        return None
    assert key.rank is not None
    swapped = [*range(key.rank - 2), key.rank - 1, key.rank - 2]
    if enable_gqa:
        heads = op("Range", 0, query.size(-3), 1)
        key, value = (op("Gather", x, heads / (query.size(-3) / x.size(-3)), axis=-3) for x in (key, value))
    factor = 1 / op("Sqrt", query.size(-1).to(query.dtype)) if scale is None else scale
    scores = (query * factor) @ op("Transpose", key, perm=swapped)
    if is_causal:
        rows, columns = (op("Range", 0, scores.size(axis), 1) for axis in (-2, -1))
        scores = where(columns <= op("Unsqueeze", rows, [1]), scores, -math.inf)
    if attn_mask is None:
        return op("Softmax", scores, axis=-1) @ value
    bias = where(attn_mask, like(query, 0), -math.inf) if attn_mask.dtype == torch.bool else attn_mask.to(query.dtype)
    is_blind = op("ReduceMax", bias, [-1]).equals(-math.inf)
    weights = op("Softmax", scores + where(is_blind, 0, bias), axis=-1)
    return (weights @ value) * (~is_blind).to(query.dtype)
