"""The common operators, each alone, on the shapes that they have in experiments' models."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto

from benchmarks.models.one_operator import SIZES, Operand
from benchmarks.models.one_operator import one_operator as op


def _x(*shape: int | str, dtype: str = "float32") -> Operand:
    return Operand(shape, dtype)


def _w(*shape: int, dtype: str = "float32") -> Operand:
    return Operand(shape, dtype, is_weight=True)


def _as(dtype: str, x: Operand) -> Operand:
    return replace(x, dtype=dtype)


def _positive(x: Operand) -> Operand:
    return replace(x, made_valid=lambda values: np.abs(values) + 1)


def _indices(limit: int, *shape: int | str) -> Operand:
    return Operand(
        shape, "int64", made_valid=lambda values: np.random.default_rng(2).integers(limit, size=values.shape)
    )


_HITS = SIZES["hits"]
_ROWS, _COLUMN, _FLAT = _x("hits", 128), _x("hits", 1), _x("values")
_MOMENTA, _TOKENS, _SCORES = _x("values", 4), _x("jets", 50, 128), _x("jets", 8, 50, 50)
_CLASSES, _PAIRS = _x("edges", 10), _x("jets", 64, 50, 16)
_IMAGE, _PICTURE, _DEEP = _x("images", 64, 56, 56), _x("images", 3, 224, 224), _x("images", 256, 14, 14)
_SIGNAL, _VOLUME = _x("jets", 32, 256), _x("images", 16, 24, 24, 24)
_MASK, _INTEGERS, _DOUBLES = (_as(dtype, _ROWS) for dtype in ("bool", "int64", "float64"))

_ARITHMETIC = [
    op("Add", _ROWS, _ROWS),
    op("Add", _ROWS, _w(128)),
    op("Add", _SCORES, _x("jets", 1, 1, 50)),
    op("Mul", _ROWS, _COLUMN),
    op("Mul", _IMAGE, _w(64, 1, 1)),
    op("Mul", _MOMENTA, _w(4)),
    op("Sub", _x("jets", 50, 1, 3), _x("jets", 1, 50, 3)),
    op("Div", _ROWS, _positive(_ROWS)),
    op("Max", _ROWS, _ROWS),
    op("Pow", _ROWS, 2.0),
    op("Pow", _positive(_ROWS), 1.5),
    op("Add", _INTEGERS, _INTEGERS),
    op("Mul", _as("int32", _ROWS), _as("int32", _ROWS)),
    op("Mod", _INTEGERS, 7),
    op("Add", _DOUBLES, _DOUBLES),
    op("Mul", _DOUBLES, _w(128, dtype="float64")),
]
_FUNCTIONS = [
    *(op(kind, _ROWS) for kind in ("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "Softplus", "HardSwish", "Gelu")),
    *(op(kind, _ROWS) for kind in ("Exp", "Erf", "Sin", "Atan", "Abs", "Floor", "Sign")),
    *(op(kind, _positive(_ROWS)) for kind in ("Log", "Sqrt", "Reciprocal")),
    op("Gelu", _ROWS, approximate="tanh"),
    op("Clip", _ROWS, -1.0, 1.0),
    op("PRelu", _IMAGE, _w(64, 1, 1)),
    *(op(kind, _DOUBLES) for kind in ("Relu", "Exp", "Tanh", "Sigmoid")),
    *(op(kind, _positive(_DOUBLES)) for kind in ("Log", "Sqrt")),
]
_LOGIC = [
    op("Cast", _ROWS, to=TensorProto.INT64),
    op("Cast", _ROWS, to=TensorProto.DOUBLE),
    op("Cast", _ROWS, to=TensorProto.BOOL),
    *(op("Cast", x, to=TensorProto.FLOAT) for x in (_INTEGERS, _as("int32", _ROWS), _MASK, _DOUBLES)),
    op("Cast", _INTEGERS, to=TensorProto.INT32),
    op("Greater", _ROWS, 0.5),
    op("Less", _ROWS, _ROWS),
    op("Equal", _INTEGERS, 0),
    op("IsNaN", _ROWS),
    op("And", _MASK, _MASK),
    op("And", _x("jets", 100, 1, dtype="bool"), _x("jets", 1, 100, dtype="bool")),
    op("Not", _MASK),
    op("Where", _MASK, _ROWS, _ROWS),
    op("Where", _x("jets", 1, 1, 50, dtype="bool"), _SCORES, -1e9),
    op("Where", _MASK, _INTEGERS, _INTEGERS),
    op("NonZero", _as("bool", _FLAT)),
]
_REDUCTIONS = [
    *(op(kind, _TOKENS, [axis]) for kind in ("ReduceSum", "ReduceMax") for axis in range(3)),
    op("ReduceSum", _ROWS),
    op("ReduceSum", _MOMENTA, [1]),
    op("ReduceSum", _MOMENTA, [0]),
    op("ReduceMean", _PAIRS, [3]),
    op("ReduceMean", _IMAGE, [2, 3]),
    op("ReduceMin", _CLASSES, [1]),
    op("ReduceL2", _ROWS, [1]),
    op("ReduceLogSumExp", _ROWS, [1]),
    op("ReduceSum", _INTEGERS, [1]),
    op("ReduceMax", _as("int32", _ROWS), [1]),
    op("ReduceSum", _DOUBLES, [1]),
    op("ReduceSum", _DOUBLES, [0]),
    op("ArgMax", _CLASSES, axis=1),
    op("ArgMax", _ROWS, axis=1),
    op("ArgMax", _IMAGE, axis=1),
    op("ArgMin", _FLAT, axis=0),
    op("CumSum", _ROWS, 1),
    op("CumSum", _ROWS, 0),
    op("CumSum", _CLASSES, 1),
    op("CumSum", _as("int64", _FLAT), 0),
    op("TopK", _x("jets", 100, 100), [16], outputs=2),
    op("TopK", _x("jets", 4096), [100], outputs=2),
]
_NORMALISATIONS = [
    *(op("Softmax", x) for x in (_CLASSES, _ROWS, _SCORES)),
    op("Softmax", _IMAGE, axis=1),
    op("LogSoftmax", _ROWS),
    op("LayerNormalization", _TOKENS, _w(128), _w(128)),
    op("LayerNormalization", _x("edges", 32), _w(32), _w(32)),
    op("BatchNormalization", _IMAGE, _w(64), _w(64), _w(64), _positive(_w(64))),
    op("BatchNormalization", _ROWS, _w(128), _w(128), _w(128), _positive(_w(128))),
    op("InstanceNormalization", _IMAGE, _w(64), _w(64)),
    op("GroupNormalization", _IMAGE, _w(64), _w(64), num_groups=8),
    op("LpNormalization", _ROWS),
]
_POOLING = [
    op("MaxPool", _IMAGE, kernel_shape=[2, 2], strides=[2, 2]),
    op("MaxPool", _x("images", 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    op("MaxPool", _IMAGE, kernel_shape=[3, 3], pads=[1] * 4),
    op("MaxPool", _SIGNAL, kernel_shape=[2], strides=[2]),
    op("MaxPool", _VOLUME, kernel_shape=[2] * 3, strides=[2] * 3),
    op("AveragePool", _IMAGE, kernel_shape=[2, 2], strides=[2, 2]),
    op("AveragePool", _IMAGE, kernel_shape=[3, 3], pads=[1] * 4),
    op("GlobalAveragePool", _x("images", 2048, 7, 7)),
    op("GlobalMaxPool", _IMAGE),
]
_CONVOLUTIONS = [
    op("Conv", _IMAGE, _w(64, 64, 1, 1), _w(64)),
    op("Conv", _DEEP, _w(256, 256, 1, 1), _w(256)),
    op("Conv", _PAIRS, _w(64, 64, 1, 1), _w(64)),
    op("Conv", _IMAGE, _w(128, 64, 1, 1), _w(128), strides=[2, 2]),
    op("Conv", _IMAGE, _w(64, 64, 3, 3), _w(64), pads=[1] * 4),
    op("Conv", _IMAGE, _w(128, 64, 3, 3), _w(128), pads=[1] * 4, strides=[2, 2]),
    op("Conv", _IMAGE, _w(64, 64, 3, 3), _w(64), pads=[2] * 4, dilations=[2, 2]),
    op("Conv", _PICTURE, _w(64, 3, 7, 7), _w(64), pads=[3] * 4, strides=[2, 2]),
    op("Conv", _IMAGE, _w(64, 1, 3, 3), _w(64), pads=[1] * 4, group=64),
    op("Conv", _IMAGE, _w(64, 1, 3, 3), _w(64), pads=[1] * 4, strides=[2, 2], group=64),
    op("Conv", _IMAGE, _w(64, 16, 3, 3), _w(64), pads=[1] * 4, group=4),
    op("Conv", _SIGNAL, _w(32, 32, 1), _w(32)),
    op("Conv", _SIGNAL, _w(32, 32, 5), _w(32), pads=[2, 2]),
    op("Conv", _VOLUME, _w(16, 16, 3, 3, 3), _w(16), pads=[1] * 6),
    op("ConvTranspose", _IMAGE, _w(64, 32, 2, 2), _w(32), strides=[2, 2]),
    op("ConvTranspose", _DEEP, _w(256, 64, 4, 4), _w(64), pads=[1] * 4, strides=[2, 2]),
]
_MOVES = [
    *(op("Resize", _IMAGE, None, [1.0, 1.0, 2.0, 2.0], mode=mode) for mode in ("nearest", "linear")),
    op("Resize", _PICTURE, None, [1.0, 1.0, 0.5, 0.5], mode="linear"),
    op("DepthToSpace", _IMAGE, blocksize=2, mode="CRD"),
    *(op("Pad", _IMAGE, [0, 0, 1, 1] * 2, mode=mode) for mode in ("constant", "reflect")),
    op("Pad", _CLASSES, [0, 1, 0, 0]),
    op("Transpose", _ROWS),
    op("Transpose", _TOKENS, perm=[0, 2, 1]),
    op("Transpose", _x("jets", 50, 8, 16), perm=[0, 2, 1, 3]),
    op("Transpose", _IMAGE, perm=[0, 2, 3, 1]),
    op("Transpose", _x("images", 224, 224, 3), perm=[0, 3, 1, 2]),
    op("Transpose", _PICTURE, perm=[0, 2, 3, 1]),
    op("Transpose", _x("edges", 2, dtype="int64")),
    op("Concat", _ROWS, _ROWS, axis=1),
    op("Concat", _IMAGE, _IMAGE, axis=1),
    op("Concat", _CLASSES, _x("edges", 1), _x("edges", 3), axis=1),
    op("Concat", *[_x(2, "values", dtype="int64")] * 2, axis=1),
    op("Split", _x("jets", 50, 384), outputs=3, axis=2, num_outputs=3),
    op("Split", _MOMENTA, outputs=4, axis=1, num_outputs=4),
    op("Slice", _ROWS, [16], [80], [1]),
    op("Slice", _IMAGE, [0, 0], [56, 56], [2, 3], [2, 2]),
    op("Slice", _ROWS, [-1], [-129], [1], [-1]),
    op("Expand", _x("jets", 1, 128), [1, 50, 1]),
    op("Tile", _x("jets", 64, 50, 1), [1, 1, 1, 16]),
    op("Trilu", _SCORES),
]
_LOOKUPS = [
    op("Gather", _x("hits", 64), _indices(_HITS, "edges")),
    op("Gather", _x("hits", 3), _indices(_HITS, "edges")),
    op("Gather", _x("hits", dtype="int64"), _indices(_HITS, "values")),
    op("Gather", _w(1000, 32), _indices(1000, "jets", 200)),
    op("Gather", _ROWS, _indices(128, 32), axis=1),
    op("GatherElements", _ROWS, _indices(128, "hits", 16), axis=1),
    op("GatherND", _x("hits", 64), _indices(_HITS, "edges", 1)),
    op("Compress", _ROWS, _x("hits", dtype="bool"), axis=0),
    op("OneHot", _indices(16, "edges"), 16, [0.0, 1.0]),
    op("ScatterElements", _x("hits", 64), _indices(_HITS, "edges", 64), _x("edges", 64), reduction="add"),
    *(
        op("ScatterND", _x("hits", 64), _indices(_HITS, "edges", 1), _x("edges", 64), reduction=how)
        for how in ("add", "max")
    ),
]
_PRODUCTS = [
    op("MatMul", _ROWS, _w(128, 128)),
    op("MatMul", _TOKENS, _w(128, 512)),
    op("MatMul", _x("jets", 8, 50, 16), _x("jets", 8, 16, 50)),
    op("MatMul", _SCORES, _x("jets", 8, 50, 16)),
    op("MatMul", _x("edges", 4, 4), _x("edges", 4, 4)),
    op("MatMul", _ROWS, _x(128, 1)),
    op("MatMul", _x(256, 256), _x(256, 256)),
    op("MatMul", _DOUBLES, _w(128, 128, dtype="float64")),
    op("Einsum", _TOKENS, _TOKENS, equation="bik,bjk->bij"),
    op("LSTM", _x(25, "images", 32), _w(1, 512, 32), _w(1, 512, 128), hidden_size=128),
    op("LSTM", _x(25, "jets", 32), _w(1, 256, 32), _w(1, 256, 64), hidden_size=64),
    op("GRU", _x(25, "jets", 32), _w(1, 192, 32), _w(1, 192, 64), hidden_size=64, linear_before_reset=1),
]

OPERATORS = [
    *_ARITHMETIC,
    *_FUNCTIONS,
    *_LOGIC,
    *_REDUCTIONS,
    *_NORMALISATIONS,
    *_POOLING,
    *_CONVOLUTIONS,
    *_MOVES,
    *_LOOKUPS,
    *_PRODUCTS,
]
