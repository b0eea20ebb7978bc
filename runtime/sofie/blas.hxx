// The blas back end's matrix product: any BLAS with the Fortran interface.
#pragma once

#include "sofie/cpu/map.hxx"
#include "sofie/cpu/product/matmul.hxx"
#include "sofie/cpu/session.hxx"

// The last two arguments are the string lengths that Fortran compilers expect.
extern "C" void sgemm_(const char* transpose_a, const char* transpose_b, const std::int64_t* m, const std::int64_t* n,
                       const std::int64_t* k, const float* alpha, const float* a, const std::int64_t* lda,
                       const float* b, const std::int64_t* ldb, const float* beta, float* c, const std::int64_t* ldc,
                       std::size_t, std::size_t);

namespace sofie_runtime {
namespace {

// Little-endian, these bytes are the same number to a BLAS with 32-bit integers and to one with 64-bit integers.
// The loader may well choose the second, if a SYCL model in the program uses oneMKL.
inline std::int64_t blas_integer(size_t size) {
  if (size > size_t{INT32_MAX}) {
    raise<std::length_error>(
        {"A matrix size of ", Decimal(size), " is more than BLAS can take. Use smaller batches, or the cpu back end."});
  }
  return static_cast<std::int64_t>(size);
}

// The same contract as matmul.
template <class Layout, class Rows, class Columns, class Depth, class Epilogue = Unchanged>
void blas_matmul(Rows rows, Columns columns, Depth depth, Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                 const Epilogue& epilogue = {}) {
  const std::int64_t m = blas_integer(rows), n = blas_integer(columns), k = blas_integer(depth);
  if (m == 0 || n == 0) return;
  // A matrix of one row has no stride, but BLAS checks that it is given a possible one.
  const std::int64_t lda = blas_integer(larger(a.row_stride, larger(depth, 1)));
  const std::int64_t ldb = blas_integer(larger(b.row_stride, columns));
  const std::int64_t ldc = blas_integer(larger(c.row_stride, columns));
  const float one = 1.0f, zero = 0.0f;
  // BLAS is column-major, so it sees each matrix transposed: c' = b' * a'.
  sgemm_("N", "N", &n, &m, &k, &one, b.data, &ldb, a.data, &lda, &zero, c.data, &ldc, 1, 1);

  if constexpr (!std::is_same_v<Epilogue, Unchanged>) {
    map<Layout>(rows, columns, [=](auto at) SOFIE_INLINE {
      const size_t offset = at.row * c.row_stride;
      at.store(epilogue(at, at.load(c.data, offset)), c.data, offset);
    });
  }
}

}  // namespace
}  // namespace sofie_runtime
