"""Calls of PyTorch's operators, and the edge values to try them on.

A case is a function whose parameters name the inputs that it takes. Many cases make one model.
"""

import inspect
import itertools
import math
from unittest import mock

import numpy as np
import torch
from torch import special
from torch.nn import functional

import sofiegen
from sofiegen.readers import pytorch
from sofiegen.readers.pytorch.conversion import convert
from support.pytorch_files import saved

_SIZES = [0.0, 1e-30, 1e-10, 1e-6, 1e-3, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 4.5, 8, 19, 25, 90, 120, 1e3, 1e8, 1e30, math.inf]
EDGES = [*_SIZES, *(-size for size in _SIZES), math.nan]
_WHOLE = [1, 2, 3, 7, 2**24 + 1, 10**12 + 1]
_ROWS = [
    [0, 0, 0, 0, 0, 0],
    [1, 3, 3, -2, -2, 1],
    [1e-10, -2e-10, 0, 3e-12, 0, 1e-9],
    [-200, -100, 0.5, 100, 200, 150],
    [4001, 4002, 4004, 4000, 4003, 4008],
    [-math.inf] * 6,
    [1, -math.inf, 2, -math.inf, 0.5, 3],
    [1, math.inf, 2, -1, 0.5, 3],
    [1, 2, math.nan, -1, 0.5, 3],
    [0.3, -1.2, 0.7, 2.1, -0.4, 1.1],
]


def inputs(dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    x, y = torch.tensor(list(itertools.product(EDGES, EDGES)), dtype=dtype).T
    i, j = torch.tensor(list(itertools.product([0, *_WHOLE, *(-n for n in _WHOLE)], [*_WHOLE, -1, -2, -7]))).T
    rows = torch.tensor(_ROWS, dtype=dtype)
    keep = torch.tensor([[1, 1, 0, 0, 1], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]], dtype=torch.bool)
    tensors = {
        "x": x,
        "y": y,
        "i": i,
        "j": j,
        "rows": rows,
        "finite": rows[rows.isfinite().all(1)],
        "index": torch.randint(4, rows.shape, generator=generator),
        "image": torch.randn(2, 2, 7, 10, generator=generator, dtype=dtype),
        "tokens": torch.randn(3, 2, 5, 4, generator=generator, dtype=dtype),
        "keep": (keep[:, :, None] & keep[:, None, :])[:, None],
    }
    return {name: tensor.contiguous() for name, tensor in tensors.items()}


def _each(module, names):
    return {name: getattr(module, name) for name in names.split()}


def _of_x(functions):
    return {name: lambda x, f=function: f(x) for name, function in functions.items()}


def _bias(keep, like):
    return torch.zeros_like(keep, dtype=like.dtype).masked_fill(~keep, -math.inf)


def _assigned(rows, place, value):
    result = rows.clone()
    result[place] = value
    return result


attention = functional.scaled_dot_product_attention
_UNARY = """abs acos acosh angle asin asinh atan atanh ceil cos cosh deg2rad erf erfc exp exp2 expm1 floor frac isfinite
isinf isnan isneginf isposinf log log10 log1p log2 logical_not logit nan_to_num neg rad2deg reciprocal round rsqrt sgn
sigmoid sign signbit sin sinh sqrt square tan tanh trunc"""
_ACTIVATIONS = """celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 selu
silu softplus softshrink softsign tanhshrink"""
_BINARY = """add atan2 copysign div eq floor_divide fmax fmin fmod ge heaviside hypot isclose logaddexp logaddexp2
logical_and logical_xor lt maximum minimum mul ne pow remainder sub xlogy"""
_REDUCTIONS = "all amax amin any argmax argmin count_nonzero logsumexp mean nansum prod std sum var"

