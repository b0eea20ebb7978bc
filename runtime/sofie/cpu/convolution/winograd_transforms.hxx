// Winograd's minimal filtering along one axis, on six points: 0, a, -a, b, -b and infinity.
// Six inputs and a kernel of 3, 4 or 5 taps give 4, 3 or 2 outputs for six multiplications.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

namespace winograd {

constexpr size_t points = 6;

// These lose less accuracy than the usual 1 and 2, and their powers are still exact in a float.
constexpr float a = 0.625f, b = 1.5f;

constexpr size_t outputs_for(size_t taps) { return points + 1 - taps; }

// Evaluates the kernel as a polynomial at each point, and scales it for Lagrange interpolation.
inline void transform_kernel(const double* kernel, size_t taps, double (&result)[points]) {
  constexpr double a2 = a * a, b2 = b * b, scale_a = 1 / (2 * a2 * (a2 - b2)), scale_b = 1 / (2 * b2 * (b2 - a2));
  constexpr double at[] = {0, a, -a, b, -b}, scale[] = {1 / (a2 * b2), scale_a, scale_a, scale_b, scale_b};
  for (size_t point = 0; point + 1 < points; ++point) {
    double value = 0;
    for (size_t tap = taps; tap-- > 0;) value = rounded_product(value, at[point]) + kernel[tap];
    result[point] = rounded_product(value, scale[point]);
  }
  result[points - 1] = kernel[taps - 1];
}

// Each result weighs the inputs by the coefficients of the polynomial whose roots are the other finite points.
template <class V>
SOFIE_INLINE inline void transform_input(V (&x)[points]) {
  const V minus_a2(-a * a), minus_b2(-b * b);
  const V even_a = multiply_add(minus_b2, x[2], x[4]), odd_a = multiply_add(minus_b2, x[1], x[3]);
  const V even_b = multiply_add(minus_a2, x[2], x[4]), odd_b = multiply_add(minus_a2, x[1], x[3]);
  x[0] = multiply_add(minus_a2, multiply_add(minus_b2, x[0], x[2]), even_a);
  x[5] = multiply_add(minus_a2, odd_a, multiply_add(minus_b2, x[3], x[5]));
  x[1] = multiply_add(V(a), odd_a, even_a);
  x[2] = multiply_add(V(-a), odd_a, even_a);
  x[3] = multiply_add(V(b), odd_b, even_b);
  x[4] = multiply_add(V(-b), odd_b, even_b);
}

// Calls store(i, output i) for i < count. It weighs each product by its point to the power i.
template <class V, class Store>
SOFIE_INLINE inline void transform_output(const V (&m)[points], size_t count, const Store& store) {
  const V even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  const auto last = [&](float power_a, const V& of_a, float power_b, const V& of_b)
                        SOFIE_INLINE { return multiply_add(V(power_a), of_a, multiply_add(V(power_b), of_b, m[5])); };
  store(0, m[0] + even_a + even_b);
  if (count == 2) return store(1, last(a, odd_a, b, odd_b));
  store(1, multiply_add(V(a), odd_a, V(b) * odd_b));
  if (count == 3) return store(2, last(a * a, even_a, b * b, even_b));
  store(2, multiply_add(V(a * a), even_a, V(b * b) * even_b));
  store(3, last(a * a * a, odd_a, b * b * b, odd_b));
}

}  // namespace winograd

}  // namespace
}  // namespace sofie_runtime
