"""The floating-point exceptions that experiments trap, as the C library sees them."""

import ctypes
import platform
from unittest import mock

import numpy as np

_LIBM = ctypes.CDLL("libm.so.6")
_BITS = {"x86_64": (1, 4, 8), "aarch64": (1, 2, 4)}[platform.machine()]
_FLAGS = dict(zip(("invalid", "divide-by-zero", "overflow"), _BITS, strict=True))


def run_with_exceptions(compiled, inputs, **options):
    """The outputs, and the exceptions that the C++ raised. NumPy clears the flags, so they are read right after it."""
    call, raised = compiled._plugin.run, []

    def watched(*arguments):
        _LIBM.feclearexcept(sum(_BITS))
        result = call(*arguments)
        raised.append([name for name, bit in _FLAGS.items() if _LIBM.fetestexcept(bit)])
        return result

    with mock.patch.object(compiled._plugin, "run", watched):
        outputs = compiled.run(inputs, **options)
    (flags,) = raised
    return outputs, flags


def are_ordinary(arrays):
    """Finite, and with squares that are."""
    return all((np.abs(np.asarray(array).astype(np.float64)) < 1e19).all() for array in arrays)
