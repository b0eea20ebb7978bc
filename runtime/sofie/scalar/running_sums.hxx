// CumSum along rows, which the CPU and devices share.
#pragma once

#include "sofie/scalar/arithmetic.hxx"

namespace sofie_runtime {
namespace {

// With `exclusive`, each sum leaves out its own element.
template <class T>
SOFIE_ANYWHERE void running_sum(size_t count, bool exclusive, const T* x, T* y) {
  T sum = 0;
  if (exclusive && count != 0) y[0] = sum;
  for (size_t i = 0; i + exclusive < count; ++i) y[i + exclusive] = sum = scalar::add(sum, x[i]);
}

// Out of line for the same reason as scalar::run.
template <class T>
[[gnu::noinline]] void running_sums(size_t rows, size_t count, bool exclusive, const T* x, T* y) {
  for (size_t row = 0; row < rows; ++row) running_sum(count, exclusive, x + row * count, y + row * count);
}

}  // namespace
}  // namespace sofie_runtime
