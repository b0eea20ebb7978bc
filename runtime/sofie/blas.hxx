// The blas back end's matrix product: any BLAS with the Fortran interface and 32-bit integers.
#pragma once

#include "map.hxx"
#include "matmul.hxx"
#include "session.hxx"

// The last two arguments are the string lengths that Fortran compilers expect.
extern "C" void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n, const int* k,
                       const float* alpha, const float* a, const int* lda, const float* b, const int* ldb,
                       const float* beta, float* c, const int* ldc, std::size_t, std::size_t);

namespace sofie_runtime {
namespace {

inline int blas_integer(size_t size) {
  if (size > size_t{INT32_MAX}) {
    raise<std::length_error>(
        {"A matrix size of ", Decimal(size), " is more than BLAS can take. Use smaller batches, or the cpu back end."});
  }
  return static_cast<int>(size);
}

// The same contract as matmul.
template <class Layout, class Rows, class Columns, class Depth, class Epilogue = Unchanged>
void blas_matmul(Rows rows, Columns columns, Depth depth, Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                 const Epilogue& epilogue = {}) {
  const int m = blas_integer(rows), n = blas_integer(columns), k = blas_integer(depth);
  if (m == 0 || n == 0) return;
  // A matrix of one row has no stride, but BLAS checks that it is given a possible one.
  const int lda = blas_integer(larger(a.row_stride, larger(depth, 1)));
  const int ldb = blas_integer(larger(b.row_stride, columns));
  const int ldc = blas_integer(larger(c.row_stride, columns));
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
