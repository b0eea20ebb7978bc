"""A compiled model in Python."""

from __future__ import annotations

import ctypes
import itertools
import mmap
import os
import platform
import secrets
import weakref
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import BuildError
from sofiegen.ir.dtypes import DType, carrier
from sofiegen.jit import cache
from sofiegen.jit.build import remedy
from sofiegen.jit.inputs import dynamic_sizes, input_arrays
from sofiegen.jit.signature import Signature

if TYPE_CHECKING:
    from sofiegen.backends.session.interface import Interface

_LARGEST_COPY = 2**18
_NO_AXIS = ctypes.c_size_t(-1).value


def _check(message: bytes | None) -> None:
    if message is not None:
        raise ValueError(message.decode(errors="replace"))


def _held(path: Path) -> bytes | mmap.mmap:
    """A file's content, which outlives the cache. A mapping takes no memory, but does take a file descriptor."""
    with path.open("rb") as file:
        return file.read() if path.stat().st_size <= _LARGEST_COPY else mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def _address(array: NDArray[Any]) -> int:
    """Through a buffer where that is allowed, as `array.ctypes` costs more than a small model does."""
    is_plain = array.size and array.flags.writeable
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if is_plain else array.ctypes.data


class _Plan(NamedTuple):
    """What follows from the inputs' shapes, which are mostly those of the call before."""

    shapes: list[tuple[int, ...]]
    sizes: ctypes.Array[ctypes.c_size_t]
    extents: ctypes.Array[ctypes.c_size_t]
    results: list[tuple[tuple[int, ...], DType]]


class CompiledModel:
    """Made by `sofiegen.compile`. `run` is safe from many threads at once, and releases the GIL.

    A pickle holds the built library and the weights, so it needs no model file, cache or compiler where it is loaded.
    """

    def __init__(
        self, library: Path, interface: Signature | Interface, weights_path: str, backend: str = "cpu"
    ) -> None:
        self._signature = interface if isinstance(interface, Signature) else Signature.of(interface)
        outputs = self._signature.outputs
        self._types = [(name, np.dtype(dtype)) for name, (_, dtype, _) in outputs.items()]
        self._growing = [number for number, (_, _, grows) in enumerate(outputs.values()) if grows]
        self._pointers = ctypes.c_void_p * (len(self._signature.inputs) + len(outputs))
        self._last_plan: _Plan | None = None
        self._backend = backend
        try:
            self._files = [_held(Path(path)) for path in (library, weights_path) if path]
            self._library = ctypes.CDLL(str(library))
        except OSError as error:
            raise BuildError(f"{error}. {remedy(backend)}") from None
        self._takes_doubles = self._signature.training is not None
        for name in ("sofie_open", "sofie_isa", "sofie_shapes", "sofie_run", *["sofie_doubles"] * self._takes_doubles):
            getattr(self._library, name).restype = ctypes.c_char_p
        self._session = ctypes.c_void_p()
        _check(self._library.sofie_open(os.fsencode(weights_path), ctypes.byref(self._session)))
        # Not at exit, when another thread may still be in a call.
        weakref.finalize(self, self._library.sofie_close, self._session).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        files = [content[:] for content in self._files]
        return _unpickled, (asdict(self._signature), self._backend, platform.machine(), *files)

    @property
    def isa(self) -> str:
        """The instruction set in use, such as "avx2", or the name of the device."""
        return str(self._library.sofie_isa(self._session).decode())

    @property
    def feature_names(self) -> list[str]:
        """The columns that a forest takes from a table. Empty if the model does not name them."""
        return list(self._signature.feature_names)

    def run(self, inputs: Any, *, seed: int | None = None) -> dict[str, NDArray[Any]]:
        """The outputs by name. Without a seed, random operators get a fresh one.

        `inputs` is a dict of arrays or tables by name or, for a model with one input, just the array or the table.
        """
        arrays = input_arrays(self._signature, inputs)
        shapes = [array.shape for array in arrays]
        plan = self._last_plan
        if plan is None or plan.shapes != shapes:
            plan = self._last_plan = self._plan(shapes)
        results = [np.empty(shape, dtype) for shape, dtype in plan.results]
        pointers = self._pointers(*map(_address, arrays + results))
        extents = type(plan.extents)() if self._growing else plan.extents
        if seed is None:
            seed = secrets.randbits(64) if self._signature.is_random else 0
        is_double = self._takes_doubles and arrays[0].itemsize == 8
        run = self._library.sofie_doubles if is_double else self._library.sofie_run
        _check(run(self._session, plan.sizes, pointers, extents, ctypes.c_uint64(seed)))
        for number in self._growing:
            results[number] = grown = np.empty(*self._forms(extents)[number])
            ctypes.memmove(grown.ctypes.data, pointers[len(arrays) + number] or 0, grown.nbytes)
        if self._growing:
            self._library.sofie_copied()
        return {name: y.astype(dtype, copy=False) for (name, dtype), y in zip(self._types, results, strict=True)}

    def _plan(self, shapes: list[tuple[int, ...]]) -> _Plan:
        sizes = (ctypes.c_size_t * len(self._signature.sizes))(*dynamic_sizes(self._signature, shapes))
        extents = (ctypes.c_size_t * sum(rank for rank, _, _ in self._signature.outputs.values()))()
        _check(self._library.sofie_shapes(sizes, extents))
        return _Plan(shapes, sizes, extents, self._forms(extents))

    def _forms(self, extents: Iterable[int]) -> list[tuple[tuple[int, ...], DType]]:
        remaining, outputs = iter(extents), self._signature.outputs.values()
        return [
            (tuple(n for n in itertools.islice(remaining, rank) if n != _NO_AXIS), carrier(np.dtype(dtype)))
            for rank, dtype, _ in outputs
        ]


def _unpickled(
    signature: dict[str, Any], backend: str, machine: str, library: bytes, weights: bytes = b""
) -> CompiledModel:
    advice = "Call sofiegen.compile on this machine instead."
    if machine != platform.machine():
        raise BuildError(f"this model was compiled for {machine}, and cannot run on {platform.machine()}. {advice}")
    weights_path = str(cache.stored(weights, ".safetensors")) if weights else ""
    library_path = cache.stored(library, ".so")
    try:
        return CompiledModel(library_path, Signature.from_dict(signature), weights_path, backend)
    except BuildError as error:
        raise BuildError(f"{str(error).removesuffix(remedy(backend))}It was compiled elsewhere. {advice}") from None
