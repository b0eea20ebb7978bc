"""A compiled model in Python."""

import ctypes
import itertools
import os
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sofiegen import readers
from sofiegen.errors import BuildError, located
from sofiegen.ir.graph import Graph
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
    files["binding.cxx"] = write_binding(translation.interface, included=list(files)[-1])
    library = build_library(files, "binding.cxx", options.backend)
    if options.weights == "embed":
        return CompiledModel(library, translation.interface.graph, "")
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as weights:
        weights.write(translation.weights)
        weights.flush()
        return CompiledModel(library, translation.interface.graph, weights.name)


def _check(message: bytes | None) -> None:
    if message is not None:
        raise ValueError(message.decode(errors="replace"))


class CompiledModel:
    """Made by `sofiegen.compile`. `run` is safe from many threads at once."""

    def __init__(self, library: Path, graph: Graph, weights_path: str) -> None:
        self._inputs = {name: tensor.shape for name, tensor in graph.inputs.items()}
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

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """The outputs by name, for the inputs by name."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the model's inputs are {list(self._inputs)}, but {list(inputs)} were given")
        arrays = {
            name: np.require(
                np.asarray(inputs[name]).astype(np.float32, casting="same_kind", copy=False), None, ["C", "A"]
            )
            for name in self._inputs
        }
        sizes = (ctypes.c_size_t * len(self._sizes))(*self._dynamic_sizes(arrays))
        extents = (ctypes.c_size_t * sum(rank for rank, _ in self._outputs.values()))()
        _check(self._library.sofie_shapes(sizes, extents))
        remaining = iter(extents)
        outputs = {
            name: np.empty(tuple(itertools.islice(remaining, rank)), dtype)
            for name, (rank, dtype) in self._outputs.items()
        }
        pointers = [array.ctypes.data for array in (*arrays.values(), *outputs.values())]
        _check(self._library.sofie_run(self._session, sizes, (ctypes.c_void_p * len(pointers))(*pointers)))
        return outputs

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
