"""A compiled model in Python."""

import ctypes
import itertools
import os
import secrets
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sofiegen import readers
from sofiegen.backends.interface import Interface
from sofiegen.errors import BuildError, located
from sofiegen.ir.dtypes import DType, carrier, is_float
from sofiegen.ir.size import Size, show
from sofiegen.jit.binding import write_binding
from sofiegen.jit.build import build_library
from sofiegen.options import Flags, Options
from sofiegen.pipeline import translate


def compile(source: readers.Source, **flags: Unpack[Flags]) -> "CompiledModel":
    """Generate a model's C++, build it with $CXX and load it. The keywords are the command line's flags."""
    with located(readers.describe(source)):
        options = Options(**flags)
        translation = translate(source, options, "model.hxx", "model.safetensors")
    files = {"model.hxx": translation.header}
    if translation.source:
        files["model.cxx"] = translation.source
    files["binding.cxx"] = write_binding(translation.interface, list(files)[-1], header_only=options.header_only)
    library = build_library(files, "binding.cxx", options.backend)
    if options.weights == "embed":
        return CompiledModel(library, translation.interface, "")
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as weights:
        weights.write(translation.weights)
        weights.flush()
        return CompiledModel(library, translation.interface, weights.name)


def _check(message: bytes | None) -> None:
    if message is not None:
        raise ValueError(message.decode(errors="replace"))


def _converted(name: str, given: ArrayLike, dtype: DType) -> NDArray[Any]:
    array = np.asarray(given)
    with np.errstate(invalid="ignore"):
        converted = array.astype(carrier(dtype), casting="same_kind" if is_float(dtype) else "unsafe", copy=False)
    if not is_float(dtype) and converted is not array and not np.array_equal(converted, array):
        raise ValueError(f"input {name!r} takes {dtype}, which cannot hold all of the values given")
    return np.require(converted, None, ["C", "A"])


class CompiledModel:
    """Made by `sofiegen.compile`. `run` is safe from many threads at once."""

    def __init__(self, library: Path, interface: Interface, weights_path: str) -> None:
        graph = interface.graph
        self._inputs = {name: tensor.shape for name, tensor in graph.inputs.items()}
        self._input_types = {name: tensor.dtype for name, tensor in graph.inputs.items()}
        self._grows = interface.grows
        self._outputs = {name: (tensor.rank, tensor.dtype) for name, tensor in graph.outputs.items()}
        self._sizes = list(graph.sizes)
        try:
            self._library = ctypes.CDLL(str(library))
        except OSError as error:
            raise BuildError(f"{error}. Check CXX and, for the blas back end, SOFIE_BLAS_LIBS.") from None
        for name in ("sofie_open", "sofie_isa", "sofie_shapes", "sofie_run"):
            getattr(self._library, name).restype = ctypes.c_char_p
        self._session = ctypes.c_void_p()
        _check(self._library.sofie_open(os.fsencode(weights_path), ctypes.byref(self._session)))
        # Not at exit, when another thread may still be in a call.
        weakref.finalize(self, self._library.sofie_close, self._session).atexit = False

    @property
    def isa(self) -> str:
        """The instruction set in use, such as "avx2"."""
        return str(self._library.sofie_isa(self._session).decode())

    def run(self, inputs: Mapping[str, ArrayLike], *, seed: int | None = None) -> dict[str, NDArray[Any]]:
        """The outputs by name, for the inputs by name. Without a seed, random operators get a fresh one."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the model's inputs are {list(self._inputs)}, but {list(inputs)} were given")
        arrays = {name: _converted(name, inputs[name], dtype) for name, dtype in self._input_types.items()}
        sizes = (ctypes.c_size_t * len(self._sizes))(*self._dynamic_sizes(arrays))
        extents = (ctypes.c_size_t * sum(rank for rank, _ in self._outputs.values()))()
        _check(self._library.sofie_shapes(sizes, extents))
        results = [np.empty(shape, carrier(dtype)) for shape, dtype in self._forms(extents)]
        tensors = [*arrays.values(), *results]
        pointers = (ctypes.c_void_p * len(tensors))(*(array.ctypes.data for array in tensors))
        chosen = ctypes.c_uint64(secrets.randbits(64) if seed is None else seed)
        _check(self._library.sofie_run(self._session, sizes, pointers, extents, chosen))
        for number, (shape, dtype) in enumerate(self._forms(extents)):
            if self._grows[number]:
                results[number] = grown = np.empty(shape, carrier(dtype))
                ctypes.memmove(grown.ctypes.data, pointers[len(arrays) + number] or 0, grown.nbytes)
            results[number] = results[number].astype(dtype, copy=False)
        return dict(zip(self._outputs, results, strict=True))

    def _forms(self, extents: Iterable[int]) -> list[tuple[tuple[int, ...], DType]]:
        remaining = iter(extents)
        return [(tuple(itertools.islice(remaining, rank)), dtype) for rank, dtype in self._outputs.values()]

    def _dynamic_sizes(self, arrays: dict[str, NDArray[Any]]) -> list[int]:
        found: dict[Size, int] = {}
        for name, shape in self._inputs.items():
            given = arrays[name].shape
            wanted = tuple(
                size if isinstance(size, int) else found.setdefault(size, extent)
                for size, extent in zip(shape, given, strict=False)
            )
            if len(given) != len(shape) or given != wanted:
                known = "".join(f", with {size} = {found[size]}" for size in dict.fromkeys(shape) if size in found)
                raise ValueError(f"input {name!r} has shape {show(given)}, but the model takes {show(shape)}{known}")
        return [found[size] for size in self._sizes]
