// Arithmetic on sizes, and the few numbers that every back end needs.
#pragma once

#include "sofie/core/platform.hxx"

namespace sofie_runtime {
namespace {

using std::size_t;

constexpr float infinity = __builtin_inff();
constexpr float not_a_number = __builtin_nanf("");

// Hides the product from the compiler, which would otherwise fuse it with a following sum on some processors.
template <class T>
SOFIE_ANYWHERE T rounded_product(T a, T b) {
  T product = a * b;
#if defined(__CUDA_ARCH__)
  product = std::is_same_v<T, float> ? __fmul_rn(a, b) : __dmul_rn(a, b);
#elif defined(SOFIE_ON_DEVICE)  // SYCL's binding turns fusing off altogether.
#elif defined(__x86_64__)
  asm("" : "+x"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
}

// A size that is known when compiling, to pass where a size_t would do.
template <size_t Value>
using Fixed = std::integral_constant<size_t, Value>;
template <size_t Value>
constexpr Fixed<Value> fixed{};

// The value of such a size, and 0 for a size_t.
template <class Size>
constexpr size_t value_if_fixed = 0;
template <size_t Value>
constexpr size_t value_if_fixed<Fixed<Value>> = Value;

constexpr size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }
constexpr size_t round_up(size_t a, size_t b) { return divide_up(a, b) * b; }
constexpr size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
constexpr size_t larger(size_t a, size_t b) { return a < b ? b : a; }

}  // namespace
}  // namespace sofie_runtime