ELEMENTS = {
    **_of_x(_each(torch, _UNARY) | _each(functional, _ACTIVATIONS) | _each(special, "entr erfcx log_ndtr ndtr")),
    **{name: lambda x, y, f=function: f(x, y) for name, function in _each(torch, _BINARY).items()},
    "addcdiv": lambda x, y: torch.addcdiv(x, x, y, value=0.3),
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=0.3),
    "bucketize": lambda x: torch.bucketize(x, torch.tensor([-1, 0, 0, 2.5, 90])),
    "bucketize_right": lambda x: torch.bucketize(x, torch.tensor([-1, 0, 0, 2.5, 90]), right=True, out_int32=True),
    "celu_alpha": lambda x: functional.celu(x, 0.3),
    "clamp": lambda x: x.clamp(-0.1, 2.2),
    "clamp_crossed": lambda x: x.clamp(2, -1),
    "clamp_max": lambda x: x.clamp(max=0.1),
    "clamp_min": lambda x: x.clamp_min(0.1),
    "clamp_tensors": lambda x, y: x.clamp(y, y + 1),
    "cross_entropy": lambda x, y: functional.binary_cross_entropy_with_logits(
        x, y.isnan().to(x.dtype), reduction="none"
    ),
    "div_floor": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "div_trunc": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    "elu_alpha": lambda x: functional.elu(x, 0.3),
    "floor_log10": lambda x: x.log10().floor(),
    "floor_log2": lambda x: x.log2().floor(),
    "full_like": lambda x: torch.full_like(x, 0.1),
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "huber": lambda x, y: functional.huber_loss(x, y, reduction="none"),
    "kl_div": lambda x, y: functional.kl_div(x, y, reduction="none"),
    "lerp": lambda x, y: torch.lerp(x, y, 0.75),
    "logit_eps": lambda x: torch.logit(x, 1e-3),
    "masked_fill": lambda x, y: x.masked_fill(y > 0, 0.1),
    "nan_to_num_given": lambda x: x.nan_to_num(0.1, 2.0, -3.0),
    "pow_half": lambda x: x**0.5,
    "pow_inverse": lambda x: x**-2,
    "pow_inverse_root": lambda x: x**-0.5,
    "pow_of_number": lambda x: 1.1**x,
    "pow_third": lambda x: x ** (1 / 3),
    "pow_three": lambda x: x**3,
    "pow_zero": lambda x: x**0,
    "remainder_of_number": lambda x: 2.5 % x,
    "round_hundreds": lambda x: x.round(decimals=-2),
    "round_tenths": lambda x: x.round(decimals=1),
    "searchsorted_shared": lambda x: torch.searchsorted(torch.tensor([-1, 0, 0, 2.5, 90]), x, side="right"),
    "sinc": lambda x: torch.sinc(x.clamp(-2.5, 2.5)),
    "softplus_beta": lambda x: functional.softplus(x, beta=0.3),
    "softplus_threshold": lambda x: functional.softplus(x, threshold=1),
    "threshold": lambda x: functional.threshold(x, 0.5, -3.0),
    "to_bool": lambda x: x.bool(),
    "where_numbers": lambda x: torch.where(x > 0, x, 0.1),
    "wrapped_angle": lambda x: x % (2 * math.pi),
    "xlog1py": lambda x, y: special.xlog1py(x, y),
}

INTEGERS = {
    "atan2_of_integers": lambda i, j: torch.atan2(i, j),
    "clamp_to_reals": lambda i: i.clamp(-1.5, 2.5),
    "compared_with_real": lambda i: i > 1.5,
    "floor_by_number": lambda i: i // 3,
    "floor_by_real": lambda i: i // 2.5,
    "floor_of_integers": lambda i, j: i // j,
    "floor_of_int32": lambda i, j: (i % 100 - 50).int() // (j % 5 + 1).int(),
    "floor_mode": lambda i, j: torch.div(i, j, rounding_mode="floor"),
    "fmod_of_integers": lambda i, j: torch.fmod(i, j),
    "log1p_of_integers": lambda i: i.log1p(),
    "power_of_integers": lambda i: ((i % 100 - 50) ** 3).double(),
    "real_power_of_integers": lambda i: i**0.5,
    "remainder_by_real": lambda i: i % 2.5,
    "remainder_of_integers": lambda i, j: i % j,
    "scaled": lambda i: i * 0.5,
    "shift_left": lambda i: i << 2,
    "shift_right": lambda i: i >> 1,
    "sign_of_integers": lambda i: i.sign(),
    "true_quotient": lambda i, j: i / j,
    "whole_trunc": lambda i: torch.trunc(i),
    "trunc_mode": lambda i, j: torch.div(i, j, rounding_mode="trunc"),
}

