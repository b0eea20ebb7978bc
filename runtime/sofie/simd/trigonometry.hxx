// Circular and hyperbolic functions. sin, cos and atan are written as those of simd/math.hxx are.
// The rarer ones are the C library's in double precision, rounded to float.
#pragma once

#include "sofie/simd/math.hxx"

namespace sofie_runtime {
namespace {

// Up to here, a whole number of quarter turns has at most 12 bits.
constexpr float largest_reduced_angle = 4096.0f;

// sin(|x| + turns * pi / 2), where |x| is at most largest_reduced_angle.
template <class V>
SOFIE_INLINE inline V shifted_sine(const V& x, std::uint32_t turns) {
  using B = Bits<V::width>;
  const V angle = at_most(abs(x), V(largest_reduced_angle));
  const V shifted = multiply_add(angle, V(0.63661977f), V(integer_shift));
  const V n = shifted - integer_shift;
  // r = angle - n * pi / 2. The first three parts of pi / 2 have 12 bits, so their products are exact.
  V r = multiply_add(n, V(-0x1.922p0f), angle);
  r = multiply_add(n, V(0x1.2aep-18f), r);
  r = multiply_add(n, V(0x1.deap-31f), r);
  r = multiply_add(n, V(-0x1.184698p-44f), r);
  const V square = r * r;
  // (sin r - r) / r^3 and (cos r - 1) / r^2 as functions of r^2, for r in [-0.787, 0.787]
  const V sine_tail = polynomial(square, -0.16666654f, 0.008332106f, -0.00019507846f);
  const V cosine_tail = polynomial(square, -0.5f, 0.041666646f, -0.0013887308f, 2.4432107e-05f);
  const V sine = multiply_add(r * square, sine_tail, r), cosine = multiply_add(square, cosine_tail, V(1.0f));
  const B quadrant = to_bits(shifted) + turns;
  const V value = where(B(0u) - (quadrant & B(1u)), cosine, sine);
  return from_bits(bit_xor(to_bits(value), (quadrant << 30) & B(sign_bit)));
}

// Replaces only the lanes whose angle is too large to reduce, so no result depends on its neighbours.
template <class V, class Exact>
SOFIE_INLINE inline V exact_where_large(const V& x, V result, const Exact& exact) {
  const V large = where(less(V(largest_reduced_angle), abs(x)), V(1.0f), V(0.0f));
  if (__builtin_expect(sum_of_lanes(large) != 0.0f, 0)) {
    float angles[V::width], results[V::width];
    x.store(angles);
    for (size_t i = 0; i < V::width; ++i) results[i] = static_cast<float>(exact(angles[i]));
    result = where(less(V(0.0f), large), V::load(results), result);
  }
  return result;
}

template <class V>
SOFIE_INLINE inline V sin(const V& x) {
  const auto sign = to_bits(x) & Bits<V::width>(sign_bit);
  const V result = from_bits(bit_xor(to_bits(shifted_sine(x, 0)), sign));
  return exact_where_large(x, result, [](double angle) { return __builtin_sin(angle); });
}

template <class V>
SOFIE_INLINE inline V cos(const V& x) {
  return exact_where_large(x, shifted_sine(x, 1), [](double angle) { return __builtin_cos(angle); });
}

template <class V>
SOFIE_INLINE inline V atan(const V& x) {
  // Above 1, atan a = pi / 2 - atan(1 / a).
  const V a = abs(x), t = at_most(a, V(1.0f)) / at_least(a, V(1.0f));
  const V square = t * t;
  // (atan t - t) / t^3 as a function of t^2, on [0, 1]
  const V tail = polynomial(square, -0.33333153f, 0.19993769f, -0.14211024f, 0.10665892f, -0.07551989f, 0.04320933f,
                            -0.01636643f, 0.0029203282f);
  const V angle = multiply_add(t * square, tail, t);
  return copy_sign(where(less(V(1.0f), a), 1.57079637f - angle, angle), x);
}

#define SOFIE_LANE_BY_LANE(name)                                                                              \
  template <class V>                                                                                          \
  SOFIE_INLINE inline V name(const V& x) {                                                                    \
    V result = x;                                                                                             \
    for (size_t i = 0; i < V::width; ++i) result.lanes[i] = static_cast<float>(__builtin_##name(x.lanes[i])); \
    return result;                                                                                            \
  }

SOFIE_LANE_BY_LANE(tan)
SOFIE_LANE_BY_LANE(asin)
SOFIE_LANE_BY_LANE(acos)
SOFIE_LANE_BY_LANE(sinh)
SOFIE_LANE_BY_LANE(cosh)
SOFIE_LANE_BY_LANE(asinh)
SOFIE_LANE_BY_LANE(acosh)
SOFIE_LANE_BY_LANE(atanh)

#undef SOFIE_LANE_BY_LANE

}  // namespace
}  // namespace sofie_runtime
