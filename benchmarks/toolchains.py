"""The device compilers under $SOFIE_TOOLS, and their matrix libraries. The tests use them too."""

COMPILERS = {"sycl": "sycl/bin/icpx", "cuda": "cuda/bin/nvcc"}
LIBRARY_NAMES = {"sycl": "oneMKL", "cuda": "cuBLAS"}
LIBRARY_FLAGS = {
    "sycl": "-DSOFIE_ONEMKL -DMKL_ILP64 -l:libmkl_sycl_blas.so.5 -l:libmkl_intel_ilp64.so.2 "
    "-l:libmkl_tbb_thread.so.2 -l:libmkl_core.so.2 -ltbb -lOpenCL",
    "cuda": "-DSOFIE_CUBLAS -l:libcublas.so.13",
}