ROWS = {
    **{name: lambda rows, f=function: f(rows, 1) for name, function in _each(torch, _REDUCTIONS).items()},
    **{
        f"empty_{name}": lambda rows, f=function: f(rows[:, :0], 1)
        for name, function in _each(torch, "all any logsumexp mean prod sum").items()
    },
    **{f"norm_{p}": lambda rows, p=p: rows.norm(p, dim=1) for p in (0, 1, 2, 3, math.inf, -math.inf)},
    **{f"vector_norm_{p}": lambda rows, p=p: torch.linalg.vector_norm(rows, p, 1) for p in (0, 0.5, 3, -1, math.inf)},
    **{f"cdist_{p}": lambda finite, p=p: torch.cdist(finite, finite[:3], p) for p in (1.0, 2.0, 3.0, math.inf)},
    **{f"distance_{p}": lambda rows, p=p: torch.pairwise_distance(rows, rows.flip(1), p) for p in (1.0, 2.0, 3.0)},
    **{
        f"scatter_{how}_{own}": lambda rows, index, how=how, own=own: rows.flip(0).scatter_reduce(
            1, index, rows, how, include_self=own
        )
        for how in ("sum", "prod", "mean", "amax", "amin")
        for own in (True, False)
    },
    "addmm_without_term": lambda rows: torch.addmm(rows[:, :2], rows.isnan().to(rows.dtype), rows[:2].T, beta=0),
    "any_at_all": lambda rows: rows.any(),
    "argsort": lambda finite: finite[2:].argsort(1, descending=True)[:, :4],
    "assigned_by_mask": lambda rows: _assigned(rows, rows > 1, 0.1),
    "assigned_column": lambda rows: _assigned(rows, np.s_[:, 1:3], rows[:, :1]),
    "chunk": lambda rows: torch.cat(rows.chunk(4, 1)[::-1], 1),
    "cosine_similarity": lambda rows: functional.cosine_similarity(rows, rows.flip(1)),
    "count_above": lambda rows: (rows > 0).sum(1),
    "cross": lambda rows: torch.linalg.cross(rows[:, :3], rows[:, 3:]),
    "cumsum": lambda rows: rows.cumsum(1),
    "cumsum_of_flags": lambda rows: (rows > 0).cumsum(1),
    "diagonal": lambda rows: rows.diagonal(-1),
    "diagonal_above": lambda rows: rows[None].diagonal(2, -1, 1),
    "diff": lambda rows: rows.diff(),
    "glu": lambda rows: functional.glu(rows),
    "index_add": lambda rows, index: rows.index_add(1, index[0], rows.flip(0), alpha=2),
    "index_put": lambda rows, index: rows.index_put((index[:, 0],), rows.flip(0), accumulate=True),
    "layer_norm": lambda rows: functional.layer_norm(rows, [6]),
    "log_softmax": lambda rows: rows.log_softmax(1),
    "logcumsumexp": lambda rows: rows.logcumsumexp(1),
    "max_position": lambda rows: rows.max(1).indices,
    "max_pool": lambda rows: functional.max_pool1d(rows[:, None], 3, 2, 1),
    "min_value": lambda rows: rows.min(1).values,
    "normalize": lambda rows: functional.normalize(rows),
    "one_hot": lambda index: functional.one_hot(index, 4),
    "roll": lambda rows: rows.roll(-8, 1),
    "scatter_add": lambda rows, index: rows.scatter_add(1, index, rows.flip(0)),
    "searchsorted": lambda finite: torch.searchsorted(finite.sort(1).values, finite[:, :4].contiguous()),
    "softmax": lambda rows: rows.softmax(1),
    "sort": lambda rows: rows.sort(1, descending=True).values,
    "split": lambda rows: torch.cat(rows.split(4, 1)[::-1], 1),
    "split_with_sizes": lambda rows: torch.cat(rows.split([1, 3, 2], 1)[::-1], 1),
    "sum_as_integers": lambda finite: finite.sum(1, dtype=torch.int64),
    "topk": lambda rows: rows.topk(2, largest=False).values,
    "tril": lambda rows: rows.tril(-1),
    "unbind": lambda rows: torch.stack(rows.unbind(1)[::-1]),
    "variance_of_one": lambda rows: rows[:, :1].var(1),
    "variance_uncorrected": lambda rows: rows.var(1, correction=0),
}

