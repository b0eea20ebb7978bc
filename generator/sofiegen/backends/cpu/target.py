"""The cpu target packs constant weights for its own kernels. The blas target hands every product to a library."""

from dataclasses import replace

from sofiegen.backends.target import Lowering, Target, Toolchain


def _with_own_kernels() -> Lowering:
    from sofiegen.backends.cpu.passes import FOR_OWN_KERNELS
    from sofiegen.backends.cpu.printer import CpuPrinter

    return Lowering(FOR_OWN_KERNELS, CpuPrinter("cpu.hxx", matmul_kernel="matmul"))


def _with_blas() -> Lowering:
    from sofiegen.backends.cpu.passes import FOR_BLAS
    from sofiegen.backends.cpu.printer import CpuPrinter

    return Lowering(FOR_BLAS, CpuPrinter("blas.hxx", matmul_kernel="blas_matmul"))


_HOST = Toolchain("host", "CXX", ("-fPIC", "-fvisibility=hidden"))

CPU = Target("cpu", _with_own_kernels, _HOST, can_be_header_only=True, can_be_reproducible=True)
BLAS = Target("blas", _with_blas, replace(_HOST, libraries_variable="SOFIE_BLAS_LIBS", default_libraries="-lblas"))
