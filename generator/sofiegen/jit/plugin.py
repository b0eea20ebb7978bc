"""Opens a plug-in through its C descriptor. The structures are those of <sofie/model.h>."""

import os
import struct
import weakref
from collections.abc import Callable, Sequence
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    byref,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
    memmove,
    string_at,
)
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import BuildError
from sofiegen.ir.dtypes import DType
from sofiegen.jit.build import remedy
from sofiegen.limits import MOST_AXES

_FROM_DATA, _FIRST_SIZE = -2, -3
_Run = CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_char_p, c_char_p, c_char_p, c_uint64)


class _Error(Structure):
    _fields_ = (("status", c_int), ("message", c_char_p))


class _Tensor(Structure):
    _fields_ = (
        ("name", c_void_p),
        ("name_length", c_size_t),
        ("type", c_char_p),
        ("element_size", c_size_t),
        ("rank", c_size_t),
        ("extents", c_int64 * MOST_AXES),
    )


class _Shape(Structure):
    _fields_ = (("rank", c_size_t), ("extents", c_size_t * MOST_AXES))


class GrowingArray(Structure):
    """A sofie_array: an output whose size depends on the data."""

    _fields_ = (
        ("data", c_void_p),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("reserved", c_void_p * 8),
        ("shape", _Shape),
    )

    def copy(self, dtype: DType) -> NDArray[Any]:
        array = np.empty(self.shape.extents[: self.shape.rank], dtype)
        memmove(address(array), self.data or 0, array.nbytes)
        return array

    def __del__(self) -> None:
        if self.release:
            self.release(addressof(self))


class _Property(Structure):
    _fields_ = (("key", c_void_p), ("key_length", c_size_t), ("value", c_void_p), ("value_length", c_size_t))


class _Descriptor(Structure):
    _fields_ = (
        ("version", c_int),
        ("is_random", c_int),
        ("size", c_size_t),
        ("name", c_char_p),
        ("size_count", c_size_t),
        ("size_names", POINTER(c_char_p)),
        ("input_count", c_size_t),
        ("inputs", POINTER(_Tensor)),
        ("output_count", c_size_t),
        ("outputs", POINTER(_Tensor)),
        ("feature_count", c_size_t),
        ("feature_names", POINTER(c_char_p)),
        ("open", CFUNCTYPE(c_void_p, c_char_p, c_void_p)),
        ("close", CFUNCTYPE(None, c_void_p)),
        ("isa", CFUNCTYPE(c_char_p, c_void_p)),
        ("output_shapes", CFUNCTYPE(c_void_p, c_char_p, c_void_p)),
        ("run", _Run),
        ("run_doubles", _Run),
        ("free_error", CFUNCTYPE(None, c_void_p)),
        ("open_bytes", CFUNCTYPE(c_void_p, c_char_p, c_size_t, c_void_p)),
        ("metadata", CFUNCTYPE(POINTER(_Property), c_void_p, c_void_p)),
        ("open_beside", CFUNCTYPE(c_void_p, c_char_p, c_void_p)),
        ("run_each", CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t, c_char_p, c_char_p, c_char_p, c_uint64)),
    )


class Plugin:
    """A loaded library, with one session."""

    def __init__(self, library: Path, weights_path: str, backend: str) -> None:
        try:
            self.library = CDLL(str(library))
        except OSError as error:
            raise BuildError(f"{error}. {remedy(backend)}") from None
        self.library.sofie_plugin.restype = POINTER(_Descriptor)
        self._model = model = self.library.sofie_plugin().contents
        self.run, self.run_doubles, self.is_random = model.run, model.run_doubles, bool(model.is_random)
        self.run_each = model.run_each

        self.sizes = [name.decode(errors="surrogateescape") for name in model.size_names[: model.size_count]]
        self.inputs: dict[str, tuple[list[int | str], DType]] = {
            _name(x): ([n if n >= 0 else self.sizes[_FIRST_SIZE - n] for n in x.extents[: x.rank]], _dtype(x))
            for x in model.inputs[: model.input_count]
        }
        outputs = model.outputs[: model.output_count]
        self.outputs = {_name(y): _dtype(y) for y in outputs}
        self.growing = [number for number, y in enumerate(outputs) if _FROM_DATA in y.extents[: y.rank]]

        self.session = c_void_p()
        self.check(model.open(os.fsencode(weights_path), byref(self.session)))
        # Not at exit, when another thread may still be in a call.
        weakref.finalize(self, model.close, self.session).atexit = False

    @property
    def isa(self) -> str:
        return str(self._model.isa(self.session).decode())

    @property
    def metadata(self) -> dict[str, str]:
        count = c_size_t()
        entries = self._model.metadata(self.session, byref(count))[: count.value]
        return {_text(each.key, each.key_length): _text(each.value, each.value_length) for each in entries}

    def output_shapes(self, sizes: Sequence[int]) -> list[list[int]]:
        shapes = (_Shape * len(self.outputs))()
        self.check(self._model.output_shapes(packed(sizes), shapes))
        return [shape.extents[: shape.rank] for shape in shapes]

    def check(self, error: int | None) -> None:
        """Takes what a function of the descriptor gave."""
        if error:
            message = _Error.from_address(error).message.decode(errors="replace")
            self._model.free_error(error)
            raise ValueError(message)


def packer(length: int) -> Callable[..., bytes]:
    """Makes C arrays of sizes or of addresses, much sooner than ctypes does."""
    return struct.Struct(f"{length}N").pack


def packed(words: Sequence[int]) -> bytes:
    return packer(len(words))(*words)


def address(array: NDArray[Any] | GrowingArray) -> int:
    """Through a buffer where that is allowed, as `array.ctypes` costs more than a small model does."""
    if isinstance(array, np.ndarray) and not (array.size and array.flags.writeable):
        return array.ctypes.data
    return addressof(c_char.from_buffer(array))  # type: ignore[arg-type]


def _name(tensor: _Tensor) -> str:
    return _text(tensor.name, tensor.name_length)


def _text(start: int, length: int) -> str:
    return string_at(start, length).decode(errors="surrogateescape")


def _dtype(tensor: _Tensor) -> DType:
    dtype: DType = np.dtype(tensor.type.decode())
    return dtype