PLACES = {
    "aminmax": lambda rows: torch.aminmax(rows, dim=1).min,
    "argmax_of_all": lambda rows: rows.argmax(),
    "argmax_of_flags": lambda rows: (rows > 0).int().argmax(1),
    "dist": lambda finite: torch.dist(finite, finite.flip(0), 3),
    "einsum_diagonal": lambda rows: torch.einsum("ii->i", rows[4:]),
    "embedding": lambda rows, index: functional.embedding(index + 5, rows, padding_idx=6),
    "flags_scaled": lambda rows: (rows > 0) * rows,
    "gather": lambda rows, index: rows.gather(1, index[:7, :2]),
    "index_copy": lambda rows: rows.index_copy(1, torch.tensor([4, 1]), rows[:, :2]),
    "index_fill": lambda rows, index: rows.index_fill(1, index[0, :2], -0.1),
    "instance_norm": lambda rows: functional.instance_norm(rows[None, 5:]),
    "linspace": lambda rows: rows + torch.linspace(-1, 1, 6),
    "logsumexp_of_two_axes": lambda rows: rows.reshape(10, 2, 3).logsumexp((1, 2)),
    "lp_pool": lambda rows: functional.lp_pool1d(rows[:, None], 2, 2),
    "selected_by_mask": lambda rows: rows[rows > 1],
    "max_of_all": lambda rows: rows.max(),
    "mean_of_no_columns": lambda rows: rows[:, :0].mean(0),
    "mse_loss": lambda rows: functional.mse_loss(rows, rows.flip(1), reduction="none"),
    "narrow_from_the_end": lambda rows: rows.narrow(1, -2, 2),
    "nonzero": lambda rows: rows.nonzero(),
    "outer": lambda rows: torch.outer(rows[7], rows[0]),
    "pad_and_crop": lambda rows: functional.pad(rows, (-1, 2), value=-math.inf),
    "prelu": lambda rows: functional.prelu(rows, rows[9]),
    "prod_of_narrow_integers": lambda index: (index.to(torch.uint8) + 100).prod(1),
    "repeat_interleave": lambda rows: rows.repeat_interleave(2, -1),
    "rms_norm": lambda rows: functional.rms_norm(rows, [6]),
    "scatter_number": lambda rows, index: rows.scatter(1, index[:, :1], -math.inf),
    "softmax_in_doubles": lambda rows: rows.softmax(1, dtype=torch.float64),
    "softmin": lambda rows: functional.softmin(rows, 1),
    "std_mean": lambda rows: torch.std_mean(rows, 1)[0],
    "sum_in_doubles": lambda rows: (rows * 1e5 + 0.25).sum(1, dtype=torch.float64) % 1,
    "sum_of_narrow_integers": lambda index: (index.to(torch.uint8) + 100).sum(1),
    "trace": lambda rows: rows[4:].trace(),
    "truncated": lambda finite: finite.long(),
    "unfold": lambda rows: rows.unfold(1, 3, 2),
    "where_of_mixed_types": lambda rows, index: torch.where(rows > 0, index, 0.5),
}

LAYERS = {
    **{
        f"{mode}_{name}": lambda image, mode=mode, options=options: functional.interpolate(image, mode=mode, **options)
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
        for name, options in {"size": {"size": (46, 82)}, "factor": {"scale_factor": (1.7, 0.6)}}.items()
    },
    "adaptive_average": lambda image: functional.adaptive_avg_pool2d(image, (1, 5)),
    "aligned_corners": lambda image: functional.interpolate(image, None, 1.7, "bilinear", align_corners=True),
    "average_overhanging": lambda image: functional.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
    "average_without_padding": lambda image: functional.avg_pool2d(image, 3, 2, 1, True, count_include_pad=False),
    "nearest_on_a_tie": lambda image: functional.interpolate(image[:, :, :6, :8], size=(74, 94)),
    "circular_pad": lambda image: functional.pad(image, (1, 2, 3, 0), "circular"),
    "group_norm": lambda image: functional.group_norm(image, 1),
    "max_overhanging": lambda image: functional.max_pool2d(image, 2, 2, 1, ceil_mode=True),
    "max_places": lambda image: functional.max_pool2d(image.round(), 2, return_indices=True)[1],
    "attention": lambda tokens: attention(tokens, tokens, tokens),
    "attention_causal": lambda tokens: attention(tokens[:, :, :3], tokens, tokens, is_causal=True),
    "attention_grouped": lambda tokens: attention(tokens, tokens[:, :1], tokens[:, 1:], enable_gqa=True),
    "attention_with_bias": lambda tokens, keep: attention(tokens, tokens, tokens, _bias(keep, tokens), scale=0.3),
    "attention_with_mask": lambda tokens, keep: attention(tokens, tokens, tokens, keep),
    "attention_transposed": lambda tokens, keep: attention(
        tokens, tokens.flip(0).reshape(3, 2, 4, 5).transpose(2, 3), tokens, keep
    ),
    "attention_without_heads": lambda tokens, keep: attention(*[tokens[:, 0]] * 3, keep[:, 0]),
    "attention_without_heads_or_mask": lambda tokens: attention(*[tokens[:, 0]] * 3),
}


CASES = ELEMENTS | INTEGERS | ROWS | PLACES | LAYERS
# The exporter of TorchScript has no translation, and says so.
NOT_IN_TORCHSCRIPT = """addcdiv deg2rad entr exp2 frac huber isclose log_ndtr ndtr rad2deg threshold xlog1py
count_nonzero diff dist rms_norm trace nansum nearest-exact_factor nearest-exact_size""".split()  # noqa: SIM905


def _needs(case):
    return [
        name for name, parameter in inspect.signature(case).parameters.items() if parameter.default is parameter.empty
    ]


class Sweep(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.eval()

    def forward(self, x, y, i, j, rows, finite, index, image, tokens, keep):
        given = locals()
        return {f"{name}.": case(*(given[each] for each in _needs(case))) for name, case in self.cases.items()}


def file_of(cases, how, dtype=torch.float32):
    """With its --shape."""
    tensors = inputs(dtype)
    content = saved(Sweep(cases), how, *tensors.values(), dynamic=[None] * len(tensors))
    return content, {name: list(tensor.shape) for name, tensor in tensors.items()}


def compiled(content, folder, **options):
    """By the whole road from a file, but with the PyTorch of this process."""
    (folder / "model.pt").write_bytes(content)
    with mock.patch.object(pytorch, "_convert_elsewhere", convert):
        return sofiegen.compile(folder / "model.pt", **options)


def differences(cases, how, folder, dtype=torch.float32):
    """For each case that differs from PyTorch, how."""
    content, shapes = file_of(cases, how, dtype)
    model, tensors = compiled(content, folder, shape=shapes), inputs(dtype)
    actual = model.run({name: tensor.numpy() for name, tensor in tensors.items()})
    # By PyTorch's own kernels. With AVX-512, oneDNN's gelu gives NaN for infinity.
    with torch.backends.mkldnn.flags(enabled=False):
        wanted = Sweep(cases)(**tensors)
    found = {}
    for (name, case), expected in zip(cases.items(), wanted.values(), strict=True):
        if text := _difference(name, actual[f"{name}."], expected.numpy(), [tensors[each] for each in _needs(case)]):
            found[name] = text
    return found


# Their last step is a subtraction, in PyTorch too, so a result near 0 is only as exact as the terms.
_CANCELLING = (
    "gelu",
    "tanhshrink",
    "ndtr",
    "sinc",
    "layer_norm",
    "group_norm",
    "cross_entropy",
    "log_softmax",
    "logaddexp2",
)


def _difference(name, actual, expected, arguments):
    if name in ("fmod", "remainder"):  # PyTorch's vector code gives up if the quotient overflows.
        expected = np.where(np.isnan(expected) & np.isinf((arguments[0] / arguments[-1]).numpy()), actual, expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype} {actual.shape} for {expected.dtype} {expected.shape}"
    if expected.dtype.kind == "f":
        relative = 1e-5 if expected.dtype == np.float32 else 1e-11
        absolute = (
            relative / 2 if name.startswith(_CANCELLING) or name in LAYERS else 100 * np.finfo(expected.dtype).tiny
        )
        wrong = ~np.isclose(actual, expected, relative, absolute, equal_nan=True)
    else:
        wrong = actual != expected
    places = [tuple(place) for place in np.argwhere(wrong).tolist()]
    examples = {
        f"{[x[place].item() for x in arguments] if arguments[0].shape == wrong.shape else place}: "
        f"{actual[place]} for {expected[place]}"
        for place in places
    }
    return "; ".join(sorted(examples)[:4])
